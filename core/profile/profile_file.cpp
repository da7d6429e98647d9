#include "core/profile/profile_file.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/cases/field.hpp"
#include "core/cases/names.hpp"
#include "core/profile/read_rule.hpp"

namespace opconform {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_profile_bytes = size_t{4} << 20;
// Every call walks the rules, and files that include each other twice would double them each time.
constexpr size_t most_rules = 10'000;
constexpr size_t most_files = 256;

// Absent: the word is a path.
std::optional<std::string> bundled_name(const std::string& word, const fs::path& from,
                                        const fs::path& bundled) {
  if (word.empty()) throw std::invalid_argument("a profile's name or path cannot be empty");
  if (word.find_first_of("/.") != std::string::npos) return std::nullopt;
  const std::vector<std::string> names = profile_names_in(bundled);
  for (const std::string& name : names) {
    if (equal_ignoring_case(word, name)) return name;
  }
  if (std::error_code error; fs::is_regular_file(from / word, error)) return std::nullopt;
  throw std::invalid_argument(unknown_word("profile", word, names) +
                              " (give any other by its path)");
}

void check_format(const Field& root) {
  if (root.value().object() == nullptr) root.fail_expecting(R"(an object with "rules")");
  if (root.find("cases")) root.fail("this is a file of cases, not a profile");
  if (const auto format = root.find("format"); format && format->integer() != 1) {
    format->fail(fmt::format("this version reads profiles of format 1, not {}", format->integer()));
  }
  root.allow_keys({"$schema", "format", "description", "include", "rules"});
  if (!root.find("include")) root.require("rules");
}

class ProfileReader {
 public:
  explicit ProfileReader(fs::path bundled) : bundled_(std::move(bundled)) {}

  ProfileFile read(const fs::path& path) && {
    std::string description = add_file(path);
    return {fs::absolute(path).lexically_normal(), std::move(description), std::move(profile_)};
  }

 private:
  // Returns its description.
  std::string add_file(const fs::path& path) {
    const std::shared_ptr<const Document> document = read_document(path, max_profile_bytes);
    const Field root(document->root, document);
    check_format(root);
    open_.push_back(fs::canonical(path));
    if (const auto includes = root.find("include")) {
      for (const Field& item : includes->one_or_list()) add_included(item, path.parent_path());
    }
    open_.pop_back();
    if (const auto rules = root.find("rules")) add_rules(*rules);
    const auto description = root.find("description");
    return description ? description->string() : "";
  }

  void add_included(const Field& item, const fs::path& from) {
    const auto name =
        item.parsed([&](const std::string& word) { return bundled_name(word, from, bundled_); });
    const fs::path path = name ? bundled_ / (*name + ".json") : from / item.string();
    std::error_code error;
    if (!fs::is_regular_file(path, error))
      item.fail("there is no file " + json::quote(path.string()));
    if (std::ranges::count(open_, fs::canonical(path)) > 0)
      item.fail(fmt::format("{} includes itself through this", path.string()));
    if (++files_ > most_files) item.fail(fmt::format("over {} files are included", most_files));
    add_file(path);
  }

  void add_rules(const Field& rules) {
    for (const Field& rule : rules.one_or_list()) {
      if (profile_.rules.size() == most_rules)
        rule.fail(fmt::format("a profile may have {} rules at most", most_rules));
      profile_.rules.push_back(read_rule(rule));
    }
  }

  fs::path bundled_;
  Profile profile_;
  std::vector<fs::path> open_;
  size_t files_ = 0;
};

ProfileFile read_profile_file(const fs::path& path, const fs::path& bundled) {
  try {
    return ProfileReader(bundled).read(path);
  } catch (const CaseError& error) {
    // Its own text sends the user to `check`, which is for cases.
    throw CaseError(error.mistakes.front());
  }
}

}  // namespace

ProfileFile load_profile(const std::string& file_or_name, const fs::path& bundled) {
  const std::optional<std::string> name = bundled_name(file_or_name, ".", bundled);
  if (!name) return read_profile_file(file_or_name, bundled);
  ProfileFile file = read_profile_file(bundled / (*name + ".json"), bundled);
  file.name = *name;
  return file;
}

Profile read_profile(const fs::path& path, const fs::path& bundled) {
  return read_profile_file(path, bundled.empty() ? fs::absolute(path).parent_path() : bundled)
      .profile;
}

std::vector<std::string> profile_names_in(const fs::path& bundled) {
  std::vector<std::string> names;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(bundled, missing)) {
    if (entry.path().extension() == ".json") names.push_back(entry.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace opconform
