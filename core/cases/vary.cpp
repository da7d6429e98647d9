#include "core/cases/vary.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/cases/formula.hpp"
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

bool is_reference(const json::Value& value) {
  return value.string() != nullptr && value.string()->starts_with('$');
}

// These keep a file whose references multiply, or whose cover is huge, from stalling the reader.
constexpr int64_t max_references = 100'000;
constexpr size_t max_covered_variables = 16;
constexpr double max_covered_tuples = 20'000;

}  // namespace

struct Variations::Expansion {
  Choices chosen;
  size_t depth = 0;
  int64_t references = 0;
};

Variations::Variations(const Field& entry, json::Value definitions)
    : definitions_(std::move(definitions)) {
  const std::optional<Field> vary = entry.find("vary");
  const std::optional<Field> cover = entry.find("cover");
  if (cover && !vary) cover->fail("there is no vary to cover");
  if (!vary) return;
  for (const auto& [name, list] : vary->members()) add_variable(name, list);
  if (cover) choose_cover(*cover);
  for (size_t i = 0; cover_.empty() && i < variables_.size(); ++i) {
    count_ *= std::ssize(variables_[i].values);
    if (count_ > max_combinations) {
      vary->fail(fmt::format("the combinations are over the limit of {}", max_combinations));
    }
  }
}

void Variations::add_variable(const std::string& name, const Field& list) {
  if (name.empty() || name.find('.') != std::string::npos) {
    list.fail("a variable needs a name without a dot");
  }
  if (definitions_.find(name) != nullptr) list.fail("the file already defines this name");
  const json::Value items = is_reference(list.value()) ? look_up(list, {}) : list.value();
  Variable variable{name};
  for (const Field& item : list.child(items).items()) {
    // An item that names a definition is labelled with that name.
    const bool is_named = is_reference(item.value());
    const json::Value* defined = is_named ? definitions_.find(item.string().substr(1)) : nullptr;
    variable.values.push_back(defined != nullptr ? *defined : item.value());
    variable.labels.push_back(label_of(item.value()).substr(is_named ? 1 : 0));
  }
  if (variable.values.empty()) list.fail("a variable with no values would give no case");
  variables_.push_back(std::move(variable));
}

void Variations::choose_cover(const Field& cover) {
  if (cover.integer() < 1) cover.fail("cover is how many variables meet in every way: 1 or more");
  const auto strength = static_cast<size_t>(cover.integer());
  if (strength >= variables_.size()) return;
  std::vector<size_t> sizes;
  sizes.reserve(variables_.size());
  for (const Variable& variable : variables_) sizes.push_back(variable.values.size());
  if (sizes.size() > max_covered_variables || tuple_count(sizes, strength) > max_covered_tuples) {
    cover.fail(fmt::format("this is over the limit of {} variables and {} tuples to cover",
                           max_covered_variables, max_covered_tuples));
  }
  cover_ = covering_array(sizes, strength);
  count_ = std::ssize(cover_);
}

Choices Variations::choices(int64_t combination) const {
  if (!cover_.empty()) return cover_.at(combination);
  Choices chosen(variables_.size());
  for (size_t i = chosen.size(); i-- > 0; combination /= std::ssize(variables_[i].values)) {
    chosen[i] = combination % variables_[i].values.size();
  }
  return chosen;
}

std::string Variations::suffix(int64_t combination) const {
  const Choices chosen = choices(combination);
  std::string text;
  for (size_t i = 0; i < chosen.size(); ++i) {
    text += "/" + variables_[i].name + "=" + variables_[i].labels[chosen[i]];
  }
  return text;
}

json::Value Variations::substitute(const Field& field, int64_t combination) const {
  if (variables_.empty() && definitions_.is_null()) return field.value();
  Expansion expansion{choices(combination)};
  return replace(field, expansion).value_or(field.value());
}

