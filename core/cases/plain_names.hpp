// Making the names found in models and cases, which may hold any bytes, fit for files.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace opconform {

/// Of bounded length, and with only letters, digits and "_-./". Never empty.
std::string plain_name(std::string_view text);

/// A plain name that is one visible entry of a folder.
std::string file_stem(std::string_view text);

/// Gives each name once. Letter case does not tell names apart, as on some file systems.
class UniqueNames {
 public:
  /// The name itself, or else with "-2", "-3"... added.
  std::string claim(const std::string& name);

 private:
  std::set<std::string> taken_;
};

}  // namespace opconform
