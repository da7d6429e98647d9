#include "core/cases/plain_names.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

namespace opconform {
namespace {

// Well inside the 255 bytes of a file name, whatever is added.
constexpr size_t max_name_length = 180;

}  // namespace

std::string plain_name(std::string_view text) {
  // Long names tend to differ at the end.
  std::string name(text.substr(text.size() - std::min(text.size(), max_name_length)));
  for (char& c : name) {
    const bool is_plain =
        std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || c == '.' || c == '/';
    if (!is_plain) c = '_';
  }
  return name.empty() ? "_" : name;
}

std::string file_stem(std::string_view text) {
  std::string stem = plain_name(text);
  std::replace(stem.begin(), stem.end(), '/', '.');
  if (stem.front() == '.' || stem.front() == '-') stem.front() = '_';
  return stem;
}

std::string UniqueNames::claim(const std::string& name) {
  for (int number = 1;; ++number) {
    std::string candidate = number == 1 ? name : fmt::format("{}-{}", name, number);
    std::string key = candidate;
    for (char& c : key) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (taken_.insert(std::move(key)).second) return candidate;
  }
}

}  // namespace opconform
