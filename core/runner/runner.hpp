// Running a plan on plugins.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/results/run_record.hpp"
#include "core/runner/backend.hpp"
#include "core/runner/plan.hpp"
#include "core/runner/trial.hpp"

namespace opconform {

struct PluginChoice {
  std::string label;
  std::string path;
  std::vector<wire::Option> options;
  /// Asked for, and not taken by default.
  bool named = false;
};

struct RunSettings {
  std::vector<PluginChoice> plugins;
  std::vector<Precision> precisions{all_precisions.begin(), all_precisions.end()};
  std::vector<std::string> worker_command;
  int jobs = 1;
  Seconds timeout{60};
  uint64_t seed = 0;
  int repeats = 1;
};

/// What became of one case at the selected precisions.
struct CaseTrials {
  /// Called for each precision at which the case is valid.
  std::function<void(Trial&)> valid;
  /// Called once without a precision if the whole case is invalid, else once for each precision at
  /// which it is.
  std::function<void(std::optional<Precision>, const std::string& message)> invalid;
};

/// Reads and checks a case. `check` does only this; `run` goes on to the plugins in `valid`.
void make_trials(const PlannedCase& planned, const std::vector<Precision>& precisions,
                 uint64_t seed, const CaseTrials& report);

using ResultSink = std::function<void(Result)>;

/// Each job has its own worker for each plugin, and keeps it from case to case.
class Runner {
 public:
  /// Starts each plugin once, to learn what it is and whether it can be used.
  explicit Runner(RunSettings settings);

  const std::vector<PluginRecord>& plugins() const { return records_; }
  /// Plugins that cannot be used, and options that no plugin took.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Reports each result and each case as it finishes, never from two threads at once.
  void run(const Plan& plan, const ResultSink& on_result, const std::function<void()>& on_case);

 private:
  void start_plugins();
  void run_case(int job, const PlannedCase& planned, const ResultSink& on_result);

  RunSettings settings_;
  /// By job, and then by plugin.
  std::vector<std::vector<Backend>> backends_;
  std::vector<PluginRecord> records_;
  std::vector<std::string> warnings_;
};

}  // namespace opconform
