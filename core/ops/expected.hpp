// What the specification says of an op's outputs or gradients: values, and the answers it accepts.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/numerics/bounded.hpp"
#include "core/numerics/convention.hpp"
#include "core/ops/distribution.hpp"
#include "core/tensor/tensor.hpp"

namespace opconform {

/// From the strictest. A tensor takes the loosest that any of its elements was set with.
enum class Match {
  copy,       ///< Equal, and in a strict case with the same sign of zero.
  exact,      ///< Equal to the correctly rounded value.
  allowance,  ///< Within the allowance and the rounding of the result.
};

/// More answers for one element: those in [low, high].
struct Leeway {
  int64_t index = 0;
  double low = 0;
  double high = 0;
  bool subgradient = false;  ///< Not accepted in a strict case.
};

/// More answers for one element, where a profile leaves a convention open.
struct Departure {
  Convention convention{};
  /// If `subgradient` is set, the range is one of right answers, and does not count as room.
  Leeway answers;
  /// Set if no answer can be ruled out.
  std::optional<Waiver> waiver;
};

/// One output or gradient. It starts as exact zeros.
class Expected {
 public:
  explicit Expected(TensorType type) : values_(std::move(type)) {}

  /// The result of arithmetic.
  void set(int64_t i, const Bounded& result);
  void set_all(const std::vector<Bounded>& results);
  /// A floating value that was selected or converted, and so is only rounded.
  void set_exact(int64_t i, double value);
  void set_all_exact(std::vector<double> values);
  /// Wraps to the dtype.
  void set_integer(int64_t i, int64_t value) { values_.set_integer(i, value); }
  /// A value that was only moved, of any dtype.
  void copy(int64_t i, const Tensor& from, int64_t j) { values_.copy(i, from, j); }
  /// No tolerance judges this element: it must be written, with anything. A result that was waived
  /// before it was `set` differs from this in that a stated tolerance still judges it.
  void waive(int64_t i, Waiver reason);

  /// More allowance for an element that is set, from a source that the op's formula does not know.
  void widen(int64_t i, double extra);

  /// For a discontinuous result, where rounding may tip an honest backend to another answer.
  void also_accept(int64_t i, double low, double high);
  /// At a kink or a tie: the range of valid subgradients. The value set is the op's convention.
  void accept_subgradients(int64_t i, double one_end, double other_end,
                           std::optional<Convention> convention = Convention::gradient_at_kink);

  /// The value set rests on a convention, and these are the other sensible answers.
  void depart(Convention convention, const Leeway& answers);
  void depart(Convention convention, int64_t i, double answer);
  /// The same, for an element of which nothing can be said without the convention.
  void release(int64_t i, Convention convention, Waiver reason);
  /// For an op whose specification gives the sign of a zero, so that it is no convention.
  void specify_sign_of_zero() { specifies_sign_of_zero_ = true; }
  /// The output is drawn from this, and the values that are set are one sample.
  void set_distribution(Distribution law) {
    distribution_ = std::make_shared<const Distribution>(std::move(law));
  }

  const Tensor& values() const { return values_; }
  const Shape& shape() const { return values_.shape(); }
  int64_t size() const { return values_.size(); }
  Match match() const { return match_; }
  double allowance(int64_t i) const { return allowance_.empty() ? 0 : allowance_[i]; }
  /// As in Bounded: not 0 for a long sum in coarse arithmetic.
  double noise(int64_t i) const { return noise_.empty() ? 0 : noise_[i]; }
  bool has_noise() const { return !noise_.empty(); }
  /// Why the derived tolerance does not judge the element, if it does not.
  std::optional<Waiver> waiver(int64_t i) const {
    return waivers_.empty() ? std::nullopt : waivers_[i].reason;
  }
  bool has_waivers() const { return !waivers_.empty(); }
  /// Whether no stated tolerance judges it either.
  bool is_always_waived(int64_t i) const { return !waivers_.empty() && waivers_[i].always; }
  const std::vector<Leeway>& leeway() const { return leeway_; }
  const std::vector<Departure>& departures() const { return departures_; }
  bool specifies_sign_of_zero() const { return specifies_sign_of_zero_; }
  /// Null unless the output is drawn at random.
  const Distribution* distribution() const { return distribution_.get(); }

 private:
  struct Waived {
    std::optional<Waiver> reason;
    bool always = false;
  };

  void set_allowance(int64_t i, double error);

  Tensor values_;
  Match match_ = Match::copy;
  std::vector<double> allowance_;
  std::vector<double> noise_;
  std::vector<Waived> waivers_;
  std::vector<Leeway> leeway_;
  std::vector<Departure> departures_;
  bool specifies_sign_of_zero_ = false;
  std::shared_ptr<const Distribution> distribution_;
};

/// Tied elements may share a gradient in any way, but not lose or double it: theirs add up to
/// `total`.
struct Balance {
  struct Member {
    size_t tensor = 0;
    int64_t index = 0;
  };
  std::vector<Member> members;
  Bounded total;
};

/// A call's outputs, or its inputs' gradients, by operand position.
struct Expectation {
  bool has(size_t i) const { return i < tensors.size() && tensors[i].has_value(); }
  Expected& operator[](size_t i) { return tensors.at(i).value(); }
  const Expected& operator[](size_t i) const { return tensors.at(i).value(); }

  std::vector<std::optional<Expected>> tensors;
  std::vector<Balance> balances;
};

}  // namespace opconform
