// Ops of one input that change its sign, round it or copy it.
#include "core/ops/elementwise/unary_table.hpp"
#include "core/ops/families.hpp"

namespace opconform::elementwise {
namespace {

int64_t negated(int64_t x, DType /*dtype*/) {
  return static_cast<int64_t>(0 - static_cast<uint64_t>(x));
}

int64_t integer_sign(int64_t x, DType dtype) {
  if (x == 0) return 0;
  return integer_less(dtype, x, 0) ? -1 : 1;
}

Answer sign(const Point& p) {
  // NumPy passes NaN on, and PyTorch gives 0.
  if (std::isnan(p.x.value)) return or_between(p.x.value, 0, 0);
  return p.x.value == 0 ? 0 : std::copysign(1.0, p.x.value);
}

Answer abs_gradient(const Point& p) {
  const double dy = p.dy.value;
  if (p.x.value == 0) return kink(0, -dy, dy);
  return p.x.value < 0 ? -dy : dy;
}

std::vector<UnaryRow> exact_rows() {
  const std::string kept = "NaN and infinities are passed on.";
  return {
      {.name = "Abs",
       .summary = "The absolute value.",
       .conventions = "The gradient at 0 is 0. The lowest signed integer wraps to itself.",
       .exact = [](double x) { return std::abs(x); },
       .gradient = abs_gradient,
       .integer = [](int64_t x, DType t) { return integer_less(t, x, 0) ? negated(x, t) : x; }},
      {.name = "Neg",
       .summary = "-x.",
       .conventions = "Integers wrap.",
       .exact = [](double x) { return -x; },
       .gradient = [](const Point& p) -> Answer { return -p.dy.value; },
       .integer = negated},
      {.name = "Sign",
       .summary = "-1, 0 or 1, by the sign of x.",
       .conventions = "NaN gives NaN or 0.",
       .value = sign,
       .integer = integer_sign,
       .long_names = true},
      {.name = "Floor",
       .summary = "The largest whole number that is not above x.",
       .conventions = kept,
       .exact = [](double x) { return std::floor(x); }},
      {.name = "Ceil",
       .summary = "The smallest whole number that is not below x.",
       .conventions = kept,
       .exact = [](double x) { return std::ceil(x); }},
      {.name = "Round",
       .summary = "The nearest whole number.",
       .conventions = "A half goes to the even neighbour. " + kept,
       .exact = [](double x) { return std::nearbyint(x); }},
  };
}

void copy_all(const Tensor& from, Expected& to) {
  for (int64_t i = 0; i < to.size(); ++i) to.copy(i, from, i);
}

Op identity() {
  return {
      .name = "Identity",
      .family = "Unary",
      .summary = "A copy of the input.",
      .allowance = "Exact.",
      .inputs = {input("input", types::any_or_small).differentiable()},
      .outputs = {{"output"}},
      .infer = like_first_input,
      .forward = [](const Call& call, Expectation& y) { copy_all(call.input(0), y[0]); },
      .backward = [](const Call&, const Operands& dy, Expectation& dx) { copy_all(*dy[0], dx[0]); },
      .draw = [](Draw& draw) { draw_broadcast(draw, 1); },
  };
}

}  // namespace

void add_exact_unary_ops(std::vector<Op>& ops) {
  for (UnaryRow& row : exact_rows()) {
    row.allowance = "Exact.";
    ops.push_back(unary_op("Unary", row));
  }
  ops.push_back(identity());
}

}  // namespace opconform::elementwise
