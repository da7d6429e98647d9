#include "core/probe/rules.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform::probe {
namespace {

// Joins those that differ in `field` alone.
template <typename Field, typename Join>
std::vector<ProfileRule> joined_by(std::vector<ProfileRule> rules, Field ProfileRule::*field,
                                   const Join& join) {
  std::vector<ProfileRule> joined;
  std::vector<Field> fields;
  for (ProfileRule& rule : rules) {
    Field own = std::exchange(rule.*field, {});
    const size_t same = std::ranges::find(joined, rule) - joined.begin();
    if (same < joined.size()) {
      join(fields[same], own);
      continue;
    }
    joined.push_back(std::move(rule));
    fields.push_back(std::move(own));
  }
  for (size_t i = 0; i < joined.size(); ++i) joined[i].*field = std::move(fields[i]);
  return joined;
}

// An empty list stands for all.
constexpr auto join_lists = [](auto& list, const auto& more) {
  if (more.empty()) list.clear();
  if (!list.empty()) list.insert(list.end(), more.begin(), more.end());
};

}  // namespace

ProfileRule rule_for(const Subject& subject, ProfileRule rule) {
  rule.dtypes = {subject.dtype};
  rule.ops = {subject.op->name};
  rule.direction = subject.op->backward ? std::optional(subject.direction) : std::nullopt;
  return rule;
}

std::vector<ProfileRule> merged(std::vector<ProfileRule> rules) {
  rules = joined_by(std::move(rules), &ProfileRule::direction, [](auto& one, const auto& other) {
    if (one != other) one.reset();
  });
  rules = joined_by(std::move(rules), &ProfileRule::dtypes, join_lists);
  return joined_by(std::move(rules), &ProfileRule::ops, join_lists);
}

std::string calls_of(const ProfileRule& rule) {
  return (rule.ops.empty() ? "All ops" : fmt::format("{}", fmt::join(rule.ops, ", "))) +
         precisions_and_direction(rule);
}

std::string precisions_and_direction(const ProfileRule& rule) {
  std::vector<std::string_view> precisions;
  for (const Precision precision : all_precisions) {
    if (std::ranges::count(rule.dtypes, dtype_of(precision)) > 0)
      precisions.push_back(name_of(precision));
  }
  std::string text;
  if (!precisions.empty()) text += fmt::format(" in {}", fmt::join(precisions, ", "));
  if (rule.direction) text += rule.direction == Direction::forward ? ", forward" : ", backward";
  return text;
}

}  // namespace opconform::probe
