// Activations that are made of pieces, and so have kinks.
#include "core/ops/constraints.hpp"
#include "core/ops/elementwise/unary_table.hpp"
#include "core/ops/families.hpp"

namespace opconform::elementwise {
namespace {

// A backend may round a float32 bound to the data's type before it compares.
bool meets_rounded(const Point& p, const Bounded& bound) {
  return p.x.value != bound.value && p.x.value == p.x.arithmetic->storage.round(bound.value);
}

// The gradient of a function that is x strictly between the bounds, and constant outside them.
Answer passed_between(const Point& p, const Bounded& low, const Bounded& high) {
  const double x = p.x.value;
  const Bounded dx = gated(low.value < x && x < high.value, p.dy.value);
  if (low.value >= high.value) return dx;
  if (x == low.value || x == high.value) return kink(dx, 0, p.dy.value);
  if (meets_rounded(p, low) || meets_rounded(p, high)) return or_between(dx, 0, p.dy.value);
  return dx;
}

Answer passed_above(const Point& p, const Bounded& low) {
  if (p.x.value == infinity && low.value < p.x.value) return p.dy.value;
  return passed_between(p, low, infinity);
}

Answer thresholded_relu(const Point& p) {
  // ONNX's "x > alpha ? x : 0" drops a NaN, and PyTorch's "x <= alpha ? 0 : x" keeps it.
  if (std::isnan(p.x.value)) return or_between(p.x.value, 0, 0);
  const double y = p.x.value > p.alpha.value ? p.x.value : 0;
  return meets_rounded(p, p.alpha) ? or_between(y, 0, 0) : y;
}

// ---- LeakyRelu and PRelu

Bounded leaky(const Bounded& x, const Bounded& slope) {
  // Libraries run a slope of 0 as Relu, which gives 0 where the product is NaN.
  if (x.value == -infinity && slope.value == 0) return waive(0, Waiver::non_finite);
  // They also differ on the branch that 0 takes, which shows if the slope is not finite.
  if (x.value == 0 && !std::isfinite(slope.value)) return waive(0, Waiver::non_finite);
  return x.value > 0 ? x : slope * x;
}

Answer leaky_gradient(const Bounded& x, const Bounded& slope, const Bounded& dy) {
  if (x.value > 0) return dy;
  const Bounded left = slope * dy;
  if (std::isnan(x.value)) return waive(left.value, Waiver::non_finite);
  return x.value == 0 ? kink(left, left, dy) : left;
}

void prelu_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const Broadcast slope(call, 1);
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x.is_floating()) {
      store(y[0], i, leaky(call.read(x[i]), call.read(slope[i])));
    } else {
      const uint64_t factor = integer_less(x.dtype(), x.integer(i), 0) ? slope.integer(i) : 1;
      y[0].set_integer(i, static_cast<int64_t>(factor * x.integer(i)));
    }
  }
}

void prelu_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const Tensor& x = call.input(0);
  const Tensor& g = *dy[0];
  const Broadcast slope(call, 1);
  store_gradient(call, dx[0], [&](int64_t i) {
    return leaky_gradient(call.read(x[i]), call.read(slope[i]), call.read(g[i]));
  });
  store_gradient(call, dx[1], [&](int64_t i) -> Answer {
    if (std::isnan(x[i])) return waive(x[i], Waiver::non_finite);
    return x[i] > 0 ? gated(false, g[i]) : call.read(x[i]) * call.read(g[i]);
  });
}

Violation check_slope(const Call& call) {
  const Shape& x = call.input(0).shape();
  const Shape& slope = call.input(1).shape();
  return unless(broadcast_shapes(x, slope) == x, "slope is {} and X is {}", to_string(slope),
                to_string(x));
}

