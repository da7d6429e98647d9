#include "core/runner/runner.hpp"

#include <algorithm>
#include <future>
#include <mutex>
#include <set>

#include <fmt/format.h>
#include <tbb/info.h>

#include "core/runner/case_trials.hpp"
#include "core/runner/declarations.hpp"
#include "core/runner/host_limits.hpp"
#include "core/runner/record_profile.hpp"
#include "core/runner/traits.hpp"

namespace opconform {
namespace {

PluginState state_of(wire::OpenStatus status) {
  constexpr std::array states{PluginState::ready, PluginState::no_device, PluginState::not_loaded,
                              PluginState::failed};
  return states.at(static_cast<size_t>(status));
}

// A write out of bounds that crashes on one run may only damage the heap on the next. The worker
// would then die in a later case, which is not to blame.
bool may_have_spoilt_worker(const Result& result, const HangWatch::IsKnown& is_known) {
  return result.verdict != Verdict::unsupported &&
         (is_known({.verdict = Verdict::crash, .stage = "forward"}) ||
          is_known({.verdict = Verdict::crash, .stage = "backward"}));
}

std::vector<ProfileFile> profile_parts(const PluginChoice& choice, const wire::PluginInfo& info) {
  std::vector<ProfileFile> parts;
  if (Profile declared = declared_profile(info); !declared.rules.empty())
    parts.push_back({declared_part_name, "", std::move(declared)});
  auto rest = choice.profile.rules.begin();
  for (const ProfileFile& file : choice.profile_files)
    rest += std::ssize(parts.emplace_back(file).profile.rules);
  if (rest != choice.profile.rules.end())
    parts.push_back({no_leniency_part_name, "", {{rest, choice.profile.rules.end()}}});
  return parts;
}

PluginRecord record_of(const PluginChoice& choice, const wire::PluginInfo& info) {
  PluginRecord record{.label = choice.label,
                      .path = choice.path,
                      .hash = info.hash ? fmt::format("{:016x}", *info.hash) : "",
                      .named = choice.named,
                      .state = state_of(info.status),
                      .reason = info.reason,
                      .name = info.name,
                      .version = info.version,
                      .device = info.device,
                      .machine = info.machine,
                      .profile = record_profile(profile_parts(choice, info))};
  for (const wire::Library& library : info.libraries)
    record.libraries.push_back({library.name, fmt::format("{:016x}", library.hash)});
  if (record.state == PluginState::no_device) record.reason = "no device: " + info.reason;
  if (record.state == PluginState::not_loaded) record.reason = "it does not load: " + info.reason;
  for (const wire::Option& option : choice.options)
    record.options.push_back(option.key + "=" + option.value);
  for (const wire::Accuracy& accuracy : info.accuracy) {
    if ((info.dtypes & OC_BIT(static_cast<int>(accuracy.storage))) == 0) continue;
    record.arithmetic.emplace(name_of(accuracy.storage), to_string(accuracy));
  }
  return record;
}

Examined declined_for(const PluginRecord& unusable, const Trial& trial) {
  return {unanswered(trial, Verdict::unsupported, unusable.reason)};
}

}  // namespace

/// One case at every precision on every plugin.
class Runner::CaseRun {
 public:
  CaseRun(Runner& runner, int job, const PlannedCase& planned, const RunHooks& hooks)
      : runner_(runner),
        sessions_(runner.sessions_[job]),
        planned_(planned),
        hooks_(hooks),
        identity_(result_for(planned.outline(), planned.file)) {}

  void run() {
    const std::vector<Precision>& precisions = runner_.settings_.precisions;
    const auto is_due = [&](Precision precision) { return !plugins_due(precision).empty(); };
    if (std::ranges::any_of(precisions, is_due)) {
      make_trials(planned_, precisions, runner_.settings_.seed,
                  {[&](Trial& trial) { run_trial(trial); },
                   [&](auto precision, const CaseError& error) { refuse(precision, error); },
                   [&] { ++runner_.left_out_; }, is_due, runner_.settings_.trial_kinds});
    }
    if (was_done_ && !has_run_) pass_over();
  }

 private:
  // A case that hung would cost its deadline again, and leave nothing behind in a worker.
  void pass_over() {
    for (size_t i = 0; i < sessions_.size(); ++i) {
      const bool hung = std::ranges::any_of(all_precisions, [&](Precision precision) {
        return hooks_.was_timeout(identified({}, i, precision));
      });
      sessions_[i].pass_over(hung ? std::nullopt : std::optional(planned_));
    }
  }

