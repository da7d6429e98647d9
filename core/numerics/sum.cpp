#include "core/numerics/sum.hpp"

namespace opconform {
namespace {

// Up to 9 terms, K is the smaller of K and 3√K.
bool grows_with_root(const Arithmetic& arithmetic, int64_t count) {
  return arithmetic.sums == SumBound::random && count > 9;
}

// Of each term, by roundings that the accumulator's own do not cover.
double term_roundoff(const Arithmetic& arithmetic) {
  const bool narrows = arithmetic.narrows_operands() ||
                       arithmetic.compute.digits < arithmetic.sum_format().format.digits;
  const bool is_finer = arithmetic.compute.digits >= fp32_format.digits;
  return std::max(arithmetic.factor_error, narrows && !is_finer ? 2 * arithmetic.u() : 0);
}

}  // namespace

bool has_coarse_sums(const Arithmetic& arithmetic) {
  return arithmetic.accumulator || arithmetic.factor_error > 0 ||
         arithmetic.compute.digits < fp32_format.digits;
}

double fine_roundoff(const Arithmetic& arithmetic) {
  return std::min(arithmetic.wide_u(), fp32_format.unit_roundoff());
}

bool SumTally::needs_second_pass(const Arithmetic& arithmetic) const {
  return grows_with_root(arithmetic, count_) && smallest_ < fine_roundoff(arithmetic) * magnitude_;
}

double SumTally::fine_error(const Arithmetic& arithmetic, double u) const {
  const auto count = static_cast<double>(count_);
  const double unit = u * (magnitude_ + carried_);
  if (!grows_with_root(arithmetic, count_)) return count * unit;
  return std::min(count * unit,
                  3 * std::sqrt(count) * unit + swallowed_ + clustering_error(arithmetic, u));
}

// Roundings are independent only if the terms spread over many ulps of the running sum, and take
// many values. Those of one sign that do not, such as 16-bit ones near 1, lean one way.
double SumTally::clustering_error(const Arithmetic& arithmetic, double u) const {
  const auto count = static_cast<double>(count_);
  const double half_ulp = u * std::abs(total_);
  // Below this it is well within the random part, and not worth a root for each sum.
  if (count_ < least_clustered_terms || half_ulp == 0) return 0;
  const double mean = magnitude_ / count;
  const double width = 2 * std::max(mean - smallest_, 0.0);
  const double lean =
      std::max(half_ulp / width, 3 * std::sqrt(arithmetic.storage.ulp(mean) / width));
  return count * half_ulp / 2 * std::min(lean, 1.0);
}

Bounded SumTally::result(const Arithmetic& arithmetic, const PartialSums* partials) const {
  Bounded total{total_, 0, &arithmetic};
  if (waiver_) return waive(total, waiver_);
  // The terms of one sign add up to (A + |r|) / 2, and some order adds them first.
  const double partial = std::isfinite(total_) ? (magnitude_ + std::abs(total_)) / 2 : magnitude_;
  const bool overflows = partial > arithmetic.sum_format().format.max() ||
                         (partials != nullptr && arithmetic.overflows(partials->largest_term()));
  if (overflows && !std::isnan(total_)) return waive(total, Waiver::overflow);
  if (!std::isfinite(total_)) return total;

  total.error = fine_error(arithmetic, fine_roundoff(arithmetic)) + carried_;
  if (partials != nullptr && count_ > 0) return with_coarse_error(total, *partials);
  // A product that underflows has an absolute error, which no multiple of u covers.
  if (smallest_ < arithmetic.compute.min_normal())
    total.error += static_cast<double>(count_) * underflow_step(arithmetic, arithmetic.compute);
  return total;
}

Bounded SumTally::with_coarse_error(Bounded total, const PartialSums& partials) const {
  const Arithmetic& arithmetic = *total.arithmetic;
  const Accumulator accumulator = arithmetic.sum_format();
  const double terms = term_roundoff(arithmetic);
  double worst = terms;
  SumError likely = partials.term_error(terms, arithmetic.factor_error > 0);
  if (accumulator.truncates() || accumulator.format.digits < fp32_format.digits) {
    worst += partials.worst_share();
    likely = likely + partials.accumulation_error();
  }
  worst *= magnitude_ + carried_;
  const bool is_likely = grows_with_root(arithmetic, count_) && likely.bound() < worst;
  total.error += (is_likely ? likely.bound() : worst) + partials.underflow_error();
  total.noise = is_likely ? likely.noise : 0;
  if (arithmetic.compute.digits >= accumulator.format.digits) return total;
  total.error += arithmetic.u() * (std::abs(total.value) + total.error) +
                 arithmetic.underflow_error(total.value);
  total.is_rounded = true;
  return total;
}

}  // namespace opconform
