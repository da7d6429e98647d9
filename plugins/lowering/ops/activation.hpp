// Activations and their slopes, for the ops that contain one.
#pragma once

#include "plugins/lowering/expr.hpp"

namespace opconform::lowering {

Expr sigmoid(const Expr& x);
/// sigmoid(x) * (1 - sigmoid(x)), without the cancellation.
Expr sigmoid_slope(const Expr& x);
/// 1 - tanh(x)^2, without the cancellation.
Expr tanh_slope(const Expr& x);
Expr softplus(const Expr& x);
Expr swish(const Expr& x, float alpha);
Expr swish_slope(const Expr& x, float alpha);

/// x where it is positive, and else scale * (exp(x / width) - 1).
Expr exponential_unit(const Expr& x, float scale, float width = 1);
Expr exponential_unit_slope(const Expr& x, float scale, float width = 1);

}  // namespace opconform::lowering
