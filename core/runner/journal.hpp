// A run's own account of its results, kept in a report folder so that it can be resumed.
#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "core/host/worker_process.hpp"
#include "core/results/close_finding.hpp"
#include "core/results/expectations.hpp"
#include "core/results/folder_lock.hpp"
#include "core/results/report_folder.hpp"
#include "core/results/result_index.hpp"
#include "core/results/tally.hpp"

namespace opconform {

/// Has the folder's lock for as long as it lives. Throws std::runtime_error.
class Journal {
 public:
  struct Hooks {
    /// Called before the results in the folder change, to remove what was made from them.
    std::function<void()> on_outdated = [] {};
    std::function<void(const std::string&)> on_warning = [](const std::string& /*message*/) {};
  };

  /// Unless it resumes a run, empties the folder of the last one's results, and marks the new one
  /// as incomplete.
  Journal(std::filesystem::path folder, RunRecord record, bool resumes, Hooks hooks);

  /// Call it before any result is added. Throws if the run to resume was another.
  void set_plugins(const std::vector<PluginRecord>& plugins);
  /// For cases that no plan knew of.
  void set_cases(int64_t count, uint64_t hash);
  void set_model(ModelRecord model) { record_.model = std::move(model); }

  /// Whether the run that is resumed has given it.
  bool has(const Result& result) const;
  bool has_timeout(const Result& result) const;
  /// Whether it would count as a known finding. Any thread may ask at any time.
  bool is_known(Result result) const;
  /// Also marks the result if it is a known finding. False if it is passed over, as the run has
  /// that close finding already.
  bool add(Result& result);
  void warn(const std::string& message);
  void note_early_stop() { record_.stopped_early = true; }
  /// The verdict on what was added and reused, whatever the files say by now. The run is complete
  /// unless a plugin was lost, or it stopped early.
  Conclusion finish(const std::vector<std::string>& losses);

  const Counts& counts() const { return tally_.all(); }

  const Expectations& expectations() const { return expectations_; }

 private:
  void take_over_earlier_run();
  void require_same_run(const RunRecord& earlier);
  void warn_of_strangers();
  void count(const Result& result);

  Clock::time_point start_ = Clock::now();
  std::filesystem::path folder_;
  FolderLock lock_;
  RunRecord record_;
  Hooks hooks_;
  Expectations expectations_;
  /// Absent until it is known that an earlier run can be resumed.
  std::optional<ResultLog> log_;
  ResultIndex earlier_;
  CloseFindings close_findings_;
  Tally tally_;
  std::map<std::string, int64_t> interruptions_;
};

}  // namespace opconform
