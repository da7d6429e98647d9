// One job's worker for one plugin: keeping it alive, and making sure of what it finds.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "core/runner/deadlines.hpp"
#include "core/runner/examine.hpp"
#include "core/runner/fresh_workers.hpp"
#include "core/runner/plan.hpp"
#include "core/runner/run_settings.hpp"

namespace opconform {

/// A plugin that was ready cannot be started any more.
class PluginLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The reset command, shared by all jobs. Those that lose one link together reset it once.
class Reset {
 public:
  explicit Reset(std::string command) : command_(std::move(command)) {}

  int64_t count() const { return count_; }
  /// Does nothing if it has run since the caller saw `count`. Throws PluginLost if it fails.
  void run_unless_since(int64_t seen);

 private:
  std::string command_;
  std::mutex mutex_;
  std::atomic<int64_t> count_ = 0;
};

/// Work on a plugin that has started, and said this of itself. It may throw Interruption.
using Examination = std::function<Examined(Backend&, const wire::PluginInfo&)>;

/// For one thread at a time. Refers to the profile, the settings and the reset.
class PluginSession {
 public:
  PluginSession(BackendSetup setup, const Profile& profile, const RunSettings& settings,
                Reset& reset)
      : backend_(std::move(setup)), profile_(profile), settings_(settings), reset_(reset) {}

  Backend& backend() { return backend_; }

  /// As often as the settings repeat it. Throws PluginLost or HostLimitReached.
  Examined examine(Trial& trial, Seconds time_limit);
  /// The same, and a finding is run again if the settings say so.
  Examined examine_and_confirm(Trial& trial, const PlannedCase& planned, const Deadlines& deadlines,
                               const HangWatch::IsKnown& is_known);
  /// Once, and again after a lost link or device. Throws PluginLost.
  Examined examine_with(const Examination& examination);
  /// For a case that an earlier run has finished. It is run after all, unreported, if the next is
  /// not finished: that one should follow it as it would have. Nothing: no case is run.
  void pass_over(std::optional<PlannedCase> planned) { passed_over_ = std::move(planned); }
  /// Ends a worker whose memory may be damaged, so how it closes is not judged.
  void discard_worker();
  /// The findings of closing its worker, and those that it has replaced. Throws PluginLost.
  std::vector<Result> close();

 private:
  void replace_worker();
  const wire::PluginInfo& start();
  Examined examine_once(Trial& trial, Seconds time_limit);
  void confirm(Examined& first, Trial& trial, const PlannedCase& planned, Seconds time_limit,
               bool is_known);
  /// For a finding that a fresh worker did not give: it is stale state or a flake.
  void find_cause(Result& result, Verdict alone, Trial& trial, const PlannedCase& planned,
                  Seconds time_limit);
  /// Nothing if it has none.
  std::optional<Result> examine_after_predecessor(Trial& trial, const PlannedCase& planned,
                                                  Seconds time_limit);
  /// At the precisions before `end`, or at all. Whether there was any.
  bool rehearse(const PlannedCase& planned, std::optional<Precision> end = std::nullopt);
  void note_case(const PlannedCase& planned);

  Backend backend_;
  const Profile& profile_;
  const RunSettings& settings_;
  Reset& reset_;
  FreshWorkers fresh_workers_;
  int64_t resets_seen_ = 0;
  bool needs_reset_ = false;
  /// The last two cases that reached the plugin.
  std::optional<PlannedCase> latest_;
  std::optional<PlannedCase> before_latest_;
  std::optional<PlannedCase> passed_over_;
  /// The first among the workers that were replaced.
  std::optional<Result> crash_in_close_;
};

}  // namespace opconform
