// From a planned case to its checked trials.
#pragma once

#include <functional>
#include <optional>

#include "core/runner/plan.hpp"
#include "core/runner/trial.hpp"

namespace opconform {

/// What became of one case at the selected precisions.
struct CaseTrials {
  /// Called for each precision at which the case is valid.
  std::function<void(Trial&)> valid;
  /// Called once without a precision if the whole case is invalid, else once for each precision at
  /// which it is. That includes a HostLimitReached, also one out of `valid`.
  std::function<void(std::optional<Precision>, const CaseError&)> invalid = [](auto&&...) {};
  /// Called if the case lists none of the selected precisions.
  std::function<void()> left_out = [] {};
  /// No trial is made at a precision for which this is false.
  std::function<bool(Precision)> is_due = [](Precision /*precision*/) { return true; };
  TrialKinds kinds;
};

/// Reads and checks a case. `check` does only this; `run` goes on to the plugins in `valid`. One to
/// which the plan gives a form of view is passed over if no operand can take that.
void make_trials(const PlannedCase& planned, const std::vector<Precision>& precisions,
                 uint64_t seed, const CaseTrials& report);

/// For that many calls of `left_out`.
std::string left_out_warning(int64_t cases, const std::vector<Precision>& precisions);

}  // namespace opconform
