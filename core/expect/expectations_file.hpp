// The file of known findings that a team keeps for a plugin.
#pragma once

#include <string>
#include <vector>

#include "core/results/run_record.hpp"

namespace opconform {

struct ExpectationsFile {
  /// The label that each entry has. Empty: they are about every plugin.
  std::string plugin;
  std::string note;
  std::vector<KnownFinding> entries;
};

/// Throws std::runtime_error, with the line and column of what is wrong.
ExpectationsFile read_expectations(const std::string& path);

/// With one entry to a line, so that a change to the file reads well in a review.
std::string to_json_text(const ExpectationsFile& file);

}  // namespace opconform
