#include "core/ops/common/powers.hpp"

#include <algorithm>

#include "core/numerics/sum.hpp"

namespace opconform {

Bounded fixed_power(const Bounded& base, double exponent) {
  if (exponent == 1) return base;
  if (exponent == 2) return base * base;
  const Arithmetic& arithmetic = *base.arithmetic;
  const Bounded result{std::pow(base.value, exponent), 0, &arithmetic};
  if (const std::optional<Waiver> reason = waiver_after(base)) return waive(result, reason);
  if (base.value < 0) return waive(result, Waiver::undefined);
  if (!std::isfinite(base.value) || (base.value == 0 && base.error == 0)) return result;
  const auto distance_at = [&](double end) {
    return std::abs(std::pow(std::max(end, 0.0), exponent) - result.value);
  };
  const double carried =
      std::max(distance_at(base.value - base.error), distance_at(base.value + base.error));
  if (!std::isfinite(carried)) return waive(result, Waiver::ill_conditioned);
  const double reach = result.value + carried;
  // The roundings of the exponent and of the logarithm are magnified by the result's logarithm.
  const double logarithm = reach > 0 ? std::abs(std::log(reach)) : 0;
  const double usual = reach * (arithmetic.function_error(8 + 4 * logarithm) +
                                (arithmetic.evaluation ? arithmetic.u() * logarithm : 0));
  const double own = std::max(usual, arithmetic.budget(Function::pow, reach));
  return flushable(widened(result, carried + own + arithmetic.underflow_error(result.value)));
}

Bounded lp_norm(const Arithmetic& arithmetic, const std::vector<Bounded>& x, int64_t p) {
  const auto exponent = static_cast<double>(p);
  const Bounded total = sum(arithmetic, std::ssize(x), [&](int64_t k) {
    // The sum counts the rounding of one product.
    return p == 2 ? Bounded(x[k].value * x[k].value) : fixed_power(abs(x[k]), exponent);
  });
  return p == 2 ? sqrt(total) : fixed_power(total, 1 / exponent);
}

Bounded lp_norm_slope(const Bounded& x, const Bounded& norm, int64_t p) {
  if (p == 1 ? x.value == 0 : norm.value == 0) return {0, 1, x.arithmetic};
  const Bounded one{1, 0, x.arithmetic};
  const Bounded size = p == 1 ? waive_if(std::isnan(x.value), one, Waiver::non_finite)
                              : fixed_power(stored(abs(x) / norm), static_cast<double>(p - 1));
  return waive_if(p > 1 && std::isinf(norm.value), x.value < 0 ? -size : size, Waiver::non_finite);
}

}  // namespace opconform
