#include "core/numerics/partial_sums.hpp"

#include <numbers>

namespace opconform {
namespace {

// The standard deviation of a rounding, in units of u times the value: an ulp is 1.47 of those in
// the mean square, and the error is uniform over it.
constexpr double rounding_deviation = 0.45;

// A convolution may start a new block at each of its taps.
constexpr double unfilled_blocks = 32;

}  // namespace

PartialSums::PartialSums(const Arithmetic& arithmetic, double total, double magnitude)
    : accumulator_(arithmetic.sum_format()),
      u_(accumulator_.format.unit_roundoff()),
      flushes_(arithmetic.flushes_subnormals),
      magnitude_(magnitude),
      min_normal_(std::max(accumulator_.format.min_normal(), arithmetic.compute.min_normal())),
      underflow_step_(std::max(underflow_step(arithmetic, accumulator_.format),
                               underflow_step(arithmetic, arithmetic.compute))),
      inverse_magnitude_(std::isnormal(magnitude) ? 1 / magnitude : 0),
      swallow_limit_(u_ * std::abs(total) * inverse_magnitude_) {}

// A running sum that passes through zero may be flushed there.
double PartialSums::underflow_error() const {
  if (!flushes_ || count_ < 2) return underflow_;
  return underflow_ + std::min(magnitude_, std::sqrt(count_) * accumulator_.format.min_normal());
}

double PartialSums::chunk() const {
  const auto interval = static_cast<double>(accumulator_.promote_every);
  return interval > 0 ? std::min(interval, count_) : count_;
}

double PartialSums::roundings_per_chunk() const {
  const double blocks = std::ceil(chunk() / static_cast<double>(accumulator_.block));
  return std::min(chunk(), blocks + unfilled_blocks * chunk() / count_);
}

double PartialSums::worst_share() const {
  const double promotions = chunk() < count_ ? std::ceil(count_ / chunk()) : 0;
  const double promoting = promotions * roundoff(fp32_format, Rounding::any);
  // A unit that truncates cuts each term as it aligns it with the others, and then their sum.
  if (accumulator_.truncates()) return 2 * u_ * (chunk() + 1) + promoting;
  // Rounding to nearest loses no more than the term that is added, and the terms may be rounded
  // too.
  const double lost_terms = sizes_ > 0 ? 2 * at_stake_ / sizes_ : 0;
  return std::min(u_ * roundings_per_chunk(), lost_terms) + u_ + promoting;
}

// The root mean square of the running sum: in this order, or in a random one if that is more.
double PartialSums::typical_partial() const {
  const double share = chunk() / count_;
  const double shuffled = (total_ * total_ * share * share + squares_ * share) / 3;
  return std::sqrt(std::max(running_squares_ / count_, shuffled));
}

SumError PartialSums::rounding_error() const {
  const double roundings = roundings_per_chunk() * count_ / chunk();
  const double partial = typical_partial();
  // Terms below half an ulp of the running sum are lost, which adds up if they have one sign.
  double drift = std::max(std::abs(small_total_) - 2 * std::sqrt(small_squares_), 0.0);
  // Terms that differ by less than an ulp all round the same way.
  const double mean = total_ / count_;
  const double spread = std::sqrt(std::max(squares_ / count_ - mean * mean, 0.0));
  if (spread < 2 * u_ * partial && spread < std::abs(mean))
    drift = std::max(drift, u_ * roundings * partial);
  return {drift, rounding_deviation * u_ * std::sqrt(roundings) * partial};
}

SumError PartialSums::truncation_error() const {
  const double partial = std::max(typical_partial(), largest_);
  // Alignment cuts every term, whatever the block.
  const double noise = rounding_deviation * 2 * u_ * std::sqrt(count_) * partial;
  if (accumulator_.rounding == Rounding::any)
    return {2 * u_ * count_ * (partial + std::sqrt(squares_ * chunk() / count_) / 2), noise};
  // Cutting toward zero takes a share of each running sum, and of each term by its own sign. The
  // first makes the error a weighted sum of the terms, in which their signs cancel as they do in r.
  const double steps = roundings_per_chunk();
  const double shrinkage = 2 * u_ * steps * std::abs(total_) / 2;
  const double imbalance = 2 * u_ * std::abs(sign_balance_) * partial;
  const double in_this_order = std::abs(running_total_ / chunk() - total_ / 2);
  const double weighted = u_ * steps * std::max(0.5 * std::sqrt(squares_), in_this_order);
  return {std::max(shrinkage, imbalance) + std::min(shrinkage, imbalance) / 2,
          std::hypot(noise, weighted)};
}

SumError PartialSums::accumulation_error() const {
  SumError error = accumulator_.truncates() ? truncation_error() : rounding_error();
  if (chunk() < count_)
    error.systematic += std::ceil(count_ / chunk()) * roundoff(fp32_format, Rounding::any);
  return {error.systematic * magnitude_, error.noise * magnitude_};
}

SumError PartialSums::term_error(double relative, bool may_be_cut) const {
  // Two roundings, of half of `relative` each at the most.
  constexpr double deviation = rounding_deviation / std::numbers::sqrt2;
  // A factor that all terms share is rounded once for all of them.
  const double common = relative * (may_be_cut ? 1 : 0.5) * std::abs(total_);
  return {common * magnitude_, deviation * relative * std::sqrt(squares_) * magnitude_};
}

}  // namespace opconform
