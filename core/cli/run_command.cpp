#include <fmt/format.h>

#include "core/cli/commands.hpp"
#include "core/cli/recorder.hpp"
#include "core/cli/settings.hpp"
#include "core/record/case_folder.hpp"
#include "core/record/saved_failure.hpp"
#include "core/runner/case_trials.hpp"
#include "core/runner/known_seed.hpp"

namespace opconform::cli {
namespace {

void save_findings(const RunOptions& options, const Trial& trial, std::span<Entrant> entrants) {
  const auto folder = std::filesystem::absolute(options.out) / failures_folder_name;
  for (Entrant& entrant : entrants) {
    Result& result = entrant.examined.result;
    try {
      if (!is_finding(result.verdict) || !trial.has_values()) continue;
      within_host_limits(result.case_name, [&] {
        result.saved = save_failure(folder, trial, options.cases.seed, entrant.examined);
        save_profile_beside(result.saved, *entrant.profile);
      });
    } catch (const CaseError& error) {
      result.message += std::string("; it could not be saved: ") + error.what();
    }
  }
}

}  // namespace

Outcome run_and_report(const RunOptions& options, const RunSettings& settings,
                       const std::function<void(Trial&, std::span<Entrant>)>& on_trial) {
  const ReferenceDeadline deadline = reference_deadline(options.cases);
  const Plan plan = plan_cases(options.cases);
  Recorder recorder(options, settings, plan);
  Runner runner(settings);
  recorder.set_plugins(runner);
  const RunHooks hooks{
      .on_result = [&](Result result) { recorder.add(std::move(result)); },
      .on_case = [&] { recorder.case_finished(); },
      .on_trial =
          [&](Trial& trial, std::span<Entrant> entrants) {
            for (Entrant& entrant : entrants)
              retry_with_known_seed(trial, entrant, recorder.journal().expectations(), settings);
            if (options.saves_failures) save_findings(options, trial, entrants);
            if (on_trial) on_trial(trial, entrants);
          },
      .is_done = [&](const Result& result) { return recorder.journal().has(result); },
      .was_timeout = [&](const Result& result) { return recorder.journal().has_timeout(result); },
      .is_known = [&](const Result& result) { return recorder.journal().is_known(result); },
      .should_stop = [&] { return recorder.should_stop(); }};
  runner.run(plan, hooks);
  if (runner.has_stopped_early()) recorder.journal().note_early_stop();
  if (runner.left_out() > 0) {
    // `merge` tells equal warnings once.
    const std::string where =
        options.is_shard ? fmt::format("in shard {}, ", options.cases.selection.shard_index) : "";
    recorder.journal().warn(where + left_out_warning(runner.left_out(), settings.precisions));
  }
  return recorder.finish(runner);
}

Outcome run_command(const RunOptions& options) {
  RunSettings settings = run_settings(options);
  settings.trial_kinds = all_trial_kinds;
  // A failure is saved from its values, where those can be held.
  if (options.saves_failures) settings.trial_kinds.large_from = max_elements;
  const Outcome outcome = run_and_report(options, settings);
  if (options.cases.selection.tags == std::vector<std::string>{"smoke"})
    fmt::print("That was the smoke set. To run the whole suite, leave out --tag smoke.\n");
  return outcome;
}

}  // namespace opconform::cli
