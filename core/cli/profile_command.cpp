#include <fmt/format.h>

#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"
#include "core/cli/schema.hpp"
#include "core/report/escape.hpp"
#include "core/report/text.hpp"
#include "core/runner/record_profile.hpp"

namespace opconform::cli {
namespace {

std::string bundled_profiles_text() {
  const std::filesystem::path folder = bundled_data("profiles");
  Table table{{"profile", "description"}};
  for (const std::string& name : profile_names_in(folder))
    table.push_back({name, load_profile(name, folder).description});
  return to_text(table);
}

std::string part_text(const ProfilePart& part) {
  std::string text = printable(part.name) + '\n';
  if (!part.description.empty()) text += printable_lines(part.description) + '\n';
  for (const RuleRecord& rule : part.rules) {
    text += '\n' + rule.scope + ":\n";
    for (const std::string& effect : rule.effects) text += "  " + effect + '\n';
    if (!rule.note.empty()) text += "  Note: " + printable(rule.note) + '\n';
  }
  return text + '\n';
}

std::string meanings_text(const char* heading, const std::map<std::string, std::string>& meanings) {
  if (meanings.empty()) return "";
  Table table;
  for (const auto& [name, meaning] : meanings) table.push_back({name, meaning});
  return fmt::format("{}:\n{}\n", heading, to_text(table, "  "));
}

std::string profile_text(const ProfileRecord& profile) {
  std::string text;
  for (const ProfilePart& part : profile.parts) text += part_text(part);
  return text + meanings_text("Leniencies that some op may use", profile.leniencies) +
         meanings_text("Conventions that some op need not keep", profile.open_conventions) +
         (profile.is_lenient ? "Lenient: it accepts results that fail without it.\n"
                             : "Not lenient: it accepts nothing that fails without it.\n");
}

}  // namespace

Outcome profile_command(const ProfileOptions& options) {
  if (options.schema || options.profiles.empty()) {
    fmt::print("{}", options.schema ? profile_schema() : bundled_profiles_text());
    return Outcome::clean;
  }
  std::vector<ProfileFile> files;
  Profile whole;
  for (const std::string& word : options.profiles)
    whole.append(files.emplace_back(load_profile(word, bundled_data("profiles"))).profile);
  const std::string description = files.size() == 1 ? files.front().description : "";
  fmt::print("{}",
             options.json ? to_json(whole, description) : profile_text(record_profile(files)));
  return Outcome::clean;
}

}  // namespace opconform::cli
