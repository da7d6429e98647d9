// Softmax along one axis, for the ops that contain one.
#pragma once

#include "plugins/lowering/context.hpp"

namespace opconform::lowering {

/// y = softmax(x), for dense tensors.
void softmax(Context& c, const Tensor& y, const Tensor& x, int64_t axis);
Expr log_softmax(Context& c, const Tensor& x, int64_t axis);

/// The gradients of the input, from the result and its gradient.
Expr softmax_gradient(Context& c, const Tensor& y, const Expr& dy, int64_t axis);
Expr log_softmax_gradient(Context& c, const Dims& shape, const Expr& y, const Expr& dy,
                          int64_t axis);

}  // namespace opconform::lowering
