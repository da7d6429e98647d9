#include "core/results/profile_record.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {

bool has_profile_file(const ProfileRecord& profile) {
  return std::ranges::any_of(profile.parts, [](const ProfilePart& part) {
    return part.name != declared_part_name && part.name != no_leniency_part_name;
  });
}

std::string name_of(const ProfileRecord& profile) {
  std::string name;
  for (const ProfilePart& part : profile.parts) name += (name.empty() ? "" : " + ") + part.name;
  return name.empty() ? "none" : name;
}

std::vector<std::string> sentences_of(const ProfileRecord& profile) {
  std::vector<std::string> sentences;
  for (const ProfilePart& part : profile.parts) {
    for (const RuleRecord& rule : part.rules) {
      for (const std::string& effect : rule.effects)
        sentences.push_back(rule.scope + ": " + effect);
    }
  }
  return sentences;
}

std::string file_text_of(const ProfileRecord& profile) {
  std::vector<std::string> lines;
  for (const ProfilePart& part : profile.parts) {
    for (const RuleRecord& rule : part.rules) lines.push_back("\n  " + rule.rule.text);
  }
  return fmt::format("{{\"format\": 1, \"rules\": [{}\n]}}\n", fmt::join(lines, ","));
}

}  // namespace opconform
