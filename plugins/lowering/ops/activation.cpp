// Activations whose elements are independent. At a kink the gradient is PyTorch's.
#include "plugins/lowering/ops/activation.hpp"

#include <numbers>

#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

using X = const Expr&;
using Attributes = const CallView&;

}  // namespace

Expr sigmoid(X x) {
  const Expr e = exp(-abs(x));
  return where(x < 0, e, 1) / (1 + e);
}

Expr sigmoid_slope(X x) {
  const Expr e = exp(-abs(x));
  return e / square(1 + e);
}

Expr tanh_slope(X x) { return 4 * sigmoid_slope(2 * x); }

Expr softplus(X x) { return max(x, 0) + apply(Opcode::log1p, exp(-abs(x))); }

Expr swish(X x, float alpha) { return x * sigmoid(x * alpha); }

Expr swish_slope(X x, float alpha) {
  const Expr t = x * alpha;
  return sigmoid(t) + x * sigmoid_slope(t) * alpha;
}

Expr exponential_unit(X x, float scale, float width) {
  return where(x > 0, x, scale * apply(Opcode::expm1, x / width));
}

Expr exponential_unit_slope(X x, float scale, float width) {
  return where(x <= 0, double{scale} / width * exp(x / width), 1);
}

namespace {

Expr hard_sigmoid_line(X x, Attributes a) { return a.real("alpha") * x + a.real("beta"); }

void add_piecewise_linear_ops(Catalogue& ops) {
  ops["Relu"] = pointwise([](X x, Attributes) { return max(x, 0); },
                          [](X x, X dy, Attributes) { return where(x <= 0, 0, dy); });
  ops["Relu6"] = pointwise([](X x, Attributes a) { return clamp(x, a.real("min"), a.real("max")); },
                           [](X x, X dy, Attributes a) {
                             return where((x > a.real("min")) & (x < a.real("max")), dy, 0);
                           });
  ops["LeakyRelu"] =
      pointwise([](X x, Attributes a) { return where(x < 0, x * a.real("alpha"), x); },
                [](X x, X dy, Attributes a) { return where(x > 0, dy, dy * a.real("alpha")); });
  ops["ThresholdedRelu"] =
      pointwise([](X x, Attributes a) { return where(x > a.real("alpha"), x, 0); },
                [](X x, X dy, Attributes a) { return where(x > a.real("alpha"), dy, 0); });
  ops["HardSigmoid"] =
      pointwise([](X x, Attributes a) { return clamp(hard_sigmoid_line(x, a), 0, 1); },
                [](X x, X dy, Attributes a) {
                  const Expr line = hard_sigmoid_line(x, a);
                  return where((line > 0) & (line < 1), dy * a.real("alpha"), 0);
                });
  ops["HardSwish"] = pointwise([](X x, Attributes) { return x * (clamp(x + 3, 0, 6) / 6); },
                               [](X x, X dy, Attributes) {
                                 return where(x <= -3, 0, where(x >= 3, dy, dy * (x / 3 + 0.5)));
                               });
}

void add_exponential_units(Catalogue& ops) {
  ops["Elu"] = pointwise(
      [](X x, Attributes a) { return exponential_unit(x, a.real("alpha")); },
      [](X x, X dy, Attributes a) { return dy * exponential_unit_slope(x, a.real("alpha")); });
  ops["Selu"] = pointwise(
      [](X x, Attributes a) { return a.real("gamma") * exponential_unit(x, a.real("alpha")); },
      [](X x, X dy, Attributes a) {
        return dy * (a.real("gamma") * exponential_unit_slope(x, a.real("alpha")));
      });
  ops["Celu"] = pointwise(
      [](X x, Attributes a) { return exponential_unit(x, a.real("alpha"), a.real("alpha")); },
      [](X x, X dy, Attributes a) {
        return dy * exponential_unit_slope(x, a.real("alpha"), a.real("alpha"));
      });
}

void add_smooth_ops(Catalogue& ops) {
  ops["Sigmoid"] = pointwise([](X x, Attributes) { return sigmoid(x); },
                             [](X x, X dy, Attributes) { return dy * sigmoid_slope(x); });
  ops["Tanh"] = pointwise([](X x, Attributes) { return tanh(x); },
                          [](X x, X dy, Attributes) { return dy * tanh_slope(x); });
  ops["Softplus"] = pointwise([](X x, Attributes) { return softplus(x); },
                              [](X x, X dy, Attributes) { return dy * sigmoid(x); });
  ops["Softsign"] =
      pointwise([](X x, Attributes) { return x / (1 + abs(x)); },
                [](X x, X dy, Attributes) { return dy / (1 + abs(x)) / (1 + abs(x)); });
  ops["Swish"] =
      pointwise([](X x, Attributes a) { return swish(x, a.real("alpha")); },
                [](X x, X dy, Attributes a) { return dy * swish_slope(x, a.real("alpha")); });
  ops["Mish"] = pointwise([](X x, Attributes) { return x * tanh(softplus(x)); },
                          [](X x, X dy, Attributes) {
                            const Expr s = softplus(x);
                            return dy * (tanh(s) + x * tanh_slope(s) * sigmoid(x));
                          });
}

// ---- Gelu: x times a distribution function

constexpr double sqrt_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic = 0.044715;

bool is_approximate(Attributes a) { return a.text("approximate") == "tanh"; }

/// (1 + tanh(t)) / 2 = sigmoid(2t): this is the 2t.
Expr gelu_logit(X x) { return 2 * sqrt_two_over_pi * x * (1 + gelu_cubic * x * x); }

Expr gelu_distribution(X x, Attributes a) {
  if (is_approximate(a)) return sigmoid(gelu_logit(x));
  return apply(Opcode::normal_cdf, x);
}

Expr gelu_density(X x, Attributes a) {
  if (!is_approximate(a)) return sqrt_two_over_pi / 2 * exp(-0.5 * x * x);
  // The density is zero long before the bound, and x^2 must not overflow.
  const Expr t = clamp(x, -100, 100);
  return sigmoid_slope(gelu_logit(t)) * (2 * sqrt_two_over_pi * (1 + 3 * gelu_cubic * t * t));
}

void gelu(Context& c) {
  const Tensor& x = c.input(0);
  if (!c.fusions().gelu) return c.map(c.output(0), x * gelu_distribution(x, c.call()));
  c.plain_step(c.output(0), [&](BufferId y) {
    return Gelu{x.count(), is_approximate(c.call()), c.plain_input(x), y};
  });
}

Expr gelu_slope(X x, Attributes a) { return gelu_distribution(x, a) + x * gelu_density(x, a); }

void gelu_backward(Context& c) {
  c.map(c.input_gradient(0), c.output_gradient(0) * gelu_slope(c.input(0), c.call()));
}

// ---- Activations with further operands

/// A function of the first input, times the second.
Op gated_unit(Expr (*value)(X, Attributes), Expr (*slope)(X, Attributes)) {
  return {same_type,
          [=](Context& c) { c.map(c.output(0), value(c.input(0), c.call()) * c.input(1)); },
          [=](Context& c) {
            const Tensor& dy = c.output_gradient(0);
            c.map(c.input_gradient(0), dy * c.input(1) * slope(c.input(0), c.call()));
            c.map(c.input_gradient(1), dy * value(c.input(0), c.call()));
          }};
}

/// Bound 1 (min) or 2 (max) as a scalar; absent if it was left out.
Tensor clip_bound(const Context& c, size_t operand) { return c.input(operand).reshaped({}); }

void clip(Context& c) {
  Expr y = c.input(0);
  if (c.input(1)) y = max(y, clip_bound(c, 1));
  if (c.input(2)) y = min(y, clip_bound(c, 2));
  c.map(c.output(0), y);
}

void clip_backward(Context& c) {
  const Tensor& x = c.input(0);
  const Tensor& dy = c.output_gradient(0);
  const Expr low = c.input(1) ? Expr(clip_bound(c, 1)) : -infinity;
  const Expr high = c.input(2) ? Expr(clip_bound(c, 2)) : infinity;
  c.map(c.input_gradient(0), where((x >= low) & (x <= high), dy, 0));
  c.reduce(x.shape, {{c.input_gradient(1).reshaped({}), where((x < low) & (low < high), dy, 0)},
                     {c.input_gradient(2).reshaped({}), where((x > high) | (high < low), dy, 0)}});
}

void prelu(Context& c) {
  const Tensor& x = c.input(0);
  c.map(c.output(0), where(x < 0, x * c.input(1), x));
}

void prelu_backward(Context& c) {
  const Tensor& x = c.input(0);
  const Tensor& dy = c.output_gradient(0);
  c.map(c.input_gradient(0), where(x > 0, dy, dy * c.input(1)));
  c.sum(c.input_gradient(1), x.shape, where(x > 0, 0, dy * x));
}

}  // namespace

void add_activation_ops(Catalogue& ops) {
  add_piecewise_linear_ops(ops);
  add_exponential_units(ops);
  add_smooth_ops(ops);
  ops["Gelu"] = {same_type, gelu, gelu_backward};
  ops["SwiGLU"] = gated_unit([](X x, Attributes a) { return swish(x, a.real("alpha")); },
                             [](X x, Attributes a) { return swish_slope(x, a.real("alpha")); });
  ops["GeGLU"] =
      gated_unit([](X x, Attributes a) { return x * gelu_distribution(x, a); }, gelu_slope);
  ops["Clip"] = {same_type, clip, clip_backward};
  ops["PRelu"] = {same_type, prelu, prelu_backward};
}

}  // namespace opconform::lowering
