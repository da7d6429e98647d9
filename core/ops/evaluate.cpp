#include "core/ops/evaluate.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/ops/conventions.hpp"
#include "core/ops/int8_operands.hpp"
#include "core/ops/reading.hpp"

namespace opconform {
namespace {

void check_input_count(const Op& op, Operands& inputs) {
  while (inputs.size() > op.inputs.size() && inputs.back() == nullptr) inputs.pop_back();
  if (!inputs.empty() && op.input_at(inputs.size() - 1) == nullptr) {
    throw InvalidCall(
        fmt::format("{} takes at most {} inputs, not {}", op.name, op.inputs.size(), inputs.size()),
        "");
  }
  inputs.resize(std::max(inputs.size(), op.inputs.size()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr && !op.input_at(i)->is_optional) {
      throw InvalidCall(fmt::format("{} needs input {} ({})", op.name, i, op.input_at(i)->name),
                        "");
    }
  }
}

void check_dtype(const Call& call, size_t i) {
  const Op& op = *call.op;
  const Input& spec = *op.input_at(i);
  const DType dtype = call.input(i).dtype();
  if (!spec.types.has(dtype)) {
    throw InvalidCall(fmt::format("input {} ({}) of {} must be {}, not {}{}", i, spec.name, op.name,
                                  to_string(spec.types), is_small(dtype) ? "the small type " : "",
                                  name_of(dtype)),
                      spec.name);
  }
  const size_t leader = spec.same_dtype_as.value_or(&spec - op.inputs.data());
  if (call.has_input(leader) && call.input(leader).dtype() != dtype) {
    throw InvalidCall(
        fmt::format("inputs {} and {} of {} must have one dtype, but are {} and {}", leader, i,
                    op.name, name_of(call.input(leader).dtype()), name_of(dtype)),
        spec.name);
  }
}

void check_attribute(const Op& op, const std::string& name, const AttributeValue& value) {
  const AttributeSpec* spec = op.find_attribute(name);
  if (spec == nullptr || spec->kind != kind_of(value)) {
    throw InvalidCall(fmt::format("{} has no attribute \"{}\" of that kind", op.name, name), name);
  }
  if (spec->is_flag && std::get<int64_t>(value) != 0 && std::get<int64_t>(value) != 1) {
    throw InvalidCall(fmt::format("attribute {} of {} must be 0 or 1, not {}", name, op.name,
                                  std::get<int64_t>(value)),
                      name);
  }
  const DType* dtype = std::get_if<DType>(&value);
  if (dtype != nullptr && is_small(*dtype) && !spec->takes_small_types) {
    throw InvalidCall(
        fmt::format("attribute {} of {} cannot be {}", name, op.name, name_of(*dtype)), name);
  }
  const auto& choices = spec->choices;
  if (!choices.empty() &&
      std::count(choices.begin(), choices.end(), std::get<std::string>(value)) == 0) {
    throw InvalidCall(fmt::format("attribute {} of {} must be one of {}, not \"{}\"", name, op.name,
                                  fmt::join(choices, ", "), std::get<std::string>(value)),
                      name);
  }
}

void complete_attributes(Call& call) {
  const Op& op = *call.op;
  for (const AttributeSpec& spec : op.attributes) {
    if (call.has(spec.name)) continue;
    if (spec.is_required) {
      throw InvalidCall(fmt::format("{} needs the attribute {}", op.name, spec.name), "");
    }
    if (spec.default_value) call.attributes.emplace(spec.name, *spec.default_value);
  }
  // Last, since these may read the others.
  for (const AttributeSpec& spec : op.attributes) {
    if (spec.derive_default != nullptr && !call.has(spec.name)) {
      call.attributes.emplace(spec.name, spec.derive_default(call));
    }
  }
}

void check_constraints(const Call& call) {
  const Op& op = *call.op;
  for (size_t i = 0; i < op.constraints.size(); ++i) {
    const Constraint& constraint = op.constraints[i];
    if (const Violation violation = constraint.check(call)) {
      throw InvalidCall(
          fmt::format("{} constraint C{} ({}): {}", op.name, i + 1, constraint.rule, *violation),
          constraint.subject);
    }
  }
}

void infer_outputs(Call& call) {
  const Op& op = *call.op;
  call.output_types = op.infer(call);
  std::vector<bool>& wanted = call.wanted_outputs;
  while (!wanted.empty() && !wanted.back()) wanted.pop_back();
  if (wanted.size() > call.output_types.size()) {
    throw InvalidCall(fmt::format("{} gives {} outputs here, not {}", op.name,
                                  call.output_types.size(), wanted.size()),
                      "");
  }
  wanted.resize(std::max(call.output_types.size(), op.outputs.size()));
  const std::vector<TensorType> rooms = output_rooms(call);
  const int64_t limit = call.has_hollow_input() ? max_packed_elements : max_elements;
  for (size_t i = 0; i < call.output_types.size(); ++i) {
    TensorType& type = call.output_types[i];
    if (const auto problem = shape_problem(rooms[i].shape, limit)) {
      throw InvalidCall(fmt::format("output {} of {}: {}", i, op.name, *problem), "");
    }
    if (!op.converts_layout && !op.has_data_shapes())
      type.layout = inherited_layout(call.inputs, type.shape);
    if (!op.output_at(i)->is_optional) wanted[i] = true;
  }
  // All of an LSTM's outputs are optional.
  if (std::ranges::count(wanted, true) == 0) wanted[0] = true;
}

}  // namespace

Call check_call(const Op& op, Attributes attributes, Operands inputs,
                std::vector<bool> listed_outputs) {
  check_input_count(op, inputs);
  Call call{&op, std::move(attributes), std::move(inputs), std::move(listed_outputs)};
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.has_input(i)) check_dtype(call, i);
  }
  for (const auto& [name, value] : call.attributes) check_attribute(op, name, value);
  complete_attributes(call);
  check_constraints(call);
  infer_outputs(call);
  const FloatFormat storage = format_of(storage_dtype(call));
  call.arithmetic = {storage, storage == fp64_format ? fp64_format : fp32_format};
  call.revision = revision_of(call);
  return call;
}

