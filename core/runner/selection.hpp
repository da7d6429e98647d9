// Which cases a command takes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/cases/case_file.hpp"

namespace opconform {

/// `*` is any text, slashes included, and `?` is one byte. Nothing else is special.
bool matches_glob(std::string_view pattern, std::string_view text);

/// A case must match some entry of each list that is not empty, and no skipped tag.
struct Selection {
  bool takes(const CaseOutline& outline) const;

  std::vector<std::string> globs;
  /// Whole names. A case needs to match either these or the globs.
  std::vector<std::string> names;
  std::vector<std::string> ops;
  std::vector<std::string> tags;
  std::vector<std::string> skipped_tags;
};

}  // namespace opconform
