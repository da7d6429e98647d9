// The logarithm and the exponential in the forms that keep small values.
#include <algorithm>

#include "core/ops/elementwise/unary_table.hpp"
#include "core/ops/families.hpp"

namespace opconform::elementwise {
namespace {

Answer expm1_value(const Point& p) {
  // Above 0 it is exp(x) with little taken away, and no more accurate than that.
  const double roundings = 8 * (1 + std::clamp(p.x.value, 0.0, 1000.0) / 2);
  const Bounded y = elementary(std::expm1, p.x, {roundings});
  return widened(y, p.x.arithmetic->budget(Function::exp, y.value + 1));
}

Answer expm1_gradient(const Point& p) {
  return p.dy * lenient(Leniency::gradient_from_output, exp(p.x), p.y + 1);
}

// Only a result that is all copies can bind the sign of a zero.
Op keeping_zeros(Op op) {
  op.forward = [forward = op.forward](const Call& call, Expectation& y) {
    const Tensor& x = call.input(0);
    const bool is_tabulated = call.arithmetic.budgets != Budgets{};
    if (is_tabulated || std::ranges::count(x.reals(), 0.0) < x.size()) return forward(call, y);
    for (int64_t i = 0; i < x.size(); ++i) y[0].copy(i, x, i);
    y[0].specify_sign_of_zero();
  };
  op.conventions += " In a strict case of zeros alone, each must keep its sign.";
  return op;
}

}  // namespace

void add_near_zero_ops(std::vector<Op>& ops) {
  const UnaryRow logarithm{.name = "Log1p",
                           .summary = "log(1 + x), without rounding the sum.",
                           .conventions = "-1 gives -∞, and anything below it NaN.",
                           .allowance = "8u|r|. The gradient is a sum and a quotient.",
                           .value = [](const Point& p) -> Answer {
                             return elementary(std::log1p, p.x, {8, 0, Function::log});
                           },
                           .gradient = [](const Point& p) -> Answer { return p.dy / (1 + p.x); },
                           .domain = {-0.95, 6},
                           .long_names = true};
  const UnaryRow exponential{
      .name = "Expm1",
      .summary = "exp(x) - 1, without rounding the exponential.",
      .conventions = "-∞ gives -1.",
      .allowance =
          "8u|r|, and for x > 0 as for Exp. No leniency accepts the subtraction, which "
          "ONNX rules out. The gradient is an Exp.",
      .leniencies = {Leniency::gradient_from_output},
      .value = expm1_value,
      .gradient = expm1_gradient,
      .long_names = true};
  for (const UnaryRow& row : {logarithm, exponential})
    ops.push_back(keeping_zeros(unary_op("Unary", row)));
}

}  // namespace opconform::elementwise
