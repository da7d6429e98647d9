// Running a plan on plugins.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/results/run_record.hpp"
#include "core/runner/plugin_session.hpp"

namespace opconform {

/// One plugin's part in a trial.
struct Entrant {
  Backend* backend = nullptr;
  Examined examined;
  const Profile* profile = nullptr;
};

struct RunHooks {
  /// These two are never called from two threads at once.
  std::function<void(Result)> on_result;
  std::function<void()> on_case = [] {};
  /// May add to the results of a trial, before they are reported.
  std::function<void(Trial&, std::span<Entrant>)> on_trial = [](auto&&...) {};
  /// Whether an earlier run has already given this result. Its verdict is not set yet.
  std::function<bool(const Result&)> is_done = [](const Result& /*result*/) { return false; };
  /// Whether that earlier result is a timeout. Jobs may call it at the same time.
  std::function<bool(const Result&)> was_timeout = [](const Result& /*result*/) { return false; };
  /// Whether a finding is listed as known. Jobs may call it at the same time.
  HangWatch::IsKnown is_known = [](const Result& /*result*/) { return false; };
  /// Whether to start no further trial. Never called beside `on_result`.
  std::function<bool()> should_stop = [] { return false; };
};

/// Each job has its own worker for each plugin, and keeps it from case to case.
class Runner {
 public:
  /// Starts each plugin once, to learn what it is and whether it can be used.
  explicit Runner(RunSettings settings);

  const std::vector<PluginRecord>& plugins() const { return records_; }
  /// Plugins that cannot be used, and options that no plugin took.
  const std::vector<std::string>& warnings() const { return warnings_; }

  void run(const Plan& plan, const RunHooks& hooks);
  /// The cases that list none of the precisions of the settings.
  int64_t left_out() const { return left_out_; }
  /// Whether `should_stop` has kept a trial from running.
  bool has_stopped_early() const { return has_stopped_early_; }
  /// Closes every worker, and gives a finding for each that crashes or hangs. Call it last.
  std::vector<Result> close();
  /// A sentence for each plugin that was lost on the way. The rest of its results are missing.
  std::vector<std::string> losses() const;

  /// One trial on the worker that this job has for the plugin. Jobs may call it at the same time.
  /// Throws PluginLost.
  Examined examine(int job, size_t plugin, Trial& trial, Seconds time_limit);
  /// The same, with the deadline that a run would give it. No op is given up.
  Examined examine(int job, size_t plugin, Trial& trial);
  /// For work that is no trial, on a plugin that is ready. Throws PluginLost.
  Examined examine_with(int job, size_t plugin, const Examination& examination) {
    return sessions_[job][plugin].examine_with(examination);
  }
  /// Whoever catches PluginLost tells it here.
  void note_loss(size_t plugin, const std::string& case_name, const PluginLost& lost);
  bool is_lost(size_t plugin);

 private:
  class CaseRun;

  void start_plugins();
  std::vector<Result> close_plugin(size_t plugin);

  RunSettings settings_;
  Reset reset_;
  /// By job, and then by plugin.
  std::vector<std::deque<PluginSession>> sessions_;
  std::vector<PluginRecord> records_;
  /// By plugin.
  std::deque<HangWatch> hangs_;
  std::vector<std::string> warnings_;
  std::atomic<int64_t> left_out_ = 0;
  /// Guards what follows, and the hooks.
  std::mutex mutex_;
  std::map<size_t, std::string> lost_;
  bool has_stopped_early_ = false;
};

}  // namespace opconform
