// The steps that make a sketch simpler.
#pragma once

#include <span>
#include <vector>

#include "core/fuzz/sketch.hpp"

namespace opconform::fuzz {

/// Gives sketches that are simpler in one respect. They may be invalid.
using Simplification = std::vector<Sketch> (*)(const Sketch&);

/// Those that gain most come first.
std::span<const Simplification> simplifications();

/// NaN, an infinity, or a value so large or small that it is a test of its own.
bool is_extreme(double value);

}  // namespace opconform::fuzz
