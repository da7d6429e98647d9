#include "core/importer/step.hpp"

#include "core/cases/names.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform::importer {

ValuePtr known_value(TensorPtr tensor, Origin origin) {
  TensorType type = tensor->type();
  return std::make_shared<GraphValue>(
      GraphValue{std::move(type), [held = std::move(tensor)] { return held; }, origin});
}

ValuePtr unknown_value(TensorType type) {
  return std::make_shared<GraphValue>(GraphValue{std::move(type)});
}

ValuePtr integer_constant(const Integers& values) {
  return known_value(share({{DType::int64, {std::ssize(values)}}, values}));
}

ValuePtr scalar_constant(double value, DType dtype) {
  Tensor scalar({dtype, {}});
  if (scalar.is_floating()) {
    scalar.set(0, value);
  } else {
    scalar.set_integer(0, static_cast<int64_t>(value));
  }
  return known_value(share(rounded(std::move(scalar))));
}

GraphValues StepBuilder::op_with_outputs(std::string_view name, size_t count, GraphValues inputs,
                                         Attributes attributes) const {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  return apply(
      {&parse_op(name), std::move(attributes), std::move(inputs), std::vector<bool>(count, true)});
}

ValuePtr StepBuilder::reshaped(const ValuePtr& value, const Shape& to) const {
  if (value->type.shape == to) return value;
  Attributes attributes;
  if (element_count(to) == 0) attributes.emplace("allowzero", int64_t{1});
  return op("Reshape", {value, integer_constant(to)}, attributes);
}

ValuePtr StepBuilder::cast(const ValuePtr& value, DType to) const {
  return value->type.dtype == to ? value : op("Cast", {value}, {{"to", to}});
}

Call known_call(const Step& step) {
  Operands inputs;
  for (const ValuePtr& value : step.inputs) inputs.push_back(value ? value->load() : nullptr);
  return check_call(*step.op, step.attributes, std::move(inputs), step.listed_outputs);
}

bool reads_only_shape(const Op& op) { return op.name == "Shape" || op.name == "Size"; }

}  // namespace opconform::importer
