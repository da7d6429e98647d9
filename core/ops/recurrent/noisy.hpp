// Error analysis for recurrences. A bound adds the sizes of all errors at each step, and so grows
// exponentially even where the recurrence forgets them. Here each value also carries its deviation
// in several runs in which every rounding is replaced by noise. Deviations have signs, and so decay
// or grow as a kernel's errors do.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "core/numerics/bounded.hpp"

namespace opconform::recurrent {

class Noisy {
 public:
  /// In half of the runs each rounding is independent. In the others, results of one kind, sign and
  /// binade all lean the same way, as under a truncation or a function with a smooth error.
  static constexpr size_t runs = 16;
  using Deviations = std::array<double, runs>;

  /// Its error owes nothing to other values.
  explicit Noisy(const Bounded& x = 0) : Noisy(Source::operand, x, {}, x.error) {}

  /// The error is the smaller of the bound and six times the rms deviation.
  const Bounded& bounded() const { return bounded_; }
  double value() const { return bounded_.value; }

  friend Noisy operator+(const Noisy& a, const Noisy& b);
  friend Noisy operator-(const Noisy& a, const Noisy& b);
  friend Noisy operator*(const Noisy& a, const Noisy& b);

  /// The same value with the larger error of `wider`.
  Noisy widened_to(const Bounded& wider) const;
  /// f gets arguments without error. Between them it is monotonic, but for a peak at 0. It may
  /// jump.
  Noisy mapped(const std::function<Bounded(const Bounded&)>& f) const;

 private:
  friend class NoisySum;
  enum class Source : uint8_t { operand, addition, product, sum, function, store };

  /// `fresh` is the rms of the noise that this operation adds to `carried`.
  Noisy(Source source, const Bounded& worst, const Deviations& carried, double fresh);
  static Noisy combined(Source source, const Bounded& worst, double a_gain, const Noisy& a,
                        double b_gain, const Noisy& b);

  Bounded bounded_;
  Deviations deviations_{};
};

/// A sum in any order, built term by term.
class NoisySum {
 public:
  explicit NoisySum(const Arithmetic& arithmetic) : arithmetic_(&arithmetic) {}

  /// An operand, or a product of two.
  void add(double term) { terms_.push_back(term); }
  void add(const Noisy& a, double factor);
  void add(const Noisy& a, const Noisy& b);
  /// The terms since the last call are a result of their own where intermediates are stored.
  void end_part();

  /// Leaves the sum empty.
  Noisy take();

 private:
  void carry(const Noisy& a, double factor);

  struct Errors {
    Noisy::Deviations deviations{};
    double carried = 0;
    double own = 0;
    size_t part_start = 0;
    std::optional<Waiver> waiver;
  };

  const Arithmetic* arithmetic_;
  std::vector<double> terms_;
  Errors errors_;
};

/// Gradients of a recurrence pass through selections that one kernel skips and another multiplies.
inline Bounded finite_or_waived(const Bounded& gradient) {
  return waive_if(!std::isfinite(gradient.value), gradient, Waiver::non_finite);
}

}  // namespace opconform::recurrent