Op prelu() {
  return {
      .name = "PRelu",
      .family = "Activation",
      .summary = "x where x > 0, and else slope · x. slope is broadcast to X from the last axis.",
      .conventions =
          "NaN is passed on, and its gradients are not judged. At 0 the gradient of X "
          "is slope · dy. Integers wrap.",
      .allowance = "One product. The gradient of slope is a sum of products.",
      .inputs = {input("X", types::numeric).differentiable(),
                 input("slope", types::numeric).like(0).differentiable()},
      .outputs = {{"Y"}},
      .constraints = {{"slope", "slope broadcasts to the shape of X", check_slope}},
      .infer = like_first_input,
      .forward = prelu_forward,
      .backward = prelu_backward,
      .draw =
          [](Draw& draw) {
            const Shape shape = draw.shape();
            draw_operand(draw, shape);
            draw_operand(draw, draw.broadcast_from(shape), {-1, 2});
          },
  };
}

// ---- Elu, Selu and Celu

Bounded exp_minus_one(const Bounded& x) {
  const double roundings = 8 * (1 + std::max(x.value, 0.0) / 2);
  const Bounded stable = elementary(std::expm1, x, {roundings});
  const double table = x.arithmetic->budget(Function::exp, stable.value + 1);
  return lenient(Leniency::exp_minus_one, stable,
                 widened(elementary(std::expm1, x, {roundings, 1}), table));
}

// A slope that is also the stored output plus a constant, which brings `output_error` with it.
Bounded or_from_output(const Bounded& slope, double output_error) {
  return lenient(Leniency::gradient_from_output, slope, widened(slope, output_error));
}

Bounded elu(const Point& p) { return p.x.value > 0 ? p.x : p.alpha * exp_minus_one(p.x); }

// For x ≤ 0 the slope is scale · exp(x), which is also y + scale. A NaN takes this branch in a
// kernel that tests x > 0, and the other in one that tests x ≤ 0.
Answer exponential_gradient(const Point& p, const Bounded& scale, const Bounded& right) {
  if (std::isnan(p.x.value)) return waive(p.x.value, Waiver::non_finite);
  if (p.x.value > 0) return right;
  const Bounded left = p.dy * or_from_output(scale * exp(p.x), p.y.error);
  return p.x.value == 0 ? kink(left, left, right) : left;
}

Answer celu(const Point& p) { return p.x.value > 0 ? p.x : p.alpha * exp_minus_one(p.x / p.alpha); }

Answer celu_gradient(const Point& p) {
  if (std::isnan(p.x.value)) return waive(p.x.value, Waiver::non_finite);
  if (p.x.value > 0) return p.dy;
  return p.dy * or_from_output(exp(p.x / p.alpha), p.y.error / std::abs(p.alpha.value));
}

// ---- HardSigmoid and HardSwish

// (x + beta / alpha) · alpha is as common, and rounds the offset.
Bounded hard_sigmoid_line(const Point& p) {
  return widened(p.alpha * p.x + p.beta, 2 * p.u() * std::abs(p.beta.value));
}

Answer hard_sigmoid_gradient(const Point& p) {
  // Backends test the line, or the stored output, against 0 and 1.
  const Bounded line = hard_sigmoid_line(p);
  const double reach = std::max(line.error, p.y.error);
  const Bounded slope = p.dy * p.alpha;
  const Bounded dx = line.value > 0 && line.value < 1 ? slope : gated(false, p.dy.value);
  const double distance = std::min(std::abs(line.value), std::abs(line.value - 1));
  if (distance == 0) return kink(dx, 0, slope);
  return distance <= reach && std::isfinite(distance) ? or_between(dx, 0, slope) : dx;
}

Answer hard_swish(const Point& p) {
  if (std::isinf(p.x.value)) return p.x.value < 0 ? waive(0, Waiver::non_finite) : p.x;
  // x + 3 is exact near -3, and x · (1/6) + 1/2 is not.
  const Bounded sum = p.x + 3;
  const Bounded shifted =
      lenient(Leniency::hard_swish_gate, sum, widened(sum, 3 * p.u() * std::abs(p.x.value)));
  return p.x * min(max(shifted, 0), 6) / 6;
}