  Result identified(Result result, size_t plugin, Precision precision) const {
    result.case_name = identity_.case_name;
    result.op = identity_.op;
    result.ops = identity_.ops;
    result.file = identity_.file;
    result.plugin = runner_.records_[plugin].label;
    result.precision = name_of(precision);
    return result;
  }

  std::vector<size_t> plugins_due(Precision precision) {
    std::vector<size_t> due;
    const std::scoped_lock lock(runner_.mutex_);
    for (size_t i = 0; i < sessions_.size(); ++i) {
      const bool is_done = hooks_.is_done(identified({}, i, precision));
      was_done_ = was_done_ || is_done;
      if (!is_done && !runner_.lost_.contains(i)) due.push_back(i);
    }
    if (due.empty() || !hooks_.should_stop()) return due;
    runner_.has_stopped_early_ = true;
    return {};
  }

  void run_trial(Trial& trial) {
    has_run_ = true;
    const Precision precision = trial.instance().precision();
    const std::vector<std::string> traits = traits_of(trial.oracle());
    std::vector<Entrant> entrants;
    overdue_.reset();
    for (const size_t i : plugins_due(precision)) {
      std::optional<Examined> examined = examine(i, trial);
      if (!examined) continue;
      examined->result = identified(std::move(examined->result), i, precision);
      examined->result.traits = traits;
      if (!is_finding(examined->result.verdict)) examined->got = {};  // It may be gigabytes.
      entrants.push_back(
          {&sessions_[i].backend(), std::move(*examined), &runner_.settings_.plugins[i].profile});
    }
    hooks_.on_trial(trial, entrants);
    for (Entrant& entrant : entrants) report(std::move(entrant.examined.result));
  }

  std::optional<Examined> examine(size_t plugin, Trial& trial) try {
    const PluginRecord& record = runner_.records_[plugin];
    if (record.state != PluginState::ready) return declined_for(record, trial);
    if (overdue_) return Examined{*overdue_};
    HangWatch& hangs = runner_.hangs_[plugin];
    if (std::optional<Result> skipped = hangs.given_up(trial)) return Examined{std::move(*skipped)};
    const auto is_known = [&](const Result& result) {
      return hooks_.is_known(identified(result, plugin, trial.instance().precision()));
    };
    Examined examined = hangs.examine(trial, is_known, [&](const Deadlines& deadlines) {
      return sessions_[plugin].examine_and_confirm(trial, planned_, deadlines, is_known);
    });
    if (may_have_spoilt_worker(examined.result, is_known)) sessions_[plugin].discard_worker();
    return examined;
  } catch (const ReferenceTimedOut& limit) {
    return Examined{overdue_.emplace(refusal(limit))};
  } catch (const HostLimitReached& limit) {
    return Examined{refusal(limit)};
  } catch (const PluginLost& lost) {
    runner_.note_loss(plugin, identity_.case_name, lost);
    return std::nullopt;
  }

  void refuse(std::optional<Precision> precision, const CaseError& error) {
    Result result = identity_;
    result.verdict = Verdict::invalid;
    result.message = error.what();
    result.not_run = refusal(error).not_run;
    if (precision) {
      for (const size_t i : plugins_due(*precision)) report(identified(result, i, *precision));
    } else if (!hooks_.is_done(result)) {
      report(result);
    }
  }

  void report(Result result) try {
    const std::scoped_lock lock(runner_.mutex_);
    hooks_.on_result(std::move(result));
  } catch (const std::bad_alloc&) {
    // Some of the trial's results may be written, so it cannot be refused any more.
    throw std::runtime_error("out of memory while writing a result of " + identity_.case_name);
  }

