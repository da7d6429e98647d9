// The sum primitive: the value of a sum, and how far any order of adding its terms may be from it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/numerics/bounded.hpp"
#include "core/numerics/partial_sums.hpp"
#include "core/numerics/work_meter.hpp"

namespace opconform {

/// In a shorter sum, terms that are alike add nothing to the bound.
inline constexpr int64_t least_clustered_terms = 256;

/// One sum of K terms t, with A = Σ|t|. A term is a double, which may be one product since the
/// bound counts that rounding, or a Bounded, whose error is added. Use `sum` or `sums` below.
class SumTally {
 public:
  SumTally() = default;
  /// Of terms that were added up elsewhere, and have had their second pass.
  SumTally(double total, double magnitude, int64_t count, double smallest, double swallowed,
           double carried)
      : total_(total),
        magnitude_(magnitude),
        smallest_(smallest),
        swallowed_(swallowed),
        carried_(carried),
        count_(count) {}

  void add(double term) {
    total_ += term;
    const double size = std::abs(term);
    if (size == infinity) return;
    magnitude_ += size;
    ++count_;
    if (size > 0) smallest_ = std::min(smallest_, size);
  }
  void add(const Bounded& term) {
    add(term.value);
    carried_ += term.error;
    if (!waiver_ && (term.is_waived() || may_overflow(term))) waiver_ = waiver_after(term);
  }

  /// Whether some terms are below u·A, so that a large running sum may swallow them whole. Each
  /// term must then be passed to `add_again`.
  bool needs_second_pass(const Arithmetic& arithmetic) const;
  void add_again(const Bounded& term, double u) {
    if (std::abs(term.value) < u * magnitude_) swallowed_ += std::abs(term.value);
  }

  /// For an arithmetic that `has_coarse_sums`: it is to be given each term.
  PartialSums partial_sums(const Arithmetic& arithmetic) const {
    return {arithmetic, total_, magnitude_};
  }

  /// `partials` is needed if the arithmetic `has_coarse_sums`.
  Bounded result(const Arithmetic& arithmetic, const PartialSums* partials = nullptr) const;

  /// What `sum` gives for the products of `a` and `b` and for `addend`, several terms at a time.
  /// `padding` of the products are zeros that are no terms. Nothing if the sum is short, coarse or
  /// not finite: those are left to `sum`.
  static std::optional<Bounded> of_long_dot(const Arithmetic& arithmetic, std::span<const double> a,
                                            std::span<const double> b,
                                            std::optional<double> addend = std::nullopt,
                                            int64_t padding = 0);

 private:
  double fine_error(const Arithmetic& arithmetic, double u) const;
  double clustering_error(const Arithmetic& arithmetic, double u) const;
  Bounded with_coarse_error(Bounded total, const PartialSums& partials) const;

  double total_ = 0;
  double magnitude_ = 0;
  double smallest_ = infinity;
  double swallowed_ = 0;
  double carried_ = 0;
  int64_t count_ = 0;
  std::optional<Waiver> waiver_;
};

/// Whether sums or their terms are held to less than float32 with rounding to nearest. A bound that
/// follows A would then hide faults, so the analysis follows the partial sums.
bool has_coarse_sums(const Arithmetic& arithmetic);
/// The unit roundoff of the finest sum that a backend with this arithmetic is asked for.
double fine_roundoff(const Arithmetic& arithmetic);

/// Σ term(k) for k below `count`. `term` may be called several times for each k.
template <typename Term>
Bounded sum(const Arithmetic& arithmetic, int64_t count, const Term& term) {
  note_work(count);
  SumTally tally;
  for (int64_t k = 0; k < count; ++k) tally.add(term(k));
  if (tally.needs_second_pass(arithmetic)) {
    const double u = fine_roundoff(arithmetic);
    for (int64_t k = 0; k < count; ++k) tally.add_again(term(k), u);
  }
  if (!has_coarse_sums(arithmetic)) return tally.result(arithmetic);
  PartialSums partials = tally.partial_sums(arithmetic);
  for (int64_t k = 0; k < count; ++k) partials.add(Bounded(term(k)).value);
  return tally.result(arithmetic, &partials);
}

/// `count` sums at once, for formulas that read best as a scatter. `terms(add)` calls add(i, term)
/// for each term of each sum i, and may be run several times.
template <typename Terms>
std::vector<Bounded> sums(const Arithmetic& arithmetic, int64_t count, const Terms& terms) {
  std::vector<SumTally> tallies(count);
  // In batches, since a call for each term would be felt.
  constexpr uint64_t batch = 4096;
  uint64_t added = 0;
  const auto count_term = [&] {
    if (++added % batch == 0) note_work(batch);
  };
  terms([&](int64_t i, const auto& term) {
    tallies[i].add(term);
    count_term();
  });
  std::vector<PartialSums> partials;
  if (has_coarse_sums(arithmetic)) {
    partials.reserve(count);
    for (const SumTally& tally : tallies) partials.push_back(tally.partial_sums(arithmetic));
  }
  const auto again = [&](const SumTally& tally) { return tally.needs_second_pass(arithmetic); };
  if (!partials.empty() || std::any_of(tallies.begin(), tallies.end(), again)) {
    const double u = fine_roundoff(arithmetic);
    terms([&](int64_t i, const Bounded& term) {
      tallies[i].add_again(term, u);
      if (!partials.empty()) partials[i].add(term.value);
      count_term();
    });
  }
  std::vector<Bounded> results;
  results.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    results.push_back(tallies[i].result(arithmetic, partials.empty() ? nullptr : &partials[i]));
  return results;
}

/// The term for a padded zero times `factor`. Backends multiply the padding or skip it, and the two
/// differ only where the factor is not finite: then the sum is not judged.
inline Bounded padding_times(double factor) {
  return waive_if(!std::isfinite(factor), 0, Waiver::non_finite);
}

}  // namespace opconform
