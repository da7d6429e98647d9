#include "core/runner/selection.hpp"

#include <algorithm>

namespace opconform {
namespace {

bool overlap(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

}  // namespace

bool Selection::takes(const CaseOutline& outline) const {
  const auto matches = [&](const std::string& glob) { return matches_glob(glob, outline.name); };
  const bool by_name = (globs.empty() && names.empty()) || std::ranges::any_of(globs, matches) ||
                       std::ranges::count(names, outline.name) > 0;
  return by_name && (ops.empty() || overlap(ops, outline.ops)) &&
         (tags.empty() || overlap(tags, outline.tags) || listed.contains(outline.name)) &&
         !overlap(skipped_tags, outline.tags);
}

}  // namespace opconform
