// Finding the selected cases, and handing them out to threads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/results/result.hpp"
#include "core/runner/selection.hpp"

namespace opconform {

/// Where the selected cases are. It holds eight bytes for each, and not the cases themselves.
struct Plan {
  struct Position {
    uint32_t entry = 0;
    uint32_t combination : 27 = 0;
    /// One more than the ViewForm, or 0 for the case as it is written.
    uint32_t form : 4 = 0;
    /// A chain is a few neighbours with the same ops. They follow each other in one worker, where
    /// what a backend wrongly keeps of one shows in the next.
    uint32_t starts_chain : 1 = 0;
  };
  struct File {
    std::string path;
    uint64_t hash = 0;
    std::vector<Position> cases;
    /// Kept for the first few megabytes, so that a small run parses nothing twice.
    std::shared_ptr<const CaseFile> parsed;
  };

  std::vector<File> files;
  int64_t case_count = 0;
  /// These four are of all the shards together.
  int64_t whole_case_count = 0;
  uint64_t names_hash = 0;
  /// Of the text of every file with a selected case.
  uint64_t hash = 0;
  /// Of the .npy files that the selected cases read, if there are any.
  std::optional<uint64_t> data_hash;
  /// One result for each file or entry that cannot be read, and each repeated name.
  std::vector<Result> invalid;
  /// The cases are a model's nodes, and are in no file.
  bool is_of_model = false;
};

/// Throws std::runtime_error if a path does not exist.
Plan make_plan(const std::vector<std::string>& paths, const Selection& selection);

/// A result that says only which case it is about.
Result result_for(const CaseOutline& outline, const std::string& file);

struct PlannedCase {
  CaseOutline outline() const;
  /// Throws CaseError.
  Case read() const;

  std::shared_ptr<const CaseEntry> entry;
  int64_t combination = 0;
  std::string file;
  std::optional<ViewForm> form;
};

/// Calls visit(thread number below `jobs`, case) for each case. Each chain goes to one
/// thread, in order. Throws std::runtime_error if a file has changed since the plan was made.
void for_each_case(const Plan& plan, int jobs,
                   const std::function<void(int, const PlannedCase&)>& visit);

}  // namespace opconform
