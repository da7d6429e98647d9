// The error that a sum takes over from its terms, where each is an uncertain weight times data.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/numerics/arithmetic.hpp"

namespace opconform {

/// Random data does not line up with the weights' errors. So only its mean adds them up, and the
/// rest grows with the root of the count. Without this, 16-bit weights make long sums inconclusive.
class CarriedError {
 public:
  CarriedError() = default;
  /// Of terms that were added up elsewhere: their sum, and those of their squares and sizes.
  CarriedError(double total, double squares, double sizes)
      : signed_(total), squares_(squares), worst_(sizes) {}

  /// The bound on one weight's error, times the data with its sign.
  void add(double term) {
    signed_ += term;
    squares_ += term * term;
    worst_ += std::abs(term);
  }

  /// Not finite if a term was not.
  double bound(SumBound sums) const {
    if (sums == SumBound::worst || !std::isnormal(squares_)) return worst_;
    return std::min(worst_, std::abs(signed_) + 4 * std::sqrt(squares_));
  }
  /// For errors that are each six standard deviations or so, and not bounds.
  double noise_bound() const {
    if (!std::isnormal(squares_)) return worst_;
    return std::min(worst_, std::hypot(signed_, 1.25 * std::sqrt(squares_)));
  }

 private:
  double signed_ = 0;
  double squares_ = 0;
  double worst_ = 0;
};

}  // namespace opconform
