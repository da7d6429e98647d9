#include "core/cases/read_node.hpp"

#include <algorithm>

#include "core/cases/names.hpp"
#include "core/cases/read_tensor.hpp"

namespace opconform {
namespace {

// A vendor's op has no definition, so the way that a value is written decides.
AttributeKind written_kind(const Field& field) {
  const auto is_real = [](const json::Value& item) {
    return std::holds_alternative<json::Real>(item.content) || item.string() != nullptr;
  };
  const json::Value& value = field.value();
  if (value.object() != nullptr) return AttributeKind::tensor;
  if (value.string() != nullptr) return AttributeKind::text;
  if (const json::Array* items = value.array()) {
    return std::any_of(items->begin(), items->end(), is_real) ? AttributeKind::reals
                                                              : AttributeKind::integers;
  }
  return is_real(value) ? AttributeKind::real : AttributeKind::integer;
}

float read_float(const Field& field) { return static_cast<float>(fp32_format.round(field.real())); }

// The ABI has no list of strings, so one is sent as a text with commas.
std::string joined_text(const Field& list) {
  std::string text;
  for (const Field& item : list.items()) text += "," + item.string();
  return text.erase(0, 1);
}

std::string read_text(const Field& field, const AttributeSpec& spec) {
  if (spec.choices.empty() && field.value().array() != nullptr) return joined_text(field);
  if (spec.choices.empty()) return field.string();
  for (const std::string& choice : spec.choices) {
    if (equal_ignoring_case(choice, field.string())) return choice;
  }
  field.fail(unknown_word("value", field.string(), spec.choices));
}

AttributeValue read_attribute(const Field& field, const AttributeSpec& spec) {
  switch (spec.kind) {
    case AttributeKind::integer:
      return field.value().boolean() != nullptr ? int64_t{field.boolean()} : field.integer();
    case AttributeKind::real:
      return read_float(field);
    case AttributeKind::text:
      return read_text(field, spec);
    case AttributeKind::integers:
      return field.integers();
    case AttributeKind::dtype:
      if (field.value().string() == nullptr) field.fail_expecting("a dtype, such as \"int32\"");
      return field.parsed(parse_dtype);
    default:
      break;
  }
  std::vector<float> reals;
  for (const Field& item : field.items()) reals.push_back(read_float(item));
  return reals;
}

void add_attribute(const std::string& name, const Field& field, bool may_be_wrong, NodeSpec& spec) {
  const Op* op = spec.node.definition;
  if (op != nullptr && op->find_attribute(name) == nullptr) return;  // Reported with the keys.
  AttributeSpec attribute =
      op != nullptr ? *op->find_attribute(name) : optional_attribute(name, written_kind(field));
  if (may_be_wrong) attribute.choices.clear();
  spec.attribute_places.emplace(name, field.place());
  if (attribute.kind == AttributeKind::tensor) {
    spec.tensor_attributes.emplace(name, read_tensor(field, TensorRole::attribute));
  } else {
    spec.node.attributes.emplace(name, read_attribute(field, attribute));
  }
}

void read_attributes(const Field& attributes, bool may_be_wrong, NodeSpec& spec) {
  const auto members = attributes.members();
  Mistakes mistakes;
  if (const Op* op = spec.node.definition) {
    std::vector<std::string> known;
    for (const AttributeSpec& attribute : op->attributes) known.push_back(attribute.name);
    mistakes.attempt([&] { attributes.allow_keys(known, op->name + " attribute"); });
  }
  for (const auto& member : members)
    mistakes.attempt([&] { add_attribute(member.first, member.second, may_be_wrong, spec); });
  mistakes.raise();
}

}  // namespace

NodeSpec read_node(const Field& field, bool may_be_wrong) {
  const Field op = field.require("op");
  NodeSpec spec{.node = {.op = op.string()}, .place = op.place()};
  if (!is_vendor_op(op.string())) {
    spec.node.definition = &op.parsed(parse_op);
    spec.node.op = spec.node.definition->name;
  }
  if (const auto attributes = field.find("attrs")) read_attributes(*attributes, may_be_wrong, spec);
  return spec;
}

}  // namespace opconform
