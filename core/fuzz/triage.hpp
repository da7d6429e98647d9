// From a stream of findings to a few small saved cases.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "core/fuzz/groups.hpp"
#include "core/record/case_folder.hpp"
#include "core/runner/runner.hpp"

namespace opconform::fuzz {

struct Finding {
  size_t plugin = 0;
  Precision precision = Precision::fp32;
  Result result;
};

/// For one thread at a time. Refers to the runner and its settings.
class Triage {
 public:
  Triage(Runner& runner, const RunSettings& settings, std::filesystem::path folder)
      : runner_(runner), settings_(settings), folder_(std::move(folder)) {}

  /// Counts a duplicate. Anything else is shrunk on the workers of `job` until the deadline, and
  /// saved. Gives the saved case's result if it starts a new group.
  std::optional<Result> add(const Sketch& sketch, const Finding& finding, int job,
                            Clock::time_point deadline);

  /// Gives the file's path.
  std::string save(const Case& spec) const;

  /// One for each group.
  std::vector<Result> results() const;

 private:
  struct Replay {
    Result result;
    bool has_recurred = false;
  };

  Group shrunk_group(const Sketch& sketch, const Finding& finding, int job,
                     Clock::time_point deadline);
  bool shows(const Sketch& sketch, const Finding& finding, int job, Seconds time_limit);
  /// Saves the case, and runs the file in a new worker.
  Replay save_and_replay(const Sketch& sketch, const Finding& finding) const;
  Features features_at(const Sketch& sketch, Precision precision) const;

  Runner& runner_;
  const RunSettings& settings_;
  CaseFolder folder_;
  /// By op, plugin and symptom.
  std::map<std::tuple<std::string, size_t, std::string>, std::vector<Group>> groups_;
};

}  // namespace opconform::fuzz
