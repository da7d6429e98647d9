// The patterns that select cases by name.
#pragma once

#include <string_view>

namespace opconform {

/// `*` is any text, slashes included, and `?` is one byte. Nothing else is special.
bool matches_glob(std::string_view pattern, std::string_view text);

inline bool has_wildcard(std::string_view pattern) {
  return pattern.find_first_of("*?") != std::string_view::npos;
}

}  // namespace opconform
