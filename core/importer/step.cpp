#include "core/importer/step.hpp"

#include <algorithm>

#include "core/cases/write_case.hpp"
#include "core/importer/errors.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform::importer {

ValuePtr known_value(TensorPtr tensor, bool is_constant) {
  TensorType type = tensor->type();
  return std::make_shared<GraphValue>(
      GraphValue{std::move(type), [held = std::move(tensor)] { return held; }, is_constant});
}

ValuePtr unknown_value(TensorType type, bool is_constant) {
  return std::make_shared<GraphValue>(GraphValue{std::move(type), {}, is_constant});
}

bool Step::is_constant() const {
  return std::all_of(inputs.begin(), inputs.end(),
                     [](const ValuePtr& value) { return !value || value->is_constant; });
}

Call known_call(const Step& step) {
  Operands inputs;
  for (const ValuePtr& value : step.inputs) inputs.push_back(value ? value->load() : nullptr);
  return check_call(*step.op, step.attributes, std::move(inputs), step.listed_outputs);
}

Operands compute(const Call& call) {
  Operands outputs;
  for (const std::optional<Expected>& output : expect_outputs(call).tensors) {
    outputs.push_back(output ? share(rounded(output->values())) : nullptr);
  }
  return outputs;
}

bool reads_only_shape(const Op& op) { return op.name == "Shape" || op.name == "Size"; }

NodeSpec node_of(const Step& step) {
  NodeSpec spec{.node = {.op = step.op->name, .definition = step.op}};
  for (const auto& [name, value] : step.attributes) {
    if (const auto* tensor = std::get_if<TensorPtr>(&value)) {
      spec.tensor_attributes.emplace(name, listed_tensor(*tensor, false));
    } else {
      spec.node.attributes.emplace(name, value);
    }
  }
  return spec;
}

void add_note(Case& spec, const std::string& sentence) {
  spec.note += (spec.note.empty() ? "" : " ") + sentence;
}

ValuePtr Scope::find(const std::string& name) const {
  if (name.empty()) return nullptr;
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (const auto found = unusable_.find(name); found != unusable_.end()) {
    throw NotImportable(found->second);
  }
  throw NotImportable("no input, initializer or earlier node gives the tensor \"" + name + "\"");
}

GraphValues Scope::find(const std::vector<std::string>& names) const {
  GraphValues values;
  for (const std::string& name : names) values.push_back(find(name));
  return values;
}

}  // namespace opconform::importer
