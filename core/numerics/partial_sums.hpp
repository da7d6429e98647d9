// The error of a narrow or truncating accumulator. Each addition rounds the running sum, which on
// random data is far smaller than the sum of the terms' sizes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/numerics/arithmetic.hpp"

namespace opconform {

/// An allowance holds this many standard deviations. The running sum of an unknown order is itself
/// random, which gives the error longer tails than those of a normal distribution.
inline constexpr double deviations_allowed = 10;

/// An error on random data: a part that may point one way in every element, and noise.
struct SumError {
  double bound() const { return systematic + deviations_allowed * noise; }
  SumError operator+(const SumError& other) const {
    return {systematic + other.systematic, std::hypot(noise, other.noise)};
  }

  double systematic = 0;
  /// No less than its standard deviation.
  double noise = 0;
};

/// The most that a subnormal result loses in this format.
inline double underflow_step(const Arithmetic& arithmetic, const FloatFormat& format) {
  return arithmetic.flushes_subnormals ? format.min_normal() : format.min_subnormal();
}

/// Follows a sum in the order of its terms, and allows for any other that ignores their signs.
class PartialSums {
 public:
  /// All the terms add up to `total`, and their sizes to `magnitude`. The errors are those of the
  /// terms that have been added so far.
  PartialSums(const Arithmetic& arithmetic, double total, double magnitude);

  void add(double term) {
    if (!std::isfinite(term)) return;
    if (std::abs(term) < min_normal_) underflow_ += std::min(std::abs(term), underflow_step_);
    const double t = term * inverse_magnitude_;
    ++count_;
    sizes_ += std::abs(t);
    at_stake_ += std::min(std::abs(t), u_);
    total_ += t;
    squares_ += t * t;
    largest_ = std::max(largest_, std::abs(t));
    sign_balance_ += (t > 0 ? 1 : 0) - (t < 0 ? 1 : 0);
    if (std::abs(t) < swallow_limit_) {
      small_total_ += t;
      small_squares_ += t * t;
    }
    running_ += t;
    running_total_ += running_;
    running_squares_ += running_ * running_;
    if (++in_chunk_ != accumulator_.promote_every) return;
    running_ = 0;
    in_chunk_ = 0;
  }

  double largest_term() const { return largest_ * magnitude_; }
  /// What terms and running sums lose by being subnormal, which no multiple of u covers.
  double underflow_error() const;
  /// What the accumulator loses on any data, as a share of the sizes of the terms so far.
  double worst_share() const;
  /// What it loses on random data.
  SumError accumulation_error() const;
  /// From terms that are each off by up to `relative`. A cut, unlike a rounding, shrinks them all.
  SumError term_error(double relative, bool may_be_cut) const;

 private:
  /// The terms between two promotions.
  double chunk() const;
  double roundings_per_chunk() const;
  double typical_partial() const;
  SumError rounding_error() const;
  SumError truncation_error() const;

  Accumulator accumulator_;
  double u_;
  bool flushes_;
  double magnitude_;
  double min_normal_;
  double underflow_step_;
  double underflow_ = 0;
  // All below are in units of the magnitude, so that squares neither overflow nor vanish.
  double inverse_magnitude_;
  double swallow_limit_;
  double count_ = 0;
  /// Below 1 until the last term, as in the earlier elements of a scan.
  double sizes_ = 0;
  /// The terms' sizes, each up to the rounding of the largest running sum.
  double at_stake_ = 0;
  double total_ = 0;
  double squares_ = 0;
  double largest_ = 0;
  double sign_balance_ = 0;
  double small_total_ = 0;
  double small_squares_ = 0;
  int64_t in_chunk_ = 0;
  double running_ = 0;
  double running_total_ = 0;
  double running_squares_ = 0;
};

}  // namespace opconform