Call unchecked_call(const Op& op, Attributes attributes, Operands inputs) {
  check_input_count(op, inputs);
  Call call{&op, std::move(attributes), std::move(inputs)};
  complete_attributes(call);
  return call;
}

std::vector<TensorType> output_rooms(const Call& call) {
  std::vector<TensorType> rooms = call.output_types;
  if (!call.op->has_data_shapes()) return rooms;
  std::vector<Shape> shapes = call.op->largest_shapes(call);
  for (size_t i = 0; i < rooms.size(); ++i) rooms[i].shape = std::move(shapes.at(i));
  return rooms;
}

uint32_t revision_of(const Call& call) {
  uint32_t needed = 1;
  for (const Revision& revision : call.op->revisions) {
    if (revision.applies(call)) needed = std::max(needed, revision.number);
  }
  return needed;
}

Layout inherited_layout(const Operands& inputs, const Shape& output) {
  const bool inherits = !inputs.empty() && inputs[0] && inputs[0]->shape().size() == output.size();
  return inherits ? inputs[0]->type().layout : Layout::nchw;
}

DType storage_dtype(const Call& call) {
  for (const TensorType& type : call.output_types) {
    if (is_wide_float(type.dtype)) return type.dtype;
  }
  for (const TensorPtr& tensor : call.inputs) {
    if (tensor && is_wide_float(tensor->dtype())) return tensor->dtype();
  }
  return DType::float32;
}

bool has_gradient(const Call& call, size_t input) {
  return call.op->backward && call.has_input(input) && is_wide_float(call.input(input).dtype()) &&
         call.op->input_at(input)->is_differentiable;
}

bool takes_gradient(const Call& call, size_t output) {
  return output < call.output_types.size() && is_wide_float(call.output_types[output].dtype) &&
         call.op->output_at(output)->is_differentiable;
}

Expectation expect_outputs(const Call& given) {
  const std::optional<Call> read = as_read(given, nullptr);
  const Call& call = read ? *read : given;
  Expectation outputs;
  for (const TensorType& type : call.output_types) outputs.tensors.emplace_back(type);
  call.op->forward(call, outputs);
  mark_wrapped_integers(call, outputs);
  allow_for_int8(call, outputs);
  allow_for_subnormal_factors(call, nullptr, outputs);
  waive_invalid_operations(call, nullptr, outputs);
  outputs.tensors.resize(call.wanted_outputs.size());
  for (size_t i = 0; i < outputs.tensors.size(); ++i) {
    if (!call.wants_output(i)) outputs.tensors[i].reset();
  }
  return outputs;
}

Expectation expect_gradients(const Call& given, Operands output_gradients) {
  const std::optional<Call> read = as_read(given, &output_gradients);
  const Call& call = read ? *read : given;
  output_gradients.resize(call.output_types.size());
  for (size_t i = 0; i < output_gradients.size(); ++i) {
    if (!output_gradients[i] && is_floating(call.output_types[i].dtype)) {
      output_gradients[i] = share(Tensor(call.output_types[i]));
    }
  }
  Expectation gradients;
  gradients.tensors.resize(call.inputs.size());
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (has_gradient(call, i)) gradients.tensors[i].emplace(call.input(i).type());
  }
  call.op->backward(call, output_gradients, gradients);
  allow_for_subnormal_factors(call, &output_gradients, gradients);
  waive_invalid_operations(call, &output_gradients, gradients);
  return gradients;
}

}  // namespace opconform
