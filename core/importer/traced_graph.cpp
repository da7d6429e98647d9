#include "core/importer/traced_graph.hpp"

#include <fmt/core.h>

#include "core/cases/plain_names.hpp"
#include "core/cases/read_case.hpp"
#include "core/cases/write_case.hpp"
#include "core/importer/errors.hpp"
#include "core/ops/registry.hpp"

namespace opconform::importer {
namespace {

TensorSpec input_spec(const GraphValue& value) {
  TensorSpec spec = listed_tensor(value.load(), false);
  spec.constant = value.is_constant;
  return spec;
}

class TensorNames {
 public:
  explicit TensorNames(const Scope& scope) {
    for (const auto& [name, value] : scope.values()) given_.emplace(value, plain_name(name));
  }

  // A tensor that rewriting brought in is named after its operand.
  std::string claim(const ValuePtr& value, const std::string& operand) {
    const auto found = given_.find(value);
    return names_.claim(found == given_.end() ? operand : found->second);
  }

 private:
  std::map<ValuePtr, std::string> given_;
  UniqueNames names_;
};

}  // namespace

GraphValues TracedGraph::apply(const Step& step) {
  GraphValues outputs;
  for (const TensorPtr& tensor : compute(known_call(step))) {
    outputs.push_back(tensor ? known_value(tensor, false) : nullptr);
    if (tensor) producers_.emplace(outputs.back(), steps_.size());
  }
  steps_.push_back({step, outputs});
  return outputs;
}

void TracedGraph::expect(const std::string& name, ValuePtr value, TensorPtr expected) {
  if (expected->type() != value->type) {
    throw NotImportable(fmt::format("the output \"{}\" is given as {}, but the graph gives {}",
                                    name, to_string(expected->type()), to_string(value->type)));
  }
  // A case's outputs come from nodes, and each is listed once.
  if (!producers_.contains(value) || expected_.contains(value)) {
    value = apply({find_op("Identity"), {}, {value}, {true}}).at(0);
  }
  expected_.emplace(std::move(value), std::move(expected));
}

Case TracedGraph::to_case(const Scope& scope) const {
  const std::vector<const AppliedStep*> steps = needed_steps();
  if (steps.size() > max_nodes) {
    throw NotImportable(fmt::format("{} nodes are over the limit of {}", steps.size(), max_nodes));
  }
  return steps.size() == 1 ? single_op(*steps.front()) : graph(steps, scope);
}

std::vector<const TracedGraph::AppliedStep*> TracedGraph::needed_steps() const {
  std::vector<bool> needed(steps_.size());
  for (const auto& [value, tensor] : expected_) needed[producers_.at(value)] = true;
  std::vector<const AppliedStep*> steps;
  for (size_t i = steps_.size(); i-- > 0;) {
    if (!needed[i]) continue;
    steps.push_back(&steps_[i]);
    for (const ValuePtr& input : steps_[i].step.inputs) {
      if (producers_.contains(input)) needed[producers_.at(input)] = true;
    }
  }
  return {steps.rbegin(), steps.rend()};
}

TensorSpec TracedGraph::output_spec(const ValuePtr& value) const {
  const auto found = expected_.find(value);
  if (found == expected_.end()) return {};
  // An output without a dtype has what the op gives, at any precision.
  return listed_tensor(found->second, value->type.dtype == DType::float32);
}

Case TracedGraph::single_op(const AppliedStep& applied) const {
  std::vector<std::optional<TensorSpec>> inputs;
  for (const ValuePtr& value : applied.step.inputs) {
    inputs.push_back(value ? std::optional(input_spec(*value)) : std::nullopt);
  }
  Case spec = single_op_case("", node_of(applied.step), std::move(inputs));
  for (size_t i = 0; i < applied.outputs.size(); ++i) {
    if (applied.outputs[i]) add_output(spec, i, output_spec(applied.outputs[i]));
  }
  return spec;
}

Case TracedGraph::graph(const std::vector<const AppliedStep*>& steps, const Scope& scope) const {
  Case spec{.is_graph = true};
  TensorNames names(scope);
  std::map<ValuePtr, Wire> wires;
  for (const AppliedStep* applied : steps) {
    const Step& step = applied->step;
    NodeSpec node = node_of(step);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const ValuePtr& value = step.inputs[i];
      if (value && wires.emplace(value, Wire{std::nullopt, spec.inputs.size()}).second) {
        spec.inputs.emplace_back(input_spec(*value));
        spec.inputs.back()->name = names.claim(value, step.op->input_at(i)->name);
      }
      node.node.inputs.push_back(value ? std::optional(wires.at(value)) : std::nullopt);
    }
    for (size_t i = 0; i < applied->outputs.size(); ++i) {
      const ValuePtr& value = applied->outputs[i];
      node.node.listed_outputs.push_back(value != nullptr);
      node.output_names.push_back(value ? names.claim(value, step.op->output_at(i)->name) : "");
      if (value) wires.emplace(value, Wire{spec.nodes.size(), i});
      if (!expected_.contains(value)) continue;
      spec.outputs.push_back({wires.at(value), output_spec(value)});
      spec.outputs.back().tensor.name = node.output_names.back();
    }
    spec.nodes.push_back(std::move(node));
  }
  return spec;
}

}  // namespace opconform::importer
