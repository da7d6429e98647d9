#include "core/ops/op.hpp"

#include <algorithm>
#include <array>

namespace opconform {
namespace {

// Several variadic operands repeat as a group.
template <typename Operand>
const Operand* declared_at(const std::vector<Operand>& operands, size_t i) {
  if (i < operands.size()) return &operands[i];
  const size_t group = std::ranges::count_if(operands, &Operand::is_variadic);
  if (group == 0) return nullptr;
  const size_t first = operands.size() - group;
  return &operands[first + (i - first) % group];
}

}  // namespace

std::string_view name_of(AttributeKind kind) {
  constexpr std::array names{"int", "float", "string", "ints", "floats", "dtype", "tensor"};
  return names.at(static_cast<size_t>(kind));
}

AttributeSpec attribute(std::string name, AttributeValue default_value) {
  const AttributeKind kind = kind_of(default_value);
  return {.name = std::move(name), .kind = kind, .default_value = std::move(default_value)};
}

AttributeSpec flag_attribute(std::string name, bool default_value) {
  AttributeSpec spec = attribute(std::move(name), int64_t{default_value ? 1 : 0});
  spec.is_flag = true;
  return spec;
}

AttributeSpec with_small_types(AttributeSpec dtype) {
  dtype.takes_small_types = true;
  return dtype;
}

AttributeSpec choice_attribute(std::string name, std::vector<std::string> choices) {
  AttributeSpec spec = attribute(std::move(name), choices.front());
  spec.choices = std::move(choices);
  return spec;
}

AttributeSpec required_attribute(std::string name, AttributeKind kind) {
  return {.name = std::move(name), .kind = kind, .is_required = true};
}

AttributeSpec optional_attribute(std::string name, AttributeKind kind) {
  return {.name = std::move(name), .kind = kind};
}

AttributeSpec derived_attribute(std::string name, AttributeKind kind, std::string default_text,
                                AttributeValue (*derive)(const Call&)) {
  return {.name = std::move(name),
          .kind = kind,
          .derive_default = derive,
          .default_text = std::move(default_text)};
}

uint32_t Op::newest_revision() const {
  uint32_t newest = 1;
  for (const Revision& revision : revisions) newest = std::max(newest, revision.number);
  return newest;
}

bool Op::is_product() const { return std::ranges::any_of(inputs, &Input::is_factor); }

const Input* Op::input_at(size_t i) const { return declared_at(inputs, i); }
const Output* Op::output_at(size_t i) const { return declared_at(outputs, i); }

const AttributeSpec* Op::find_attribute(std::string_view attribute_name) const {
  for (const AttributeSpec& spec : attributes) {
    if (spec.name == attribute_name) return &spec;
  }
  return nullptr;
}

}  // namespace opconform
