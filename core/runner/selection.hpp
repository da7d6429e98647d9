// Which cases a command takes.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/cases/case_file.hpp"
#include "core/results/glob.hpp"

namespace opconform {

/// A case must match some entry of each list that is not empty, and no skipped tag.
struct Selection {
  bool takes(const CaseOutline& outline) const;

  std::vector<std::string> globs;
  /// Whole names. A case needs to match either these or the globs.
  std::vector<std::string> names;
  std::vector<std::string> ops;
  std::vector<std::string> tags;
  std::vector<std::string> skipped_tags;
  /// The plan applies these two, to whole chains of the cases that are taken.
  int shard_index = 0;
  int shard_count = 1;
  /// Each case is taken once in each of these, and not as it is written.
  std::vector<ViewForm> forms;
  /// The cases that a list gives one of `tags`.
  std::set<std::string> listed;
};

}  // namespace opconform
