// An op of one input as one row of a table.
#pragma once

#include "core/ops/elementwise/elements.hpp"

namespace opconform::elementwise {

/// What a row's formulas read.
struct Point {
  /// A real number that the backend has to round.
  Bounded rounded(double value) const { return constant(*x.arithmetic, value); }
  double u() const { return x.arithmetic->u(); }

  Bounded x;
  /// The row's first and second float attribute.
  Bounded alpha;
  Bounded beta;
  /// For gradients: the output as it was stored, and the incoming gradient.
  Bounded y;
  Bounded dy;
};

struct UnaryRow {
  std::string name;
  std::string summary;
  std::string conventions;
  std::string allowance;
  std::vector<Leniency> leniencies;
  Answer (*value)(const Point&) = nullptr;
  /// In place of `value`, for an op that rounds nothing and leaves nothing open.
  double (*exact)(double x) = nullptr;
  /// Null for an op without a gradient.
  Answer (*gradient)(const Point&) = nullptr;
  /// What a NaN may give if the formula's maximum or minimum passes it over.
  std::vector<double> (*without_nan)(const Point&) = nullptr;
  /// The formula reads x twice, so that automatic differentiation adds two multiples of dy.
  bool forks = false;
  /// Null for an op that takes only floating types. The result is wrapped to the dtype.
  int64_t (*integer)(int64_t x, DType dtype) = nullptr;
  /// Where drawn inputs lie.
  Range domain{-4, 4};
  std::vector<AttributeSpec> attributes;
  /// ONNX calls the operands "input" and "output", and not X and Y.
  bool long_names = false;
};

Op unary_op(const std::string& family, const UnaryRow& row);

}  // namespace opconform::elementwise
