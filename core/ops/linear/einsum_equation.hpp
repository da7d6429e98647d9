// What an Einsum equation says of the axes of its operands.
#pragma once

#include <stdexcept>
#include <string_view>
#include <vector>

#include "core/tensor/shape.hpp"

namespace opconform::linear {

/// The message says what is wrong.
struct BadEquation : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Each letter and each axis of the ellipsis is a label, and labels are numbered from 0.
struct Equation {
  /// For each axis of each operand, its label.
  std::vector<Index> inputs;
  Index output;
  /// By label.
  Shape extents;
};

/// Throws BadEquation.
Equation read_equation(std::string_view text, const std::vector<Shape>& shapes);

}  // namespace opconform::linear
