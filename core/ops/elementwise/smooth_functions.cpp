// Smooth functions of one input: the elementary ones, and the activations built from them.
#include <numbers>

#include "core/ops/elementwise/sigmoids.hpp"
#include "core/ops/elementwise/unary_table.hpp"
#include "core/ops/families.hpp"

namespace opconform::elementwise {
namespace {

Bounded one_minus_square(const Bounded& x) {
  const Bounded factored = (1 - x) * (1 + x);
  // At ±1 the square is exact too, so that the poles there are always judged.
  if (factored.value == 0) return factored;
  return lenient(Leniency::one_minus_square, factored, 1 - x * x);
}

Bounded periodic(Function function, double (*f)(double), const Bounded& x, double roundings = 8) {
  // Reducing x by multiples of a rounded π leaves an absolute error, which a small x does not have.
  const Bounded y = lenient(Leniency::pi_reduction, elementary(f, x, {roundings, 0, function}),
                            elementary(f, x, {roundings, std::min(std::abs(x.value), 1.0)}));
  // The ends of an interval say nothing of a turning point or a pole inside it.
  return waive_if(x.error > 0.5, y, Waiver::ill_conditioned);
}

// Away from 0 it is half of exp(|x|), and no more accurate than that.
Bounded hyperbolic(Function function, double (*f)(double), const Bounded& x) {
  const double size = std::abs(x.value);
  const Bounded y = elementary(f, x, {8 * (1 + size / 2), 0, function});
  // The result fits where exp(x) is about to overflow, or just has. Libraries differ there.
  const double largest = x.arithmetic->compute.max();
  const bool marginal = std::abs(y.value) > largest / 4 && std::abs(y.value) <= largest;
  return waive_if(marginal, y, Waiver::overflow);
}

Answer tanh_gradient(const Point& p) {
  const Bounded sech_squared = 4 * sigmoid_slope(2 * settled(p.x));
  return p.dy * lenient(Leniency::gradient_from_output, sech_squared, 1 - p.y * p.y);
}

// ---- The elementary functions

Answer erf_gradient(const Point& p) {
  const Bounded x = settled(p.x);
  return p.dy * (p.rounded(2 * std::numbers::inv_sqrtpi) * exp(-(x * x)));
}

std::vector<UnaryRow> algebraic_rows() {
  return {
      {.name = "Reciprocal",
       .summary = "1 / x.",
       .conventions = "±0 gives ±∞.",
       .allowance = "A quotient. The gradient may be computed from the stored output.",
       .value = [](const Point& p) -> Answer { return 1 / p.x; },
       .gradient = [](const Point& p) -> Answer { return -p.dy * (p.y * p.y); },
       .domain = {0.1, 3}},
      {.name = "Sqrt",
       .summary = "The square root.",
       .conventions = "A negative x gives NaN. The slope at 0 is infinite.",
       .allowance = "4u|r|. The gradient may be computed from the stored output.",
       .value = [](const Point& p) -> Answer { return sqrt(p.x); },
       .gradient = [](const Point& p) -> Answer { return p.dy / (2 * p.y); },
       .domain = {0.01, 9}},
  };
}

std::vector<UnaryRow> exponential_rows() {
  return {
      {.name = "Exp",
       .summary = "e to the power of x.",
       .allowance = "8u|r|(1 + |x|/2). The gradient may be computed from the stored output.",
       .value = [](const Point& p) -> Answer { return exp(p.x); },
       .gradient = [](const Point& p) -> Answer { return p.dy * p.y; }},
      {.name = "Log",
       .summary = "The natural logarithm.",
       .conventions = "0 gives -∞, and a negative x NaN.",
       .allowance = "8u|r|. The gradient is a quotient.",
       .value = [](const Point& p) -> Answer { return log(p.x); },
       .gradient = [](const Point& p) -> Answer { return p.dy / p.x; },
       .domain = {0.01, 9}},
      {.name = "Erf",
       .summary = "The error function.",
       .allowance = "32u|r|, which is OpenCL's 16 ulps. The gradient is an exponential.",
       .value = [](const Point& p) -> Answer { return elementary(std::erf, p.x, {32}); },
       .gradient = erf_gradient},
  };
}

std::vector<UnaryRow> circular_rows() {
  const std::string wave = "8u|r|, for the output and the slope.";
  const std::string arc = "Outside [-1, 1] it is NaN. The slope at ±1 is infinite.";
  return {
      {.name = "Sin",
       .summary = "The sine.",
       .conventions = "±∞ gives NaN.",
       .allowance = wave,
       .leniencies = {Leniency::pi_reduction},
       .value = [](const Point& p) -> Answer { return periodic(Function::sin, std::sin, p.x); },
       .gradient = [](const Point& p) -> Answer {
         return p.dy * periodic(Function::cos, std::cos, p.x);
       },
       .domain = {-20, 20}},
      {.name = "Cos",
       .summary = "The cosine.",
       .conventions = "±∞ gives NaN.",
       .allowance = wave,
       .leniencies = {Leniency::pi_reduction},
       .value = [](const Point& p) -> Answer { return periodic(Function::cos, std::cos, p.x); },
       .gradient = [](const Point& p) -> Answer {
         return -p.dy * periodic(Function::sin, std::sin, p.x);
       },
       .domain = {-20, 20}},
      {.name = "Tan",
       .summary = "The tangent.",
       .conventions = "±∞ gives NaN.",
       .allowance = "16u|r|, as for a sine over a cosine. The gradient may be computed from the "
                    "stored output.",
       .leniencies = {Leniency::pi_reduction},
       .value = [](const Point& p) -> Answer { return periodic(Function::tan, std::tan, p.x, 16); },
       .gradient = [](const Point& p) -> Answer { return p.dy * (1 + p.y * p.y); }},
      {.name = "Asin",
       .summary = "The inverse sine.",
       .conventions = arc,
       .allowance = "16u|r|, since above 1/2 libraries subtract from π/2 and lose a bit. The "
                    "gradient is dy / sqrt((1 - x)(1 + x)) with its roundings.",
       .leniencies = {Leniency::one_minus_square},
       .value = [](const Point& p) -> Answer { return elementary(std::asin, p.x, {16}); },
       .gradient = [](const Point& p) -> Answer { return p.dy / sqrt(one_minus_square(p.x)); },
       .domain = {-1, 1}},
      {.name = "Acos",
       .summary = "The inverse cosine.",
       .conventions = arc,
       .allowance = "8u|r|. The gradient is -dy / sqrt((1 - x)(1 + x)) with its roundings.",
       .leniencies = {Leniency::one_minus_square},
       .value = [](const Point& p) -> Answer { return elementary(std::acos, p.x); },
       .gradient = [](const Point& p) -> Answer { return -p.dy / sqrt(one_minus_square(p.x)); },
       .domain = {-1, 1}},
      {.name = "Atan",
       .summary = "The inverse tangent.",
       .allowance = "10u|r|, which is OpenCL's 5 ulps. The gradient is dy / (1 + x²) with its "
                    "roundings.",
       .value = [](const Point& p) -> Answer { return elementary(std::atan, p.x, {10}); },
       .gradient = [](const Point& p) -> Answer { return p.dy / (1 + p.x * p.x); }},
  };
}

std::vector<UnaryRow> hyperbolic_rows() {
  const std::string marginal = "A result within a factor of 4 below overflow is not judged.";
  const std::string growing = "8u|r|(1 + |x|/2), for the output and the slope.";
  return {
      {.name = "Sinh",
       .summary = "The hyperbolic sine.",
       .conventions = marginal,
       .allowance = growing,
       .value = [](const Point& p) -> Answer { return hyperbolic(Function::sinh, std::sinh, p.x); },
       .gradient = [](const Point& p) -> Answer {
         return p.dy * hyperbolic(Function::cosh, std::cosh, p.x);
       }},
      {.name = "Cosh",
       .summary = "The hyperbolic cosine.",
       .conventions = marginal,
       .allowance = growing,
       .value = [](const Point& p) -> Answer { return hyperbolic(Function::cosh, std::cosh, p.x); },
       .gradient = [](const Point& p) -> Answer {
         return p.dy * hyperbolic(Function::sinh, std::sinh, p.x);
       }},
      {.name = "Tanh",
       .summary = "The hyperbolic tangent.",
       .allowance = "16u|r|. The slope is 4e / (1 + e)² with its roundings, where e = Exp(-2|x|).",
       .leniencies = {Leniency::gradient_from_output},
       .value = [](const Point& p) -> Answer { return tanh_of(p.x); },
       .gradient = tanh_gradient,
       .domain = {-3, 3}},
      {.name = "Asinh",
       .summary = "The inverse hyperbolic sine.",
       .allowance = "8u|r|. The gradient is dy / sqrt(x² + 1) with its roundings.",
       .value = [](const Point& p) -> Answer { return elementary(std::asinh, p.x); },
       .gradient = [](const Point& p) -> Answer { return p.dy / sqrt(p.x * p.x + 1); }},
      {.name = "Acosh",
       .summary = "The inverse hyperbolic cosine.",
       .conventions = "Below 1 it is NaN. The slope at 1 is infinite.",
       .allowance = "8u|r|. The gradient is dy / sqrt((x - 1)(x + 1)) with its roundings.",
       .leniencies = {Leniency::one_minus_square},
       .value = [](const Point& p) -> Answer { return elementary(std::acosh, p.x); },
       .gradient = [](const Point& p) -> Answer { return p.dy / sqrt(0 - one_minus_square(p.x)); },
       .domain = {1, 9}},
      {.name = "Atanh",
       .summary = "The inverse hyperbolic tangent.",
       .conventions = "±1 gives ±∞, and outside [-1, 1] it is NaN.",
       .allowance = "8u|r|. The gradient is dy / ((1 - x)(1 + x)) with its roundings.",
       .leniencies = {Leniency::one_minus_square},
       .value = [](const Point& p) -> Answer { return elementary(std::atanh, p.x); },
       .gradient = [](const Point& p) -> Answer { return p.dy / one_minus_square(p.x); },
       .domain = {-1, 1}},
  };
}

// ---- Activations

Answer sigmoid_gradient(const Point& p) {
  return p.dy * lenient(Leniency::gradient_from_output, sigmoid_slope(p.x), p.y * (1 - p.y));
}

Answer swish_gradient(const Point& p) {
  const Bounded t = p.alpha * p.x;
  const Bounded s = sigmoid_gate(t);
  // The slope is also alpha · y + s · (1 - alpha · y), from the stored output.
  const double from_output = std::abs(p.alpha.value) * (1 - s.value) * p.y.error;
  const Bounded slope = s * (1 + t * (1 - s));
  return p.dy * (std::isfinite(from_output) ? widened(slope, from_output) : slope);
}

Bounded mish_gate(const Bounded& x) {
  const Bounded rounded_at_one = elementary(std::tanh, elementary(softplus, x, {8, 1}), {8, 1});
  return lenient(Leniency::mish_tail, tanh_of(softplus_of(x)), rounded_at_one);
}

Answer mish_gradient(const Point& p) {
  const Bounded gate = mish_gate(p.x);
  return p.dy * (gate + p.x * sigmoid_of(p.x) * (1 - gate * gate));
}

Answer softplus_gradient(const Point& p) {
  // The slope is also -expm1(-y), from the stored output.
  const Bounded slope = sigmoid_of(p.x);
  return p.dy * (slope.value < 1 ? widened(slope, (1 - slope.value) * p.y.error) : slope);
}

Answer softsign(const Point& p) {
  if (std::isinf(p.x.value)) return waive(std::copysign(1.0, p.x.value), Waiver::non_finite);
  return p.x / (1 + abs(p.x));
}

Answer softsign_gradient(const Point& p) {
  if (std::isinf(p.x.value)) return waive(0, Waiver::non_finite);
  const Bounded quotient = 1 / (1 + abs(p.x));
  // It is also 1 - |y|.
  const Bounded root =
      lenient(Leniency::gradient_from_output, quotient, widened(quotient, p.y.error));
  // dy / (1 + |x|)² is 0 once the square overflows.
  return p.dy * flushable(root * root);
}

std::vector<UnaryRow> activation_rows() {
  return {
      {.name = "Sigmoid",
       .summary = "1 / (1 + exp(-x)).",
       .allowance = "8u|r|, and what e = Exp(-|x|) carries. The slope is e / (1 + e)² with its "
                    "roundings.",
       .leniencies = {Leniency::sigmoid_tail, Leniency::gradient_from_output},
       .value = [](const Point& p) -> Answer { return sigmoid_gate(p.x); },
       .gradient = sigmoid_gradient},
      {.name = "Softplus",
       .summary = "log(1 + exp(x)).",
       .conventions = "A large x gives x, and does not overflow.",
       .allowance = "8u|r|, and what Exp(-|x|) carries. The slope is a Sigmoid, or computed from "
                    "the stored output.",
       .value = [](const Point& p) -> Answer { return softplus_of(p.x); },
       .gradient = softplus_gradient,
       .domain = {-8, 8}},
      {.name = "Softsign",
       .summary = "x / (1 + |x|).",
       .conventions = "±∞ is not judged.",
       .allowance = "A sum and a quotient. The slope is 1 / (1 + |x|)² with its roundings.",
       .leniencies = {Leniency::gradient_from_output},
       .value = softsign,
       .gradient = softsign_gradient,
       .forks = true,
       .long_names = true},
      {.name = "Swish",
       .summary = "x · Sigmoid(alpha · x).",
       .conventions = "An infinite x whose Sigmoid is 0 is not judged, nor any gradient at ±∞.",
       .allowance = "A Sigmoid and two products. The gradient may use the stored output.",
       .leniencies = {Leniency::sigmoid_tail},
       .value = [](const Point& p) -> Answer {
         return gated_input(p.x, sigmoid_gate(p.alpha * p.x));
       },
       .gradient = swish_gradient,
       .forks = true,
       .attributes = {attribute("alpha", 1.0F)}},
      {.name = "Mish",
       .summary = "x · Tanh(Softplus(x)).",
       .conventions = "The output at -∞ is not judged, nor the gradient at ±∞.",
       .allowance = "Those of Softplus and Tanh, carried through the formula and its derivative.",
       .leniencies = {Leniency::mish_tail},
       .value = [](const Point& p) -> Answer { return gated_input(p.x, mish_gate(p.x)); },
       .gradient = mish_gradient,
       .forks = true},
  };
}

// ---- Gelu

constexpr double root_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic_weight = 0.044715;

// Gelu is x · Φ(x), for a distribution Φ with the density φ.
struct Normal {
  static double cumulative(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
  static double density(double x) { return std::exp(-x * x / 2) * root_two_over_pi / 2; }
  static double extra_slope_roundings(double /*x*/) { return 0; }
};

// (1 + tanh(t)) / 2 is sigmoid(2t), which does not cancel in the negative tail.
struct NearlyNormal {
  static double cumulative(double x) {
    return sigmoid(2 * root_two_over_pi * (x + gelu_cubic_weight * x * x * x));
  }
  static double density(double x) { return cumulative(x) * cumulative(-x) * 2 * t_slope(x); }
  static double t_slope(double x) { return root_two_over_pi * (1 + 3 * gelu_cubic_weight * x * x); }
  // The derivative multiplies 1 - tanh² by x · t' / 2, and with it the tanh's last few roundings,
  // until the tanh has settled at ±1. PyTorch and oneDNN both need this.
  static double extra_slope_roundings(double x) {
    const double size = std::min(std::abs(x), 6.0);
    return 4 * size * t_slope(size);
  }
};

// The relative error of Φ and of φ. In the negative tail both are exponentials, whose argument is
// about log Φ and comes of a few roundings. Vector libraries give zero in place of a subnormal Φ.
template <typename Distribution>
double tail_error(const Point& p) {
  const double cumulative = Distribution::cumulative(p.x.value);
  const Arithmetic& arithmetic = *p.x.arithmetic;
  if (cumulative < arithmetic.flush_limit()) return 1;
  const double stored_steps = arithmetic.evaluation ? 3 - 4 * std::log(cumulative) : 0;
  return arithmetic.function_error(24 - 8 * std::log(cumulative)) + stored_steps * p.u() +
         arithmetic.underflow_error(cumulative) / cumulative;
}

// What Φ may be off by if it comes from the table of another function.
double table_error(const Arithmetic& arithmetic) {
  return std::max({arithmetic.budget(Function::erf, 1) / 2,
                   arithmetic.budget(Function::tanh, 1) / 2,
                   arithmetic.budget(Function::sigmoid, 1)});
}

template <typename Distribution>
Answer gelu(const Point& p) {
  if (p.x.value == -infinity) return waive(0, Waiver::non_finite);
  const auto f = [](double x) { return x * Distribution::cumulative(x); };
  const Bounded y = elementary(f, p.x, {0});
  if (!std::isfinite(y.value)) return y;
  const double size = std::abs(p.x.value);
  const Bounded added_to_one = with_stored_steps(elementary(f, p.x, {16, size}), 1, size);
  return lenient(Leniency::gelu_tail, widened(y, std::abs(y.value) * tail_error<Distribution>(p)),
                 widened(added_to_one, size * table_error(*p.x.arithmetic)));
}

template <typename Distribution>
Answer gelu_gradient(const Point& p) {
  const auto f = [](double x) {
    return Distribution::cumulative(x) + x * Distribution::density(x);
  };
  const double x = p.x.value;
  const Bounded slope = elementary(f, p.x, {0});
  // Where x² overflows, the derivative of the tanh form is ∞ · 0 in some libraries.
  if (may_overflow(p.x * p.x)) return waive(p.dy.value * slope.value, Waiver::overflow);
  // The two terms cancel at the slope's zero, so the error follows their sizes.
  const double terms = Distribution::cumulative(x) + std::abs(x) * Distribution::density(x);
  const double floor = 16 + Distribution::extra_slope_roundings(x);
  return p.dy * lenient(Leniency::gelu_tail, widened(slope, terms * tail_error<Distribution>(p)),
                        widened(slope, p.u() * (15 * std::abs(slope.value) + floor)));
}

template <typename Distribution>
Op gelu_of() {
  return unary_op(
      "Activation",
      {.name = "Gelu",
       .summary = "x · (1 + erf(x / sqrt(2))) / 2. With approximate = tanh, the erf becomes "
                  "tanh(sqrt(2 / π) · (x + 0.044715 x³)).",
       .conventions = "The output at -∞ is not judged, nor the gradient where x² overflows.",
       .allowance = "u|r|(24 + 8|log Φ|), where Φ = r / x, and a subnormal Φ may be 0. Each of the "
                    "slope's terms, Φ and x · Φ', gets the same relative error.",
       .leniencies = {Leniency::gelu_tail},
       .value = gelu<Distribution>,
       .gradient = gelu_gradient<Distribution>,
       .forks = true,
       .attributes = {choice_attribute("approximate", {"none", "tanh"})}});
}

Op gelu_op() {
  const std::array forms{gelu_of<Normal>(), gelu_of<NearlyNormal>()};
  const auto form = [](const Call& call) { return call.text("approximate") == "tanh" ? 1 : 0; };
  Op op = forms[0];
  op.forward = [=](const Call& call, Expectation& y) { forms[form(call)].forward(call, y); };
  op.backward = [=](const Call& call, const Operands& dy, Expectation& dx) {
    forms[form(call)].backward(call, dy, dx);
  };
  return op;
}

}  // namespace

void add_smooth_function_ops(std::vector<Op>& ops) {
  for (const UnaryRow& row : algebraic_rows()) ops.push_back(unary_op("Unary", row));
  for (const auto table : {exponential_rows, circular_rows, hyperbolic_rows}) {
    for (UnaryRow& row : table()) {
      row.long_names = true;
      ops.push_back(unary_op("Unary", row));
    }
  }
  for (const UnaryRow& row : activation_rows()) ops.push_back(unary_op("Activation", row));
  ops.push_back(gelu_op());
}

}  // namespace opconform::elementwise
