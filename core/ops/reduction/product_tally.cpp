#include "core/ops/reduction/product_tally.hpp"

#include <algorithm>

namespace opconform::reduction {

void ProductTally::add(double factor) {
  value_ *= factor;
  ++count_;
  holds_nan_ = holds_nan_ || std::isnan(factor);
  if (factor == 0 || !std::isfinite(factor)) return;
  const double power = std::log2(std::abs(factor));
  (power > 0 ? up_ : down_) += std::abs(power);
  squares_ += power * power;
}

// No kernel's order follows the values of random data, so there the powers make a random walk.
double ProductTally::reach(double along, double against, SumBound order) const {
  if (order == SumBound::worst) return along;
  return std::min(along, std::max(along - against, 0.0) + 4 * std::sqrt(squares_));
}

// A running product is held as a running sum is, and stored once.
double ProductTally::relative_error(const Arithmetic& arithmetic) const {
  double roundings = count_;
  if (arithmetic.sums == SumBound::random) roundings = std::min(count_, 3 * std::sqrt(count_));
  if (arithmetic.narrows_operands()) roundings *= 2;
  const Accumulator held = arithmetic.sum_format();
  const double each = std::max(arithmetic.wide_u(), roundoff(held.format, held.rounding));
  return std::expm1(roundings * each + (arithmetic.evaluation ? arithmetic.u() : 0));
}

Bounded ProductTally::result(const Arithmetic& arithmetic, bool stores_parts) const {
  const Bounded product{value_, 0, &arithmetic};
  if (holds_nan_) return product;
  const FloatFormat held = arithmetic.sum_format().format;
  const FloatFormat& range =
      stores_parts && arithmetic.compute.max() < held.max() ? arithmetic.compute : held;
  const double top = highest(arithmetic.sums);
  const bool underflows = lowest(arithmetic.sums) < range.min_normal();
  if (top > range.max() || (underflows && !std::isfinite(value_)))
    return waive(product, Waiver::overflow);
  // What an underflow loses is multiplied by the factors that follow.
  const double lost = underflows ? range.min_normal() * top : 0;
  return widened(product,
                 std::isfinite(value_) ? std::abs(value_) * relative_error(arithmetic) + lost : 0);
}

}  // namespace opconform::reduction
