#include "core/ops/elementwise/sigmoids.hpp"

#include <algorithm>

namespace opconform::elementwise {
namespace {

Bounded decay(const Bounded& x) { return exp(-abs(settled(x))); }
// Without the error that x carries, for a caller that has counted it.
Bounded own_decay(const Bounded& x) { return decay({x.value, 0, x.arithmetic}); }

}  // namespace

Bounded settled(const Bounded& x) {
  constexpr double far = 1000;
  return std::abs(x.value) > far ? Bounded(std::copysign(far, x.value), 0, x.arithmetic) : x;
}

Bounded with_stored_steps(const Bounded& y, double steps, double floor) {
  if (!y.arithmetic->evaluation) return y;
  return widened(y, steps * y.arithmetic->u() * (std::abs(y.value) + floor));
}

double sigmoid(double x) { return std::exp(std::min(x, 0.0)) / (1 + std::exp(-std::abs(x))); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

Bounded sigmoid_of(const Bounded& x) {
  const Bounded e = own_decay(x);
  const Bounded y = with_stored_steps(elementary(sigmoid, x, {8, 0, Function::sigmoid}), 2);
  const Arithmetic& arithmetic = *x.arithmetic;
  // 1 / (1 + exp(-x)) ends where the exponential overflows.
  const double least = 1 / arithmetic.compute.max();
  const double quotient =
      arithmetic.budget(Function::div, y.value) + arithmetic.budget(Function::reciprocal, y.value);
  return widened(y, e.error / ((1 + e.value) * (1 + e.value)) + quotient +
                        (arithmetic.evaluation && y.value < least ? least : 0));
}

Bounded softplus_of(const Bounded& x) {
  const Bounded e = own_decay(x);
  const Bounded y = with_stored_steps(elementary(softplus, x, {8, 0, Function::softplus}), 1);
  return widened(
      y, e.error / (1 + e.value) + x.arithmetic->budget(Function::log, std::log1p(e.value)));
}

Bounded sigmoid_slope(const Bounded& x) {
  const Bounded e = decay(x);
  return e / ((1 + e) * (1 + e));
}

// OpenCL allows 10u, and the rational functions of vector libraries come close to that.
Bounded tanh_of(const Bounded& x) { return elementary(std::tanh, x, {16, 0, Function::tanh}); }

Bounded gated_input(const Bounded& x, const Bounded& gate) {
  return std::isinf(x.value) && gate.value == 0 ? waive(0, Waiver::non_finite) : x * gate;
}

Bounded sigmoid_gate(const Bounded& x) {
  return lenient(Leniency::sigmoid_tail, sigmoid_of(x), elementary(sigmoid, x, {8, 1}));
}

}  // namespace opconform::elementwise
