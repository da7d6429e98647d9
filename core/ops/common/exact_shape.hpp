// The constraint for an operand whose shape follows from the rest of the call.
#pragma once

#include <functional>
#include <string>

#include "core/ops/op.hpp"

namespace opconform {

/// `words` is the shape as the manual writes it. Holds for an optional input that is left out.
Constraint has_exact_shape(size_t input, const std::string& name, const std::string& words,
                           std::function<Shape(const Call&)> shape);

}  // namespace opconform
