// Keys' cubic convolution kernel, for host numbers and for expressions.
#pragma once

namespace opconform::lowering {

/// The weight at distance d in [0, 1]. Both pieces are factored, so they vanish exactly at 1 and 2.
template <typename Real>
Real cubic_near(const Real& d, double a) {
  return (d - 1) * (((a + 2) * d - 1) * d - 1);
}

/// The weight at distance 1 + t, for t in [0, 1].
template <typename Real>
Real cubic_far(const Real& t, double a) {
  return a * t * (t - 1) * (t - 1);
}

}  // namespace opconform::lowering
