#include "core/model/layer_cases.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/plain_names.hpp"
#include "core/cases/write_case.hpp"

namespace opconform::model {
namespace {

bool is_narrowable(const Trace& trace, const TracedStep& step, size_t i) {
  const Input& declared = *step.op->input_at(i);
  return step.inputs[i] && trace.tensors[*step.inputs[i]].type.dtype == DType::float32 &&
         !declared.is_geometry && !declared.default_dtype();
}

bool is_float32_tensor(const AttributeValue& value) {
  const auto* tensor = std::get_if<TensorPtr>(&value);
  return tensor != nullptr && (*tensor)->dtype() == DType::float32;
}

// The case's instance then has nothing to change, and makes no copy.
TensorPtr narrowed(const Tensor& tensor, Precision precision) {
  return share(rounded({{dtype_of(precision), tensor.shape()}, tensor.reals()}));
}

// A tensor that rewriting brought in is named after its operand.
std::string name_for(const TracedTensor& tensor, const std::string& operand) {
  return tensor.name.empty() ? operand : plain_name(tensor.name);
}

std::string first_operand_name(const Trace& trace, const Part& part, TensorId id) {
  for (const size_t index : part.steps) {
    const TracedStep& step = trace.steps[index];
    const auto found = std::ranges::find(step.inputs, id);
    if (found != step.inputs.end()) return step.op->input_at(found - step.inputs.begin())->name;
  }
  return "input";
}

}  // namespace

NodeSpec node_of(const Op& op, const Attributes& attributes) {
  NodeSpec spec{.node = {.op = op.name, .definition = &op}};
  for (const auto& [name, value] : attributes) {
    if (const auto* tensor = std::get_if<TensorPtr>(&value)) {
      spec.tensor_attributes.emplace(name, listed_tensor(*tensor, false));
    } else {
      spec.node.attributes.emplace(name, value);
    }
  }
  return spec;
}

bool can_narrow(const Trace& trace, const TracedStep& step) {
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (is_narrowable(trace, step, i)) return true;
  }
  return std::ranges::any_of(step.attributes,
                             [](const auto& entry) { return is_float32_tensor(entry.second); });
}

TensorSpec listed_input(const TracedTensor& tensor, TensorPtr values) {
  TensorSpec spec = listed_tensor(std::move(values), false);
  spec.constant = tensor.origin == Origin::weights;
  return spec;
}

Case step_case(const Trace& trace, const TracedStep& step, const LiveTensors& live,
               Precision precision) {
  const bool narrows = precision != Precision::fp32;
  Operands values(step.inputs.size());
  std::vector<std::optional<TensorSpec>> inputs(step.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!step.inputs[i]) continue;
    const bool follows = narrows && is_narrowable(trace, step, i);
    values[i] = live.at(*step.inputs[i]);
    inputs[i] = listed_input(trace.tensors[*step.inputs[i]],
                             follows ? narrowed(*values[i], precision) : values[i]);
    if (follows) inputs[i]->dtype.reset();
  }
  NodeSpec node = node_of(*step.op, step.attributes);
  for (auto& [name, tensor] : node.tensor_attributes) {
    if (narrows && tensor.dtype == DType::float32) tensor.dtype.reset();
  }
  Case spec = single_op_case("", std::move(node), std::move(inputs));
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    if (step.outputs[i]) add_output(spec, i, {});
  }
  spec.precisions = {precision};
  spec.sums = sum_bound_for(values);
  return spec;
}

Case graph_case(const Trace& trace, const Part& part,
                const std::function<TensorSpec(TensorId)>& input_spec) {
  Case spec{.is_graph = true};
  UniqueNames names;
  for (const TensorId id : part.inputs) {
    spec.inputs.emplace_back(input_spec(id))->name =
        names.claim(name_for(trace.tensors[id], first_operand_name(trace, part, id)));
  }
  const WiredPart wired = wire_up(trace, part);
  for (size_t k = 0; k < part.steps.size(); ++k) {
    const TracedStep& step = trace.steps[part.steps[k]];
    NodeSpec& node = spec.nodes.emplace_back(node_of(*step.op, step.attributes));
    node.node.inputs = wired.nodes[k].inputs;
    node.node.listed_outputs = wired.nodes[k].listed_outputs;
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const std::optional<TensorId>& id = step.outputs[i];
      node.output_names.push_back(
          id ? names.claim(name_for(trace.tensors[*id], step.op->output_at(i)->name)) : "");
    }
  }
  for (const Wire& wire : wired.outputs) add_graph_output(spec, wire);
  return spec;
}

std::string signature_of(const Trace& trace, const TracedStep& step) {
  std::string text = step.op->name;
  for (const auto& [name, value] : step.attributes) {
    if (step.op->find_attribute(name)->default_value == value) continue;
    text += fmt::format(" {}={}", name, attribute_text(value));
  }
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    text += "\n";
    if (!step.inputs[i]) continue;
    const TracedTensor& tensor = trace.tensors[*step.inputs[i]];
    if (step.op->input_at(i)->is_geometry && tensor.is_fixed()) {
      text += attribute_text(tensor.load());
    } else {
      text += to_string(tensor.type) + (tensor.origin == Origin::weights ? " constant" : "");
    }
  }
  return fmt::format("{}\n{}", text, fmt::join(step.listed_outputs(), ""));
}

}  // namespace opconform::model
