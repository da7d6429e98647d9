#include "core/results/glob.hpp"

namespace opconform {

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

}  // namespace opconform
