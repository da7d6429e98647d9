// From a stream of findings to a few small saved cases.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "core/fuzz/groups.hpp"
#include "core/fuzz/manner.hpp"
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
  struct Saved {
    Manner manner;
    Group group;
    /// Whether the saved case failed in the same way in a new worker.
    bool has_recurred = false;
  };

  /// The cases that it saves get the tag.
  Triage(Runner& runner, const RunSettings& settings, std::filesystem::path folder,
         std::string tag = "fuzz")
      : runner_(runner), settings_(settings), folder_(std::move(folder)), tag_(std::move(tag)) {}

  /// Counts a duplicate. Anything else is shrunk on the workers of `job` until the deadline, and
  /// saved. Gives the saved case's result for each direction that starts a new group.
  std::vector<Result> add(const Sketch& sketch, const Finding& finding, int job,
                          Clock::time_point deadline);

  /// Shrinks and saves the finding, whether or not it is like an earlier one.
  Saved shrink_and_save(const Sketch& sketch, const Finding& finding, const Manner& manner, int job,
                        Clock::time_point deadline);
  /// How the sketch fails, if that is in the finding's manner. Throws CaseError.
  std::optional<Manner> recurrence_on(const Sketch& sketch, const Finding& finding,
                                      const Manner& manner, int job);

  /// Gives the file's path.
  std::string save(const Case& spec) const;

  /// One for each group.
  std::vector<Result> results() const;

 private:
  struct Replay {
    Result result;
    /// Absent if the finding did not recur.
    std::optional<Manner> manner;
  };

  std::optional<Result> add_in_manner(const Sketch& sketch, const Finding& finding,
                                      const Manner& manner, int job, Clock::time_point deadline);
  /// Saves the case, and runs the file in a new worker.
  Replay save_and_replay(const Sketch& sketch, const Finding& finding, const Manner& manner) const;
  Features features_at(const Sketch& sketch, Precision precision) const;

  Runner& runner_;
  const RunSettings& settings_;
  CaseFolder folder_;
  std::string tag_;
  /// By op, plugin and manner.
  std::map<std::tuple<std::string, size_t, Manner>, std::vector<Group>> groups_;
};

}  // namespace opconform::fuzz
