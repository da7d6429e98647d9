#include "core/cases/vary.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/cases/names.hpp"

namespace opconform {
namespace {

std::string label_of(const json::Value& value) {
  const json::Value* name = value.find("name");
  const json::Value& shown = name != nullptr ? *name : value;
  return shown.string() != nullptr ? *shown.string() : json::dump(shown);
}

// The name labels the case. It is no part of the attributes or the tensor that the object holds.
json::Value without_name(const json::Value& value) {
  if (value.find("name") == nullptr) return value;
  json::Object members = *value.object();
  std::erase_if(members, [](const json::Member& member) { return member.key == "name"; });
  return {std::make_shared<const json::Object>(std::move(members)), value.offset};
}

bool is_left_as_written(std::string_view key) {
  return key == "vary" || key == "note" || key == "source" || key == "$schema";
}

}  // namespace

Variations::Variations(const Field& entry) {
  const std::optional<Field> vary = entry.find("vary");
  if (!vary) return;
  for (const auto& [name, list] : vary->members()) {
    if (name.empty() || name.find('.') != std::string::npos) {
      list.fail("a variable needs a name without a dot");
    }
    Variable& variable = variables_.emplace_back(Variable{name});
    for (const Field& item : list.items()) {
      variable.values.push_back(item.value());
      variable.labels.push_back(label_of(item.value()));
    }
    if (variable.values.empty()) list.fail("a variable with no values would give no case");
    count_ *= std::ssize(variable.values);
    if (count_ > max_combinations) {
      vary->fail(fmt::format("the combinations are over the limit of {}", max_combinations));
    }
  }
  int64_t period = count_;
  for (Variable& variable : variables_) variable.period = period /= std::ssize(variable.values);
}

std::string Variations::suffix(int64_t combination) const {
  std::string text;
  for (const Variable& variable : variables_) {
    text += "/" + variable.name + "=" + variable.labels[variable.choice(combination)];
  }
  return text;
}

json::Value Variations::substitute(const Field& field, int64_t combination) const {
  if (variables_.empty()) return field.value();
  return replace(field, combination).value_or(field.value());
}

// Nothing if the value holds no reference, so that long lists of data are shared and not copied.
std::optional<json::Value> Variations::replace(const Field& field, int64_t combination) const {
  const json::Value& value = field.value();
  if (value.string() != nullptr && value.string()->starts_with('$')) {
    return look_up(field, combination);
  }
  std::shared_ptr<json::Array> items;
  for (size_t i = 0; value.array() != nullptr && i < value.array()->size(); ++i) {
    auto replaced = replace(field.child((*value.array())[i]), combination);
    if (replaced && !items) items = std::make_shared<json::Array>(*value.array());
    if (replaced) (*items)[i] = std::move(*replaced);
  }
  if (items) return json::Value{std::shared_ptr<const json::Array>(items), value.offset};

  std::shared_ptr<json::Object> members;
  for (size_t i = 0; value.object() != nullptr && i < value.object()->size(); ++i) {
    const json::Member& member = (*value.object())[i];
    if (is_left_as_written(member.key)) continue;
    auto replaced = replace(field.child(member.value), combination);
    if (replaced && !members) members = std::make_shared<json::Object>(*value.object());
    if (replaced) (*members)[i].value = std::move(*replaced);
  }
  if (members) return json::Value{std::shared_ptr<const json::Object>(members), value.offset};
  return std::nullopt;
}

json::Value Variations::look_up(const Field& reference, int64_t combination) const {
  std::string_view rest = std::string_view(reference.string()).substr(1);
  const auto next_part = [&] {
    const std::string_view part = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    return part;
  };
  const std::string_view name = next_part();
  const auto variable = std::find_if(variables_.begin(), variables_.end(),
                                     [&](const Variable& each) { return each.name == name; });
  if (variable == variables_.end()) {
    std::vector<std::string> known;
    for (const Variable& each : variables_) known.push_back(each.name);
    reference.fail(unknown_word("variable", name, known));
  }
  const size_t choice = variable->choice(combination);
  const json::Value* value = &variable->values[choice];
  if (rest.empty()) return without_name(*value);
  while (!rest.empty()) {
    const std::string_view key = next_part();
    value = value->find(key);
    if (value == nullptr) {
      reference.fail(fmt::format("the value {} of {} has no field {}", variable->labels[choice],
                                 name, json::quote(key)));
    }
  }
  return *value;
}

}  // namespace opconform
