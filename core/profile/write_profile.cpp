#include <algorithm>
#include <functional>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/json.hpp"
#include "core/profile/profile_file.hpp"
#include "core/profile/words.hpp"

namespace opconform {
namespace {

namespace words = profile_words;

// The members of a JSON object, as text.
class MemberList {
 public:
  void add(std::string_view key, const std::string& value) {
    members_.push_back(json::quote(key) + ": " + value);
  }
  void add_word(std::string_view key, std::string_view word) { add(key, json::quote(word)); }
  void add_flag(std::string_view key, std::optional<bool> flag) {
    if (flag) add(key, *flag ? "true" : "false");
  }
  void add_object(std::string_view key, const MemberList& inner) {
    if (!inner.members_.empty()) add(key, inner.fitted());
  }

  std::string on_one_line() const { return fmt::format("{{{}}}", fmt::join(members_, ", ")); }
  std::string on_lines(size_t indent) const {
    const std::string start = "\n" + std::string(indent + 2, ' ');
    return fmt::format("{{{}{}\n{:{}}}}", start, fmt::join(members_, "," + start), "", indent);
  }

 private:
  std::string fitted() const { return on_one_line().size() <= 76 ? on_one_line() : on_lines(6); }

  std::vector<std::string> members_;
};

template <typename Items, typename Name>
std::string list_json(const Items& items, const Name& name) {
  std::vector<std::string> quoted;
  quoted.reserve(items.size());
  for (const auto& item : items) quoted.push_back(json::quote(name(item)));
  return fmt::format("[{}]", fmt::join(quoted, ", "));
}

std::string format_json(const FloatFormat& format) {
  if (!words::format_name(format).empty()) return json::quote(words::format_name(format));
  if (words::range_name(format).empty())
    throw std::invalid_argument("a profile's float format needs the range of a named one");
  return fmt::format(R"({{"digits": {}, "range": "{}"}})", format.digits,
                     words::range_name(format));
}

MemberList rounded_format(const FloatFormat& format, Rounding rounding) {
  MemberList members;
  members.add("format", format_json(format));
  members.add_word("rounding", words::word_for(rounding, words::roundings));
  return members;
}

std::string operands_json(const OperandFormat& operands) {
  if (operands == OperandFormat{fp64_format}) return json::quote("exact");
  return rounded_format(operands.format, operands.rounding).on_one_line();
}

std::string accumulator_json(const Accumulator& accumulator) {
  MemberList members = rounded_format(accumulator.format, accumulator.rounding);
  if (accumulator.block != 1) members.add("block", std::to_string(accumulator.block));
  if (accumulator.promote_every != 0)
    members.add("promote_every", std::to_string(accumulator.promote_every));
  return members.on_one_line();
}

template <typename Key, typename Words>
MemberList switches_json(const std::map<Key, bool>& switches, const Words& names) {
  MemberList members;
  for (const auto& [key, is_on] : switches) members.add_flag(words::word_for(key, names), is_on);
  return members;
}

// As a list if all are on.
template <typename Key, typename Words>
void add_switches(MemberList& members, std::string_view key, const std::map<Key, bool>& switches,
                  const Words& names) {
  if (switches.empty() || std::ranges::any_of(switches, [](auto one) { return !one.second; })) {
    members.add_object(key, switches_json(switches, names));
  } else {
    const auto name = [&](auto one) { return words::word_for(one.first, names); };
    members.add(key, list_json(switches, name));
  }
}

MemberList budgets_json(const std::map<Function, Budget>& budgets) {
  MemberList members;
  for (const auto& [function, budget] : budgets) {
    MemberList parts;
    if (budget.ulp != 0 || budget.abs == 0) parts.add("ulp", fmt::to_string(budget.ulp));
    if (budget.abs != 0) parts.add("abs", fmt::to_string(budget.abs));
    members.add(name_of(function), parts.on_one_line());
  }
  return members;
}

std::string rule_json(const ProfileRule& rule) {
  MemberList members;
  if (!rule.dtypes.empty()) members.add("precision", list_json(rule.dtypes, words::precision_name));
  if (!rule.ops.empty()) members.add("ops", list_json(rule.ops, std::identity()));
  if (rule.direction)
    members.add_word("direction", words::word_for(*rule.direction, words::directions));
  if (!rule.note.empty()) members.add_word("note", rule.note);
  if (rule.compute) members.add("compute", format_json(*rule.compute));
  if (rule.operands) members.add("operands", operands_json(*rule.operands));
  if (rule.accumulator) members.add("accumulator", accumulator_json(*rule.accumulator));
  members.add_flag("flushes_subnormals", rule.flushes_subnormals);
  members.add_flag("saturates", rule.saturates);
  members.add_flag("finite_only", rule.is_finite_only);
  add_switches(members, "stores", rule.stored, words::stored);
  std::map<size_t, bool> int8;
  if (rule.int8_activations) int8[0] = *rule.int8_activations;
  if (rule.int8_weights) int8[1] = *rule.int8_weights;
  add_switches(members, "int8", int8, words::int8_factors);
  if (rule.convolution)
    members.add_word("convolution", words::word_for(*rule.convolution, words::convolutions));
  members.add_object("functions", budgets_json(rule.functions));
  members.add_object("leniencies", switches_json(rule.leniencies, words::leniencies));
  members.add_object("conventions", switches_json(rule.conventions, words::conventions));
  members.add_object("properties", switches_json(rule.properties, words::properties));
  return members.on_lines(4);
}

}  // namespace

std::string to_json(const Profile& profile, const std::string& description) {
  std::vector<std::string> rules;
  rules.reserve(profile.rules.size());
  for (const ProfileRule& rule : profile.rules) rules.push_back(rule_json(rule));
  MemberList file;
  file.add("format", "1");
  if (!description.empty()) file.add_word("description", description);
  file.add("rules",
           rules.empty() ? "[]" : fmt::format("[\n    {}\n  ]", fmt::join(rules, ",\n    ")));
  return file.on_lines(0) + "\n";
}

}  // namespace opconform
