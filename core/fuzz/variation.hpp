// Drawing a case for fuzzing: the op's own draw, widened in ways that hold for every op.
#pragma once

#include "core/fuzz/sketch.hpp"

namespace opconform::fuzz {

/// The same name and seed give the same sketch. A widening that the op's constraints refuse is
/// left out. The op's own draw is never filtered: if that is invalid, so is the sketch.
Sketch draw_sketch(const Op& op, const std::string& name, uint64_t seed);

}  // namespace opconform::fuzz
