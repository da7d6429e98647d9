#include "core/runner/selection.hpp"

#include <algorithm>

namespace opconform {
namespace {

bool overlap(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

}  // namespace

// Not fnmatch, to which the brackets in a name such as "S=[2,3]" would be special.
bool matches_glob(std::string_view pattern, std::string_view text) {
  size_t after_star = std::string_view::npos;
  size_t star_end = 0;
  size_t p = 0;
  for (size_t t = 0; t < text.size();) {
    if (p < pattern.size() && pattern[p] == '*') {
      after_star = ++p;
      star_end = t;
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == text[t])) {
      ++p;
      ++t;
    } else if (after_star != std::string_view::npos) {
      p = after_star;
      t = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

bool Selection::takes(const CaseOutline& outline) const {
  const auto matches = [&](const std::string& glob) { return matches_glob(glob, outline.name); };
  const bool by_name = (globs.empty() && names.empty()) || std::ranges::any_of(globs, matches) ||
                       std::ranges::count(names, outline.name) > 0;
  return by_name && (ops.empty() || overlap(ops, outline.ops)) &&
         (tags.empty() || overlap(tags, outline.tags)) && !overlap(skipped_tags, outline.tags);
}

}  // namespace opconform
