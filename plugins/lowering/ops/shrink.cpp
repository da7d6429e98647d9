// Shrink.
#include <cmath>

#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// The comparison x > bound, exactly, for an integer x.
Expr exceeds(const Expr& x, double bound) {
  const double lowest = x.is_unsigned() ? 0 : -0x1p63;
  if (bound < lowest) return 1;
  if (!(bound < lowest + 0x1p64)) return 0;
  const double whole = std::floor(bound);
  return x > (whole < 0 ? Expr(static_cast<int64_t>(whole)) : Expr(static_cast<uint64_t>(whole)));
}

Expr shrink(const Expr& x, const CallView& call) {
  const double lambd = call.real("lambd");
  const double bias = call.real("bias");
  if (x.is_real()) return where(x < -lambd, x + bias, where(x > lambd, x - bias, 0));
  // Sums wrap, so only the low 64 bits of the bias count.
  const auto size = static_cast<uint64_t>(std::abs(bias) < 0x1p64 ? std::abs(bias) : 0);
  const Expr whole = bias < 0 ? 0 - size : size;
  const Expr is_below = std::isnan(lambd) ? Expr(0) : ~exceeds(x, std::ceil(-lambd) - 1);
  return where(is_below, x + whole, where(exceeds(x, lambd), x - whole, 0));
}

Expr shrink_gradient(const Expr& x, const Expr& dy, const CallView& call) {
  return where(abs(x) > call.real("lambd"), dy, 0);
}

}  // namespace

void add_shrink_ops(Catalogue& ops) { ops["Shrink"] = pointwise(shrink, shrink_gradient); }

}  // namespace opconform::lowering
