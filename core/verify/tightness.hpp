// Whether an element's allowance is narrow enough to show a fault.
#pragma once

#include <algorithm>
#include <optional>

#include "core/verify/criterion.hpp"

namespace opconform {

/// It depends on what would be accepted, and not on what the backend gave. Refers to its arguments.
class Tightness {
 public:
  /// `if_flushed` is what the call gives with its subnormal operands flushed, or null.
  Tightness(const Criterion& criterion, const Expected* if_flushed);

  /// Whether all that is accepted lies within a quarter of the element's size. Where a sum has
  /// cancelled, that size says nothing of the faults to be found, so it is taken to be no less than
  /// the tensor's median. The element is not waived.
  bool shows_fault(int64_t i);
  /// The same for a sweep, in which nothing cancels: only a zero is measured by the others.
  bool shows_fault_alone(int64_t i);
  /// That size, against which the element's error is measured too.
  double scale(int64_t i) { return std::max(stored_size(i), typical_size()); }

 private:
  double slack(int64_t i) const;
  double stored_size(int64_t i) const;
  double typical_size() {
    return typical_size_ ? *typical_size_ : typical_size_.emplace(median_size());
  }
  double median_size() const;
  bool is_small_beside_median(double room);
  /// At most 1, and so never above the typical size.
  double smallest_size() const;

  const Criterion& criterion_;
  const Expected* if_flushed_;
  /// Sizes up to this are stored as zero, and those past `largest_` as infinity.
  double smallest_ = 0;
  double largest_ = infinity;
  /// Found on first use, which many tensors never come to.
  std::optional<double> typical_size_;
  std::optional<double> least_size_;
};

}  // namespace opconform
