#include "core/cases/field.hpp"

#include <algorithm>
#include <limits>

#include "core/cases/names.hpp"

namespace opconform {
namespace {

std::string describe(const json::Value& value) {
  constexpr size_t longest_shown = 60;
  if (value.array() != nullptr) return "a list";
  if (value.object() != nullptr) return "an object";
  const std::string text = json::dump(value);
  if (text.size() > longest_shown) return "a long string";
  return value.string() != nullptr ? "the string " + text : text;
}

std::optional<double> special_number(std::string_view word) {
  if (equal_ignoring_case(word, "nan")) return std::numeric_limits<double>::quiet_NaN();
  const double sign = word.starts_with('-') ? -1 : 1;
  if (word.starts_with('-') || word.starts_with('+')) word.remove_prefix(1);
  if (equal_ignoring_case(word, "inf") || equal_ignoring_case(word, "infinity")) {
    return sign * std::numeric_limits<double>::infinity();
  }
  return std::nullopt;
}

}  // namespace

void Field::fail_expecting(const std::string& what) const {
  fail("expected " + what + ", but found " + describe(*value_));
}

bool Field::boolean() const {
  if (value_->boolean() == nullptr) fail_expecting("true or false");
  return *value_->boolean();
}

const std::string& Field::string() const {
  if (value_->string() == nullptr) fail_expecting("a string");
  return *value_->string();
}

int64_t Field::integer() const {
  const auto* quotient = std::get_if<json::Real>(&value_->content);
  if (quotient != nullptr && quotient->as_integer) return *quotient->as_integer;
  const std::optional<int64_t> number = value_->integer();
  if (!number) fail_expecting(value_->real() ? "a whole number that fits int64" : "a whole number");
  return *number;
}

double Field::real() const {
  const auto number = value_->string() != nullptr ? special_number(string()) : value_->real();
  if (!number) fail_expecting("a number");
  return *number;
}

std::vector<int64_t> Field::integers() const {
  std::vector<int64_t> numbers;
  for (const Field& item : items()) numbers.push_back(item.integer());
  return numbers;
}

std::vector<Field> Field::items() const {
  if (value_->array() == nullptr) fail_expecting("a list");
  std::vector<Field> fields;
  for (const json::Value& item : *value_->array()) fields.push_back(child(item));
  return fields;
}

std::vector<Field> Field::one_or_list() const {
  return value_->array() != nullptr ? items() : std::vector{*this};
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  if (value_->object() == nullptr) fail_expecting("an object");
  std::vector<std::pair<std::string, Field>> fields;
  for (const json::Member& member : *value_->object()) {
    fields.emplace_back(member.key, child(member.value));
  }
  return fields;
}

void Field::allow_keys(const std::vector<std::string>& keys, const std::string& kind) const {
  if (value_->object() == nullptr) fail_expecting("an object");
  Mistakes mistakes;
  for (const json::Member& member : *value_->object()) {
    if (std::find(keys.begin(), keys.end(), member.key) != keys.end()) continue;
    mistakes.attempt([&] {
      Place{*document_, member.offset}.fail(unknown_word(kind, member.key, keys));
    });
  }
  mistakes.raise();
}

std::optional<Field> Field::find(std::string_view key) const {
  const json::Value* found = value_->find(key);
  return found != nullptr ? std::optional(child(*found)) : std::nullopt;
}

Field Field::require(std::string_view key) const {
  const std::optional<Field> found = find(key);
  if (!found) fail("the key " + json::quote(key) + " is missing");
  return *found;
}

}  // namespace opconform