  Runner& runner_;
  std::deque<PluginSession>& sessions_;
  const PlannedCase& planned_;
  const RunHooks& hooks_;
  Result identity_;
  /// Set once the reference has run out of time on this trial, as it would for the next plugin.
  std::optional<Result> overdue_;
  bool was_done_ = false;
  bool has_run_ = false;
};

Runner::Runner(RunSettings settings)
    : settings_(std::move(settings)), reset_(settings_.reset_command), sessions_(settings_.jobs) {
  const auto threads =
      static_cast<uint32_t>(std::max(tbb::info::default_concurrency() / settings_.jobs, 1));
  for (std::deque<PluginSession>& of_job : sessions_) {
    for (const PluginChoice& plugin : settings_.plugins) {
      BackendSetup setup{settings_.worker,
                         {.path = plugin.path,
                          .options = plugin.options,
                          .thread_hint = threads,
                          .wants_hash = &of_job == &sessions_.front()}};
      setup.start_limit = std::max(setup.start_limit, settings_.timeout);
      of_job.emplace_back(std::move(setup), plugin.profile, settings_, reset_);
    }
  }
  while (hangs_.size() < settings_.plugins.size()) hangs_.emplace_back(settings_);
  start_plugins();
}

void Runner::start_plugins() {
  std::vector<std::future<wire::PluginInfo>> starting;
  for (PluginSession& session : sessions_.front()) {
    starting.push_back(
        std::async(std::launch::async, [&session] { return session.backend().start(); }));
  }
  std::set<std::string> given;
  std::set<std::string> used;
  for (size_t i = 0; i < starting.size(); ++i) {
    const wire::PluginInfo info = starting[i].get();
    const PluginRecord& record = records_.emplace_back(record_of(settings_.plugins[i], info));
    if (record.state != PluginState::ready) {
      warnings_.push_back(fmt::format("plugin {} is not tested: {}", record.label, record.reason));
      continue;
    }
    for (const wire::Option& option : settings_.plugins[i].options) given.insert(option.key);
    used.insert(info.used_options.begin(), info.used_options.end());
  }
  for (const std::string& key : given) {
    if (!used.contains(key)) warnings_.push_back(fmt::format("no plugin took the option {}", key));
  }
}

void Runner::run(const Plan& plan, const RunHooks& hooks) {
  for_each_case(plan, settings_.jobs, [&](int job, const PlannedCase& planned) {
    CaseRun(*this, job, planned, hooks).run();
    const std::scoped_lock lock(mutex_);
    hooks.on_case();
  });
}

std::vector<Result> Runner::close() {
  std::vector<Result> findings;
  for (size_t plugin = 0; plugin < records_.size(); ++plugin) {
    if (records_[plugin].state != PluginState::ready || lost_.contains(plugin)) continue;
    for (Result& finding : close_plugin(plugin)) {
      finding.plugin = records_[plugin].label;
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

std::vector<Result> Runner::close_plugin(size_t plugin) {
  const auto has_worker = [&](auto& of_job) { return of_job[plugin].backend().has_worker(); };
  // The last case may have cost the only one.
  if (std::ranges::none_of(sessions_, has_worker)) sessions_.front()[plugin].backend().start();
  // All at once, so that a hang costs one deadline and not one for each job.
  std::vector<std::future<std::vector<Result>>> closing;
  closing.reserve(sessions_.size());
  for (std::deque<PluginSession>& of_job : sessions_)
    closing.push_back(std::async(std::launch::async, &PluginSession::close, &of_job[plugin]));
  std::vector<Result> findings;
  for (auto& closed : closing) {
    try {
      std::ranges::move(closed.get(), std::back_inserter(findings));
    } catch (const PluginLost& lost) {
      lost_.emplace(plugin, fmt::format("plugin {} was lost as it closed: {}",
                                        records_[plugin].label, lost.what()));
    }
  }
  return findings;
}

void Runner::note_loss(size_t plugin, const std::string& case_name, const PluginLost& lost) {
  const std::scoped_lock lock(mutex_);
  lost_.emplace(plugin, fmt::format("plugin {} was lost at the case {}: {}", records_[plugin].label,
                                    case_name, lost.what()));
}

bool Runner::is_lost(size_t plugin) {
  const std::scoped_lock lock(mutex_);
  return lost_.contains(plugin);
}

std::vector<std::string> Runner::losses() const {
  std::vector<std::string> losses;
  losses.reserve(lost_.size());
  for (const auto& [plugin, loss] : lost_) losses.push_back(loss);
  return losses;
}

Examined Runner::examine(int job, size_t plugin, Trial& trial, Seconds time_limit) try {
  if (records_[plugin].state != PluginState::ready) return declined_for(records_[plugin], trial);
  return sessions_[job][plugin].examine(trial, time_limit);
} catch (const HostLimitReached& limit) {
  return {refusal(limit)};
}

Examined Runner::examine(int job, size_t plugin, Trial& trial) {
  return hangs_[plugin].examine(trial, RunHooks{}.is_known, [&](const Deadlines& deadlines) {
    return examine(job, plugin, trial, deadlines.first);
  });
}

}  // namespace opconform
