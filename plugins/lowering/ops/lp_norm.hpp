// The parts of an Lp norm, for the pools and the normalisation that take one.
#pragma once

#include "plugins/lowering/expr.hpp"

namespace opconform::lowering {

struct LpNorm {
  Expr term(const Expr& x) const { return whole_power(abs(x), p); }
  Expr root(const Expr& total) const {
    if (p == 1) return total;
    return p == 2 ? sqrt(total) : pow(total, 1 / static_cast<double>(p));
  }
  /// Of the norm, by x.
  Expr slope(const Expr& x, const Expr& norm) const {
    if (p == 1) return sign(x);
    return where(norm == 0, 0, where(x < 0, -1, 1) * whole_power(abs(x) / norm, p - 1));
  }

  static Expr whole_power(const Expr& x, int64_t exponent) {
    if (exponent == 1) return x;
    return exponent == 2 ? square(x) : pow(x, static_cast<double>(exponent));
  }

  int64_t p;
};

}  // namespace opconform::lowering
