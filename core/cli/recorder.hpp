// Taking a run's results to the report folder and the terminal.
#pragma once

#include <filesystem>

#include "core/cli/commands.hpp"
#include "core/report/terminal.hpp"
#include "core/results/report_folder.hpp"
#include "core/runner/runner.hpp"

namespace opconform::cli {

class Recorder {
 public:
  /// Empties the folder of the last run's files, and marks the new run as incomplete.
  Recorder(const RunOptions& options, RunSettings settings, const Plan& plan);

  void set_plugins(const std::vector<PluginRecord>& plugins,
                   const std::vector<std::string>& warnings);
  void add(Result result);
  void case_finished() { terminal_.case_finished(tally_.all()); }
  /// Marks the run as complete, and writes the reports.
  Outcome finish();

 private:
  std::string rerun_command(const Result& result) const;

  Clock::time_point start_ = Clock::now();
  RunSettings settings_;
  std::filesystem::path folder_;
  RunRecord record_;
  ResultLog log_;
  Tally tally_;
  Terminal terminal_;
};

}  // namespace opconform::cli
