#include "core/ops/graph.hpp"

#include <algorithm>

namespace opconform {
namespace {

bool any_of_them(const std::vector<bool>& flags) {
  return std::count(flags.begin(), flags.end(), true) > 0;
}

bool is_differentiable(const Node& node, size_t input) {
  const Op* op = node.definition;
  return op == nullptr || (op->backward && op->input_at(input)->is_differentiable);
}

// For each node, the inputs whose gradient leads on to a wanted input of the graph.
std::vector<std::vector<bool>> wanted_by_node(const std::vector<Node>& nodes,
                                              const WireValues& values,
                                              const std::vector<bool>& wanted_inputs) {
  std::vector<std::vector<bool>> wanted;
  for (const Node& node : nodes) {
    std::vector<bool> flags(node.inputs.size());
    for (size_t i = 0; i < flags.size(); ++i) {
      const std::optional<Wire>& wire = node.inputs[i];
      if (!wire || !values.at(*wire)->is_floating() || !is_differentiable(node, i)) continue;
      flags[i] = wire->node ? any_of_them(wanted[*wire->node]) : wanted_inputs[wire->position];
    }
    wanted.push_back(std::move(flags));
  }
  return wanted;
}

Operands incoming_gradients(const Node& node, size_t index, const WireValues& values,
                            const WireValues& gradients) {
  Operands incoming(values.outputs[index].size());
  for (size_t i = 0; i < incoming.size(); ++i) {
    if (node.definition == nullptr || node.definition->output_at(i)->is_differentiable) {
      incoming[i] = gradients.at({index, i});
    }
  }
  return incoming;
}

}  // namespace

TensorPtr WireValues::at(const Wire& wire) const {
  if (wire.node && *wire.node >= outputs.size()) return nullptr;
  const Operands& tensors = wire.node ? outputs[*wire.node] : inputs;
  return wire.position < tensors.size() ? tensors[wire.position] : nullptr;
}

void WireValues::set(const Wire& wire, TensorPtr tensor) {
  if (wire.node && *wire.node >= outputs.size()) outputs.resize(*wire.node + 1);
  Operands& tensors = wire.node ? outputs[*wire.node] : inputs;
  if (wire.position >= tensors.size()) tensors.resize(wire.position + 1);
  tensors[wire.position] = std::move(tensor);
}

Operands WireValues::inputs_of(const Node& node) const {
  Operands operands;
  for (const std::optional<Wire>& wire : node.inputs)
    operands.push_back(wire ? at(*wire) : nullptr);
  return operands;
}

std::optional<Wire> WireValues::first_unlike(const WireValues& other) const {
  for (size_t node = 0; node < outputs.size(); ++node) {
    for (size_t i = 0; i < outputs[node].size(); ++i) {
      const TensorPtr theirs = other.at({node, i});
      if (outputs[node][i] && theirs && outputs[node][i]->shape() != theirs->shape())
        return Wire{node, i};
    }
  }
  return std::nullopt;
}

Tensor Stepper::add_gradients(const Tensor& a, const Tensor& b) { return rounded_sum(a, b); }

Tensor rounded_sum(const Tensor& a, const Tensor& b) { return rounded(elementwise_sum(a, b)); }

Tensor elementwise_sum(const Tensor& a, const Tensor& b) {
  Tensor total = a;
  for (int64_t i = 0; i < total.size(); ++i) total.set(i, a[i] + b[i]);
  return total;
}

WireValues run_forward(const std::vector<Node>& nodes, Operands inputs, Stepper& stepper) {
  WireValues values{std::move(inputs)};
  for (size_t i = 0; i < nodes.size(); ++i) {
    values.outputs.push_back(stepper.forward(i, values.inputs_of(nodes[i])));
  }
  return values;
}

BackwardWalk::BackwardWalk(const std::vector<Node>& nodes, const WireValues& values,
                           WireValues incoming, const std::vector<bool>& wanted_inputs)
    : nodes_(nodes),
      values_(values),
      gradients_(std::move(incoming)),
      wanted_(wanted_by_node(nodes, values, wanted_inputs)),
      node_(nodes.size()) {}

std::optional<size_t> BackwardWalk::next_node() {
  while (node_ > 0) {
    --node_;
    const Operands incoming = incoming_gradients(nodes_[node_], node_, values_, gradients_);
    const auto absent = std::count(incoming.begin(), incoming.end(), nullptr);
    if (any_of_them(wanted_[node_]) && absent < std::ssize(incoming)) return node_;
  }
  return std::nullopt;
}

BackwardStep BackwardWalk::step() const {
  const Node& node = nodes_[node_];
  return {values_.inputs_of(node), values_.outputs[node_],
          incoming_gradients(node, node_, values_, gradients_), wanted_[node_]};
}

void BackwardWalk::carry(const Operands& outgoing, const Add& add) {
  const Node& node = nodes_[node_];
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!wanted_[node_][i]) continue;
    const TensorPtr earlier = gradients_.at(*node.inputs[i]);
    gradients_.set(*node.inputs[i], earlier ? share(add(*earlier, *outgoing[i])) : outgoing[i]);
  }
}

Operands BackwardWalk::input_gradients() const {
  Operands gradients = gradients_.inputs;
  gradients.resize(values_.inputs.size());
  return gradients;
}

Operands run_backward(const std::vector<Node>& nodes, const WireValues& values,
                      WireValues gradients, const std::vector<bool>& wanted_inputs,
                      Stepper& stepper) {
  BackwardWalk walk(nodes, values, std::move(gradients), wanted_inputs);
  const auto add = [&](const Tensor& a, const Tensor& b) { return stepper.add_gradients(a, b); };
  while (const std::optional<size_t> node = walk.next_node())
    walk.carry(stepper.backward(*node, walk.step()), add);
  return walk.input_gradients();
}

}  // namespace opconform