// Nothing if the value holds no reference, so that long lists of data are shared and not copied.
std::optional<json::Value> Variations::replace(const Field& field, Expansion& expansion) const {
  const json::Value& value = field.value();
  if (is_formula(value)) {
    return evaluate_formula(field, [&](const std::string& name) {
      const json::Value reference{std::make_shared<const std::string>(name), value.offset};
      return replace(field.child(reference), expansion).value();
    });
  }
  if (is_reference(value)) {
    if (++expansion.depth > json::max_depth) field.fail("this reference leads back to itself");
    if (++expansion.references > max_references) {
      field.fail(fmt::format("the references are over the limit of {}", max_references));
    }
    const json::Value target = look_up(field, expansion.chosen);
    json::Value replaced = replace(field.child(target), expansion).value_or(target);
    --expansion.depth;
    return replaced;
  }
  std::shared_ptr<json::Array> items;
  for (size_t i = 0; value.array() != nullptr && i < value.array()->size(); ++i) {
    auto replaced = replace(field.child((*value.array())[i]), expansion);
    if (replaced && !items) items = std::make_shared<json::Array>(*value.array());
    if (replaced) (*items)[i] = std::move(*replaced);
  }
  if (items) return json::Value{std::shared_ptr<const json::Array>(items), value.offset};

  std::shared_ptr<json::Object> members;
  for (size_t i = 0; value.object() != nullptr && i < value.object()->size(); ++i) {
    const json::Member& member = (*value.object())[i];
    if (is_left_as_written(member.key)) continue;
    auto replaced = replace(field.child(member.value), expansion);
    if (replaced && !members) members = std::make_shared<json::Object>(*value.object());
    if (replaced) (*members)[i].value = std::move(*replaced);
  }
  if (members) return json::Value{std::shared_ptr<const json::Object>(members), value.offset};
  return std::nullopt;
}

// A name may have an operator in it, as "$low-bit" has, and then it is no formula.
bool Variations::is_formula(const json::Value& value) const {
  if (value.string() == nullptr || !looks_like_formula(*value.string())) return false;
  const std::string_view text = *value.string();
  const size_t dot = text.find('.');
  const std::string_view name = text.substr(1, dot - 1);
  const auto has_path = [&](const json::Value& start) {
    const json::Value* found = &start;
    for (size_t at = dot; found != nullptr && at != std::string_view::npos;
         at = text.find('.', at + 1))
      found = found->find(text.substr(at + 1, text.find('.', at + 1) - at - 1));
    return found != nullptr;
  };
  if (!is_reference(value)) return true;
  if (const json::Value* defined = definitions_.find(name)) return !has_path(*defined);
  const auto variable = std::ranges::find(variables_, name, &Variable::name);
  return variable == variables_.end() || std::ranges::none_of(variable->values, has_path);
}

json::Value Variations::look_up(const Field& reference, const Choices& chosen) const {
  std::string_view rest = std::string_view(reference.string()).substr(1);
  const auto next_part = [&] {
    const std::string_view part = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    return part;
  };
  const std::string_view name = next_part();
  const json::Value* value = definitions_.find(name);
  const size_t i = std::ranges::find(variables_, name, &Variable::name) - variables_.begin();
  if (i < chosen.size()) {
    value = &variables_[i].values[chosen[i]];
    if (rest.empty()) return without_name(*value);
  } else if (value == nullptr) {
    std::vector<std::string> known;
    for (size_t k = 0; k < chosen.size(); ++k) known.push_back(variables_[k].name);
    if (const json::Object* defined = definitions_.object()) {
      for (const json::Member& member : *defined) known.push_back(member.key);
    }
    reference.fail(unknown_word("variable", name, known));
  }
  while (!rest.empty()) {
    const std::string_view key = next_part();
    value = value->find(key);
    if (value != nullptr) continue;
    const std::string label = i < chosen.size() ? variables_[i].labels[chosen[i]] + " " : "";
    reference.fail(fmt::format("the value {}of {} has no field {}", label, name, json::quote(key)));
  }
  return *value;
}

}  // namespace opconform
