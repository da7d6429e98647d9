#include "core/probe/budget_fit.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>

#include "core/probe/ladder.hpp"

namespace opconform::probe {
namespace {

using Points = std::vector<SamplePoint>;

// An error is typical if this share of some population's errors is no larger. The peak of a table's
// error is smooth and wide, and stays within a small factor of that.
constexpr double typical_share = 0.7;
constexpr double peak_over_typical = 4;
// Relative errors rise steeply toward a tail.
constexpr double relative_peak_over_typical = 16;
// A sample misses the very worst input.
constexpr double headroom = 1.5;
// What a formula that cancels against 1 may get.
constexpr double ulps_for_cancellation = 16;

double error_at(const SamplePoint& p) {
  return std::isfinite(p.got) ? std::abs(p.got - p.right) : infinity;
}

// The points at one end of the sample at which the result is one constant, or x itself.
template <typename Range>
int64_t clamped_count(const Range& from_the_end) {
  const auto goes_on = [&](const SamplePoint& p) {
    return p.got == from_the_end.front().got || p.got == p.x;
  };
  const int64_t count = std::ranges::find_if_not(from_the_end, goes_on) - from_the_end.begin();
  return count >= 16 ? count : 0;
}

class Fitter {
 public:
  explicit Fitter(const Arithmetic& arithmetic)
      : storage_(arithmetic.storage), wide_(arithmetic.wide()), ladder_(ulp_ladder(arithmetic)) {}

  /// The points beyond the usual allowance whose errors are like those elsewhere. If the fit
  /// `follows_sensitivity`, those near a pole or at a large argument may be larger in proportion.
  Points typical(const Points& points, bool follows_sensitivity) const {
    if (points.empty()) return {};
    const auto measure = [&](double floor) {
      return [=, this](const SamplePoint& p) {
        const double size = std::max({std::abs(p.right), follows_sensitivity ? p.sensitivity : 0,
                                      floor, storage_.min_subnormal()});
        return std::max({error_at(p), storage_.ulp(p.right) / 2, wide_.ulp(p.right) / 2}) / size;
      };
    };
    const auto mixed = measure(1);
    const auto relative = measure(0);
    const size_t populations = grid_radii.size() + (follows_sensitivity ? 1 : 0);
    const double most_mixed = peak_over_typical * typical_error(points, populations, mixed);
    const double most_relative =
        relative_peak_over_typical * typical_error(points, grid_radii.size() + 1, relative);
    const int64_t first = clamped_count(points);
    const int64_t end = std::ssize(points) - clamped_count(std::views::reverse(points));
    Points kept;
    for (int64_t i = 0; i < std::ssize(points); ++i) {
      const SamplePoint& p = points[i];
      const bool is_clamped = (i < first || i >= end) && covers({ladder_.back(), most_abs}, p);
      const bool is_like_others =
          mixed(p) <= most_mixed && (!follows_sensitivity || relative(p) <= most_relative);
      if ((p.is_rejected || p.is_marginal) && (is_clamped || is_like_others)) kept.push_back(p);
    }
    return kept;
  }

  /// Of the steps that cover `needy`, the one that is tightest on the whole sample.
  std::optional<Budget> least_budget(const Points& needy, const Points& sample,
                                     double margin) const {
    const bool cancels = may_be_cancellation(needy);
    std::vector<Budget> covering;
    for (size_t step = 0; step <= ladder_.size(); ++step) {
      Budget budget{step == 0 ? 0 : ladder_[step - 1]};
      double abs = 0;
      for (const SamplePoint& p : needy)
        abs = std::max(abs, margin * excess(p) - budget.at(p.right, storage_));
      if (abs > most_abs || (cancels && (abs > 0 || budget.ulp > ulps_for_cancellation))) continue;
      if (abs > 0) budget.abs = std::max(std::exp2(std::ceil(std::log2(abs))), least_abs);
      if (budget != Budget{}) covering.push_back(budget);
      if (abs == 0 && step > 0) break;
    }
    if (covering.empty()) return std::nullopt;
    return std::ranges::min(covering, {}, [&](const Budget& b) { return looseness(b, sample); });
  }

  bool may_be_cancellation(const Points& points) const {
    return std::ranges::all_of(points, [&](const SamplePoint& p) { return excess(p) < least_abs; });
  }

  bool covers(const Budget& budget, const SamplePoint& p) const {
    return excess(p) <= budget.at(p.right, storage_);
  }

  std::string worst_of(const Points& points, const Budget& budget) const {
    const SamplePoint p = std::ranges::max(
        points, {}, [&](const SamplePoint& q) { return excess(q) / budget.at(q.right, storage_); });
    const double ulps = error_at(p) / storage_.ulp(p.right);
    const std::string size = budget.abs > budget.ulp * storage_.ulp(p.right)
                                 ? fmt::format("{:.2g}", error_at(p))
                                 : fmt::format("{:.3g} ulp", ulps);
    return fmt::format("off by {} at {:.4g}", size, p.x);
  }

 private:
  // The rounding of the result comes on top of a budget.
  double excess(const SamplePoint& p) const { return error_at(p) - storage_.ulp(p.right) / 2; }

  template <typename Measure>
  static double typical_error(const Points& points, size_t populations, const Measure& measure) {
    std::vector<std::vector<double>> errors(grid_radii.size() + 1);
    for (const SamplePoint& p : points) errors[p.population].push_back(measure(p));
    errors.resize(populations);
    double largest = 0;
    for (std::vector<double>& population : errors) {
      if (population.empty()) continue;
      const auto rank =
          static_cast<int64_t>(typical_share * static_cast<double>(population.size()));
      std::ranges::nth_element(population, population.begin() + rank);
      largest = std::max(largest, population[rank]);
    }
    return largest;
  }

  // The bits of accuracy that it gives away.
  double looseness(const Budget& budget, const Points& sample) const {
    double bits = 0;
    for (size_t i = 0; i < sample.size(); i += 16)
      bits += std::log2(budget.at(sample[i].right, storage_) + storage_.ulp(sample[i].right) / 2);
    return bits;
  }

  FloatFormat storage_;
  FloatFormat wide_;
  std::vector<double> ladder_;
};

}  // namespace

BudgetFit fit_budget(const std::vector<Points>& samples, const Arithmetic& arithmetic) {
  const Fitter fitter(arithmetic);
  BudgetFit fit;
  for (const bool follows_sensitivity : {true, false}) {
    Points needy;
    for (const Points& sample : samples) {
      std::ranges::copy(fitter.typical(sample, follows_sensitivity), std::back_inserter(needy));
      // A function that is accurate by default has no table, and may be ignoring an attribute.
      if (needy.empty()) break;
    }
    if (needy.empty()) break;
    fit.budget = fitter.least_budget(needy, samples.front(), headroom);
    if (!fit.budget) fit.budget = fitter.least_budget(needy, samples.front(), 1);
    if (!fit.budget) continue;
    fit.worst_error = fitter.worst_of(needy, *fit.budget);
    break;
  }
  Points rejected;
  for (const Points& sample : samples)
    std::ranges::copy_if(sample, std::back_inserter(rejected), &SamplePoint::is_rejected);
  std::ranges::copy_if(rejected, std::back_inserter(fit.left_over), [&](const SamplePoint& p) {
    return !fit.budget || !fitter.covers(*fit.budget, p);
  });
  // The mild part of a lost tail is no more a table's error than the rest.
  if (!fit.left_over.empty() && fitter.may_be_cancellation(rejected))
    return {.left_over = rejected};
  return fit;
}

}  // namespace opconform::probe
