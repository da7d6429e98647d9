#include "core/runner/record_profile.hpp"

#include <fmt/format.h>

#include "core/cases/json.hpp"
#include "core/profile/net_effect.hpp"
#include "core/profile/plain_words.hpp"
#include "core/tensor/hash.hpp"

namespace opconform {
namespace {

// A note may be reworded without changing how anything is judged.
std::string text_without_note(ProfileRule rule) {
  rule.note.clear();
  const json::Value file = json::parse(to_json(Profile{{std::move(rule)}}));
  return json::dump(file.find("rules")->array()->front());
}

}  // namespace

ProfileRecord record_profile(const std::vector<ProfileFile>& parts) {
  ProfileRecord record;
  Profile whole;
  uint64_t hash = 0;
  for (const ProfileFile& file : parts) {
    whole.append(file.profile);
    ProfilePart& part = record.parts.emplace_back(ProfilePart{file.name, file.description});
    for (const ProfileRule& rule : file.profile.rules) {
      part.rules.push_back(
          {{text_without_note(rule)}, scope_in_words(rule), effects_in_words(rule), rule.note});
      hash = hash_bytes(part.rules.back().rule.text, hash);
    }
  }
  record.hash = fmt::format("{:016x}", hash);
  const NetEffect effect = net_effect_of(whole);
  record.is_lenient = effect.is_lenient;
  for (const LeniencyRow& row : all_leniencies) {
    if (effect.leniencies.has(row.leniency)) record.leniencies.emplace(row.name, row.summary);
  }
  for (const Convention convention : effect.open_conventions)
    record.open_conventions.emplace(row_of(convention).name, row_of(convention).summary);
  return record;
}

}  // namespace opconform
