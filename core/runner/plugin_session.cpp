#include "core/runner/plugin_session.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "core/results/close_finding.hpp"
#include "core/runner/case_trials.hpp"
#include "core/runner/closing.hpp"
#include "core/runner/host_limits.hpp"

namespace opconform {
namespace {

// A link that is lost this often on one case, and comes back each time, is lost because of it.
constexpr size_t most_interruptions = 3;

// A driver may take seconds to drain and reset its device, however short the cases are.
constexpr Seconds least_time_to_close{10};

Result as_flaky(Result first, Result other, int run) {
  const std::string change = fmt::format("{} on run 1 and {} on run {}: ", name_of(first.verdict),
                                         name_of(other.verdict), run);
  Result flaky = is_finding(first.verdict) || other.verdict == Verdict::pass ? std::move(first)
                                                                             : std::move(other);
  overrule(flaky, Verdict::flaky);
  flaky.message.insert(0, change);
  return flaky;
}

Verdict note_run(Result& result, const char* how, const Result& again) {
  result.runs.push_back({how, again.verdict, again.message == result.message ? "" : again.message});
  return again.verdict;
}

bool is_same_case(const std::optional<PlannedCase>& a, const PlannedCase& b) {
  return a && a->entry == b.entry && a->combination == b.combination && a->form == b.form;
}

}  // namespace

void Reset::run_unless_since(int64_t seen) {
  const std::scoped_lock lock(mutex_);
  if (command_.empty() || count_ != seen) return;
  if (!run_shell(command_)) throw PluginLost("the reset command failed");
  ++count_;
}

const wire::PluginInfo& PluginSession::start() {
  for (int tries = 1;; ++tries) {
    if (std::exchange(needs_reset_, false)) reset_.run_unless_since(resets_seen_);
    resets_seen_ = reset_.count();
    const wire::PluginInfo& plugin = backend_.start();
    if (plugin.status == wire::OpenStatus::ready) return plugin;
    if (tries == 2) throw PluginLost("it did not start again: " + plugin.reason);
    needs_reset_ = true;
  }
}

Examined PluginSession::examine_once(Trial& trial, Seconds time_limit) {
  Examined examined = examine_with([&](Backend& backend, const wire::PluginInfo& plugin) {
    Examined answered;
    within_host_limits(subject_at(trial.spec().name, trial.instance().precision()), [&] {
      answered = opconform::examine(trial, backend, plugin, time_limit, profile_);
    });
    return answered;
  });
  Result& result = examined.result;
  if (result.interruptions.size() == most_interruptions && trial.spec().has_gradients()) {
    result.has_gradients = true;
    result.forward = result.backward = result.verdict;
  }
  return examined;
}

Examined PluginSession::examine_with(const Examination& examination) {
  std::vector<std::string> interruptions;
  while (interruptions.size() < most_interruptions) {
    try {
      Examined examined = examination(backend_, start());
      needs_reset_ = examined.result.verdict == Verdict::timeout ||
                     examined.result.backward == Verdict::timeout;
      examined.result.interruptions = std::move(interruptions);
      return examined;
    } catch (const Interruption& interruption) {
      interruptions.emplace_back(interruption.what());
      needs_reset_ = true;
    }
  }
  Result result{.verdict = Verdict::error,
                .message = fmt::format("each of {} tries of this case ended alike: {}",
                                       interruptions.size(), interruptions.back())};
  result.log = backend_.take_log();
  result.interruptions = std::move(interruptions);
  start();  // If it does not come back this time, the case is not to blame.
  return {std::move(result)};
}

Examined PluginSession::examine(Trial& trial, Seconds time_limit) {
  Examined first = examine_once(trial, time_limit);
  for (int run = 2; run <= settings_.repeats; ++run) {
    Examined again = examine_once(trial, time_limit);
    if (again.result.verdict != first.result.verdict) {
      return {as_flaky(std::move(first.result), std::move(again.result), run)};
    }
    first.result.varies = first.result.varies || again.digest != first.digest;
  }
  return first;
}

Examined PluginSession::examine_and_confirm(Trial& trial, const PlannedCase& planned,
                                            const Deadlines& deadlines,
                                            const HangWatch::IsKnown& is_known) {
  if (const std::optional<PlannedCase> skipped = std::exchange(passed_over_, {})) {
    if (rehearse(*skipped)) note_case(*skipped);
  }
  Examined examined = examine(trial, deadlines.first);
  Result& result = examined.result;
  if (result.verdict != Verdict::unsupported) note_case(planned);
  const bool is_settled =
      result.verdict == Verdict::flaky || result.interruptions.size() == most_interruptions;
  if (!settings_.reruns || !is_finding(result.verdict) || is_settled) return examined;
  try {
    confirm(examined, trial, planned, has_hung(result) ? deadlines.after_hang : deadlines.full,
            is_known(result));
  } catch (const PluginLost& lost) {
    result.message += fmt::format("; it could not be run again, as {}", lost.what());
  } catch (const HostLimitReached& limit) {
    result.message += fmt::format("; it could not be run again, as {}", limit.what());
  }
  return examined;
}

void PluginSession::confirm(Examined& first, Trial& trial, const PlannedCase& planned,
                            Seconds time_limit, bool is_known) {
  Result& result = first.result;
  result.runs = {{"first", result.verdict}};
  const std::string kind = kind_of_finding(trial, result);
  if (backend_.has_worker() && !fresh_workers_.is_worthwhile(kind, is_known)) {
    const Result again = examine(trial, time_limit).result;
    note_run(result, "again", again);
    if (again.verdict == result.verdict && again.message == result.message) return;
  }
  const Clock::time_point began = Clock::now();
  replace_worker();
  start();
  const Seconds starting = Clock::now() - began;
  const Examined alone = examine(trial, time_limit);
  const bool came_back = note_run(result, "alone", alone.result) == result.verdict;
  // A plugin may put off its imports or its compiling until the first call.
  fresh_workers_.learn(kind, came_back, starting + std::max(alone.waited - first.waited, {}));
  if (!came_back) find_cause(result, alone.result.verdict, trial, planned, time_limit);
}

void PluginSession::find_cause(Result& result, Verdict alone, Trial& trial,
                               const PlannedCase& planned, Seconds time_limit) {
  const std::optional<Result> after =
      is_finding(alone) ? std::nullopt : examine_after_predecessor(trial, planned, time_limit);
  if (after && is_finding(note_run(result, "after", *after))) {
    const PlannedCase& predecessor = before_latest_.value_or(planned);
    result.after = {predecessor.outline().name, predecessor.file};
    overrule(result, Verdict::fail);
    result.message = fmt::format("stale state: it passes alone, and fails after {}: {}",
                                 before_latest_ ? result.after->case_name : "its other precisions",
                                 result.message);
    replace_worker();  // What is stale may be older than the next case's predecessor.
    return;
  }
  result.message = fmt::format("{} at first, and {} in a fresh worker: {}", name_of(result.verdict),
                               name_of(alone), result.message);
  overrule(result, Verdict::flaky);
}

std::optional<Result> PluginSession::examine_after_predecessor(Trial& trial,
                                                               const PlannedCase& planned,
                                                               Seconds time_limit) {
  replace_worker();
  const bool ran_other_case = before_latest_ && rehearse(*before_latest_);
  const bool ran_own_case = rehearse(planned, trial.instance().precision());
  if (!ran_other_case && !ran_own_case) return std::nullopt;
  return examine(trial, time_limit).result;
}

bool PluginSession::rehearse(const PlannedCase& planned, std::optional<Precision> end) {
  bool has_run = false;
  const auto run = [&](Trial& trial) {
    has_run |=
        examine(trial, full_deadline(trial, settings_)).result.verdict != Verdict::unsupported;
  };
  make_trials(planned, settings_.precisions, settings_.seed,
              {.valid = run,
               .is_due = [&](Precision precision) { return !end || precision < *end; },
               .kinds = settings_.trial_kinds});
  return has_run;
}

// This is done for every finding, so a slow close is cut short, and judged at the end of the run.
void PluginSession::replace_worker() try {
  std::optional<Result> finding = examine_close(backend_, Seconds(2));
  if (finding && finding->verdict == Verdict::crash && !crash_in_close_)
    crash_in_close_ = std::move(finding);
} catch (const Interruption&) {
  needs_reset_ = true;
}

void PluginSession::discard_worker() {
  std::optional<Result> earlier = crash_in_close_;
  replace_worker();
  crash_in_close_ = std::move(earlier);
}

std::vector<Result> PluginSession::close() {
  std::vector<Result> findings;
  if (crash_in_close_) findings.push_back(*std::exchange(crash_in_close_, {}));
  for (size_t tries = 1;; ++tries) {
    try {
      if (auto finding = examine_close(backend_, std::max(settings_.timeout, least_time_to_close)))
        findings.push_back(std::move(*finding));
      return findings;
    } catch (const Interruption& interruption) {
      if (tries == most_interruptions) {
        findings.push_back(close_finding(
            Verdict::error, fmt::format("each of {} tries to close the plugin ended alike: {}",
                                        tries, interruption.what())));
        return findings;
      }
      needs_reset_ = true;
      start();
    }
  }
}

void PluginSession::note_case(const PlannedCase& planned) {
  if (!is_same_case(latest_, planned)) before_latest_ = std::exchange(latest_, planned);
}

}  // namespace opconform
