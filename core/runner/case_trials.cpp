#include "core/runner/case_trials.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/runner/host_limits.hpp"
#include "core/runner/step_views.hpp"
#include "core/runner/typed_meaning.hpp"

namespace opconform {

void make_trials(const PlannedCase& planned, const std::vector<Precision>& precisions,
                 uint64_t seed, const CaseTrials& report) {
  Case spec;
  std::vector<Precision> due;
  Precision finest = Precision::fp32;
  std::optional<Trial> trial;
  try {
    within_host_limits(planned.outline().name, [&] {
      spec = planned.read();
      if (planned.form && spec.must_be_refused) return;
      due = spec.run_precisions(precisions);
      if (due.empty()) return report.left_out();
      std::erase_if(due, std::not_fn(report.is_due));
      if (due.empty()) return;
      finest = spec.run_precisions().front();
      adopt_typed_meaning(spec, seed, trial, report.kinds);
      if (planned.form && !shows_views(*trial)) due.clear();
    });
  } catch (const CaseError& error) {
    return report.invalid(std::nullopt, error);
  }
  for (const Precision precision : due) {
    const std::string subject = subject_at(spec.name, precision);
    try {
      within_host_limits(subject, [&] {
        if (precision != finest) trial.emplace(spec, precision, seed, report.kinds);
        trial->check_rule_is_fair();
      });
    } catch (const CaseError& error) {
      report.invalid(precision, error);
      continue;
    }
    try {
      within_host_limits(subject, [&] { report.valid(*trial); });
    } catch (const HostLimitReached& error) {
      report.invalid(precision, error);
    }
  }
}

std::string left_out_warning(int64_t cases, const std::vector<Precision>& precisions) {
  std::vector<std::string_view> names;
  names.reserve(precisions.size());
  for (const Precision precision : precisions) names.push_back(name_of(precision));
  return fmt::format("{} left out, as {} \"precisions\" do not list {}",
                     cases == 1 ? "1 case is" : fmt::format("{} cases are", cases),
                     cases == 1 ? "its" : "their", fmt::join(names, " or "));
}

}  // namespace opconform