Bounded hard_swish_middle_gradient(const Point& p) {
  Bounded dx = p.dy * (p.x / 3 + 0.5);
  if (!p.x.arithmetic->evaluation) return dx;
  // Automatic differentiation stores both terms of the product rule before they cancel.
  const Bounded by_parts = p.dy * ((p.x + 3) / 6) + p.dy * p.x / 6;
  if (by_parts.is_waived()) return waive(dx, by_parts.reason);
  dx.error = std::max(dx.error, by_parts.error);
  return dx;
}

Answer hard_swish_gradient(const Point& p) {
  const double x = p.x.value;
  if (std::isnan(x)) return waive(x, Waiver::non_finite);
  const Bounded middle = hard_swish_middle_gradient(p);
  const Bounded outside = x < 0 ? gated(false, p.dy.value) : p.dy;
  const Bounded dx = std::abs(x) < 3 ? middle : outside;
  const double distance = std::abs(std::abs(x) - 3);
  if (distance == 0) return kink(dx, middle, outside);
  // The gate's own rounding, for a backend that tests it against 0 and 1.
  return distance <= 12 * p.u() ? or_between(dx, middle, outside) : dx;
}

std::vector<UnaryRow> selecting_rows() {
  return {
      {.name = "Relu",
       .summary = "max(x, 0).",
       .conventions = "NaN is passed on, and its gradient is not judged. The gradient at 0 is 0.",
       .allowance = "Exact.",
       .exact = [](double x) { return std::max(x, 0.0); },
       .gradient = [](const Point& p) { return passed_above(p, 0); },
       .without_nan = [](const Point&) { return std::vector{0.0}; },
       .integer = [](int64_t x, DType dtype) { return integer_less(dtype, x, 0) ? 0 : x; }},
      {.name = "Relu6",
       .summary = "Clamps x to the attributes: min(max(x, min), max).",
       .conventions = "NaN is passed on, and its gradient is not judged. The gradient passes only "
                      "where min < x < max.",
       .allowance = "Exact, with a bound rounded to the output's type. Where x equals that rounded "
                    "bound, the gradient may pass or not.",
       .value = [](const Point& p) -> Answer {
         return min(max(p.x.value, p.alpha.value), p.beta.value);
       },
       .gradient = [](const Point& p) { return passed_between(p, p.alpha, p.beta); },
       .without_nan =
           [](const Point& p) {
             return std::vector{p.alpha.value, p.beta.value};
           },
       .domain = {-3, 8},
       .attributes = {attribute("min", 0.0F), attribute("max", 6.0F)}},
      {.name = "ThresholdedRelu",
       .summary = "x where x > alpha, and else 0.",
       .conventions = "NaN gives NaN or 0, and its gradient is not judged. The gradient at alpha "
                      "is 0.",
       .allowance = "Exact. Where x equals alpha as rounded to the type of x, 0 is accepted too.",
       .value = thresholded_relu,
       .gradient = [](const Point& p) { return passed_above(p, p.alpha); },
       .attributes = {attribute("alpha", 1.0F)}},
  };
}

