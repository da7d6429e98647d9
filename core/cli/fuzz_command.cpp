#include <algorithm>
#include <cstdio>

#include <fmt/format.h>
#include <unistd.h>

#include "core/cases/names.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/recorder.hpp"
#include "core/cli/settings.hpp"
#include "core/fuzz/campaign.hpp"
#include "core/ops/registry.hpp"
#include "core/record/case_folder.hpp"
#include "core/report/escape.hpp"

namespace opconform::cli {
namespace {

constexpr Seconds default_duration{60};

fuzz::Campaign campaign_for(const FuzzOptions& options) {
  fuzz::Campaign campaign{.count = options.count,
                          .shrink_time = Seconds(options.shrink_seconds),
                          .folder = std::filesystem::path(options.run.out) / failures_folder_name};
  if (options.seconds) campaign.duration = Seconds(*options.seconds);
  const bool draws = options.run.cases.paths.empty();
  if (!draws && (options.seconds || options.count))
    throw std::invalid_argument(
        "--seconds and --count limit drawing, and given cases are not drawn");
  if (draws && !options.seconds && !options.count) campaign.duration = default_duration;
  std::vector<const Op*> named;
  for (const std::string& name : options.run.cases.selection.ops) named.push_back(&parse_op(name));
  for (const Op& op : all_ops()) {
    if (named.empty() || std::ranges::count(named, &op) > 0) campaign.ops.push_back(&op);
  }
  return campaign;
}

/// Standard error gets each new group at once, and a running count if it is a terminal.
class FuzzProgress {
 public:
  void case_finished(const fuzz::Summary& so_far) {
    if (!is_terminal_ || Clock::now() - last_shown_ < std::chrono::milliseconds(200)) return;
    last_shown_ = Clock::now();
    print(fmt::format("{} cases, {} findings", so_far.drawn, so_far.counts.findings()));
  }

  void group_found(const Result& saved) const {
    print(printable(fmt::format("found: {} of {} on {}, saved as {}", name_of(saved.verdict),
                                saved.op, *saved.plugin, saved.file)) +
          '\n');
  }

  void erase() const { print(""); }

 private:
  void print(const std::string& text) const {
    std::fputs(((is_terminal_ ? "\r\033[K" : "") + text).c_str(), stderr);
  }

  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point last_shown_;
};

}  // namespace

Outcome fuzz_command(const FuzzOptions& options) {
  const RunSettings settings = run_settings(options.run);
  fuzz::Campaign campaign = campaign_for(options);
  const ReferenceDeadline deadline = reference_deadline(options.run.cases);
  const Plan plan = options.run.cases.paths.empty() ? Plan{} : plan_cases(options.run.cases);
  Recorder recorder(options.run, settings, plan);
  Runner runner(settings);
  recorder.set_plugins(runner);
  const bool has_plugin =
      std::ranges::count(runner.plugins(), PluginState::ready, &PluginRecord::state) > 0;
  if (!has_plugin) return recorder.finish(runner);

  if (options.run.fails_fast)
    campaign.ends_at = [&](const Result& saved) { return !recorder.journal().is_known(saved); };
  FuzzProgress progress;
  const fuzz::Progress told{[&](const fuzz::Summary& so_far) { progress.case_finished(so_far); },
                            [&](const Result& saved) { progress.group_found(saved); }};
  fuzz::Summary summary = options.run.cases.paths.empty()
                              ? fuzz::run_campaign(campaign, runner, settings, told)
                              : fuzz::run_campaign(campaign, plan, runner, settings, told);
  progress.erase();

  if (summary.has_ended_early) {
    recorder.journal().note_early_stop();
  } else if (plan.case_count > summary.drawn) {
    recorder.journal().warn(
        fmt::format("{} of the {} cases were not run, as fuzz cannot shrink them; `run` takes them",
                    plan.case_count - summary.drawn, plan.case_count));
  }
  recorder.journal().set_cases(summary.drawn, summary.cases_hash);
  for (Result& result : summary.results) recorder.add(std::move(result));
  std::puts(fmt::format("{} cases tried with seed {}: {}\n"
                        "Below, and in the report, results that are alike count as one.\n",
                        summary.drawn, settings.seed, to_string(summary.counts))
                .c_str());
  return recorder.finish(runner);
}

}  // namespace opconform::cli
