// The rule by which one element of an output or gradient passes.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "core/numerics/convention.hpp"
#include "core/ops/expected.hpp"
#include "core/ops/tolerance.hpp"

namespace opconform {

/// What the case asks and what the backend's profile says.
struct Standard {
  Tolerance tolerance;
  bool strict = false;
  Arithmetic arithmetic;
  /// Those that do not bind.
  std::set<Convention> open_conventions;
};

struct ElementVerdict {
  bool accepted = true;
  double error = 0;
  double allowed = 0;
};

/// Refers to its tensors, which must outlive it.
class Criterion {
 public:
  /// `typed` replaces the reference's values under an explicit tolerance.
  Criterion(const Expected& reference, const Standard& standard, const Tensor* typed = nullptr);

  /// `got` has the reference's shape, and is floating if the reference is.
  ElementVerdict judge(int64_t i, const Tensor& got) const;
  /// Whether every element must be exact, and has the very bits expected. Each then passes and
  /// would have shown any fault, so that none need be looked at.
  bool is_met_to_the_bit(const Tensor& got) const;
  /// Why the element is not judged, if it is not. Then `judge` accepts anything.
  std::optional<Waiver> waiver(int64_t i) const;
  /// How far from the expected value an accepted one may lie, apart from the rounding of a right
  /// result and from other right answers, such as a subgradient.
  double slack(int64_t i) const;
  /// Whether the element has other right answers, or a range of them.
  bool has_leeway(int64_t i) const { return !leeway_of(i).empty(); }

  const Expected& reference() const { return reference_; }
  const Tensor& expected() const { return expected_; }
  bool is_derived() const { return tolerance_.is_derived(); }
  /// Whether elements must equal the expected value as rounded.
  bool is_exact() const;

 private:
  ElementVerdict judge_integer(int64_t i, const Tensor& got) const;
  ElementVerdict judge_real(int64_t i, double got) const;
  double allowed_around(int64_t i, double value) const;
  bool may_flush(int64_t i) const;
  bool stands_in(int64_t i, double got) const;
  bool is_overflow(int64_t i, double got) const;
  std::span<const Leeway> leeway_of(int64_t i) const;
  bool is_in_leeway(int64_t i, double got) const;

  const Expected& reference_;
  const Tensor& expected_;
  Tolerance tolerance_;
  bool binds_sign_of_zero_;
  RangeLimits limits_;
  /// A comparison takes subnormals for zeros, and may then pass any of them on.
  bool reads_flushed_;
  FloatFormat storage_;
  FloatFormat compute_;
  double flush_limit_;
  double largest_expected_ = 0;
  /// Those that apply, by index.
  std::vector<Leeway> leeway_;
  /// The elements of which an open convention leaves nothing to say.
  std::map<int64_t, Waiver> released_;
};

}  // namespace opconform