std::vector<UnaryRow> sloping_rows() {
  const std::string exponential =
      "Exact or one product for x > 0. Else exp - 1 is within 8u|r| before it is scaled, and the "
      "slope is an Exp.";
  const std::vector cancelling{Leniency::exp_minus_one, Leniency::gradient_from_output};
  return {
      {.name = "LeakyRelu",
       .summary = "x where x > 0, and else alpha · x.",
       .conventions = "NaN is passed on, and its gradient is not judged. The slope at 0 is alpha.",
       .allowance = "One product, for the output and the gradient.",
       .value = [](const Point& p) -> Answer { return leaky(p.x, p.alpha); },
       .gradient = [](const Point& p) { return leaky_gradient(p.x, p.alpha, p.dy); },
       // Libraries run a slope of 0 as Relu.
       .without_nan =
           [](const Point& p) { return std::vector<double>(p.alpha.value == 0 ? 1 : 0); },
       .attributes = {attribute("alpha", 0.01F)}},
      {.name = "Elu",
       .summary = "x where x > 0, and else alpha · (exp(x) - 1).",
       .conventions = "NaN is passed on, and its gradient is not judged. The slope at 0 is alpha.",
       .allowance = exponential,
       .leniencies = cancelling,
       .value = [](const Point& p) -> Answer { return elu(p); },
       .gradient = [](const Point& p) { return exponential_gradient(p, p.alpha, p.dy); },
       .attributes = {attribute("alpha", 1.0F)}},
      {.name = "Selu",
       .summary = "gamma · x where x > 0, and else gamma · alpha · (exp(x) - 1).",
       .conventions = "NaN is passed on, and its gradient is not judged. The slope at 0 is "
                      "gamma · alpha.",
       .allowance = exponential,
       .leniencies = cancelling,
       .value = [](const Point& p) -> Answer { return p.beta * elu(p); },
       .gradient =
           [](const Point& p) { return exponential_gradient(p, p.alpha * p.beta, p.dy * p.beta); },
       .attributes = {attribute("alpha", 1.67326319F), attribute("gamma", 1.05070102F)}},
      {.name = "Celu",
       .summary = "x where x > 0, and else alpha · (exp(x / alpha) - 1).",
       .conventions = "NaN is passed on, and its gradient is not judged.",
       .allowance = exponential,
       .leniencies = cancelling,
       .value = celu,
       .gradient = celu_gradient,
       // ONNX writes it as a maximum plus a minimum.
       .without_nan = [](const Point&) { return std::vector{0.0}; },
       .attributes = {attribute("alpha", 1.0F)}},
      {.name = "HardSigmoid",
       .summary = "alpha · x + beta, clamped to [0, 1].",
       .conventions = "NaN is passed on, and its gradient is not judged. The gradient at both "
                      "kinks is 0.",
       .allowance = "A product and a sum. Where that, or the stored output, may round to a kink, "
                    "any subgradient is accepted.",
       .value = [](const Point& p) -> Answer { return min(max(hard_sigmoid_line(p), 0), 1); },
       .gradient = hard_sigmoid_gradient,
       .without_nan =
           [](const Point&) {
             return std::vector{0.0, 1.0};
           },
       .attributes = {attribute("alpha", 0.2F), attribute("beta", 0.5F)}},
      {.name = "HardSwish",
       .summary = "x · clamp(x / 6 + 1/2, 0, 1).",
       .conventions = "NaN is passed on, and its gradient is not judged. Nor is the output at -∞. "
                      "The slope is 0 at -3 and 1 at 3.",
       .allowance =
           "The roundings of x · clamp(x + 3, 0, 6) / 6, and of x / 3 + 1/2 for the slope. "
           "Where steps are stored, the slope may also be the two terms of the product rule.",
       .leniencies = {Leniency::hard_swish_gate},
       .value = hard_swish,
       .gradient = hard_swish_gradient,
       .forks = true,
       .domain = {-5, 5}},
  };
}

// ONNX's formulas mix the branches, as in max(x, 0) + alpha · min(x, 0), and kernels that follow
// them differ from those that select as soon as an attribute is not finite.
Constraint finite(const std::string& name) {
  return {name, name + " is finite", [name](const Call& call) {
            return unless(std::isfinite(call.real(name)), "it is {}", call.real(name));
          }};
}

Constraint not_nan(const std::string& name) {
  return {name, name + " is a number",
          [name](const Call& call) { return unless(!std::isnan(call.real(name)), "it is NaN"); }};
}

}  // namespace

void add_piecewise_activation_ops(std::vector<Op>& ops) {
  for (const UnaryRow& row : selecting_rows()) {
    Op& op = ops.emplace_back(unary_op("Activation", row));
    for (const AttributeSpec& bound : row.attributes) op.constraints.push_back(not_nan(bound.name));
  }
  for (const UnaryRow& row : sloping_rows()) {
    Op& op = ops.emplace_back(unary_op("Activation", row));
    for (const AttributeSpec& spec : row.attributes) op.constraints.push_back(finite(spec.name));
    if (row.value != celu) continue;
    op.constraints.push_back({"alpha", "alpha is not 0", [](const Call& call) {
                                return unless(call.real("alpha") != 0, "x is divided by it");
                              }});
  }
  ops.push_back(prelu());
}

}  // namespace opconform::elementwise
