#include "core/model/part.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace opconform::model {
namespace {

bool is_made_by(const TracedTensor& tensor, std::span<const size_t> steps) {
  return !tensor.is_fixed() && tensor.producer &&
         std::ranges::binary_search(steps, *tensor.producer);
}

std::vector<size_t> needed_steps(const Trace& trace, std::span<const size_t> steps,
                                 const std::vector<TensorId>& outputs) {
  std::set<size_t> needed;
  for (const TensorId id : outputs) needed.insert(*trace.tensors[id].producer);
  for (size_t k = steps.size(); k-- > 0;) {
    if (!needed.contains(steps[k])) continue;
    for (const std::optional<TensorId>& id : trace.steps[steps[k]].inputs) {
      if (id && is_made_by(trace.tensors[*id], steps)) needed.insert(*trace.tensors[*id].producer);
    }
  }
  return {needed.begin(), needed.end()};
}

}  // namespace

Part part_for(const Trace& trace, std::span<const size_t> steps,
              std::span<const TensorId> outputs) {
  Part part;
  std::set<TensorId> listed;
  for (const TensorId id : outputs) {
    if (is_made_by(trace.tensors[id], steps) && listed.insert(id).second)
      part.outputs.push_back(id);
  }
  part.steps = needed_steps(trace, steps, part.outputs);
  for (const size_t step : part.steps) {
    for (const std::optional<TensorId>& id : trace.steps[step].inputs) {
      if (id && !is_made_by(trace.tensors[*id], part.steps) && listed.insert(*id).second)
        part.inputs.push_back(*id);
    }
  }
  return part;
}

Part whole_of(const Trace& trace) {
  std::vector<size_t> steps(trace.steps.size());
  std::iota(steps.begin(), steps.end(), 0);
  std::vector<TensorId> outputs;
  for (const ModelOutput& output : trace.outputs) {
    if (output.tensor) outputs.push_back(*output.tensor);
  }
  return part_for(trace, steps, outputs);
}

Part cut_from(const Trace& trace, const Part& part, std::span<const size_t> steps) {
  std::vector<TensorId> taken = part.outputs;
  for (const size_t step : part.steps) {
    if (std::ranges::binary_search(steps, step)) continue;
    for (const std::optional<TensorId>& id : trace.steps[step].inputs) {
      if (id) taken.push_back(*id);
    }
  }
  return part_for(trace, steps, taken);
}

WiredPart wire_up(const Trace& trace, const Part& part) {
  std::map<TensorId, Wire> wires;
  for (size_t i = 0; i < part.inputs.size(); ++i) wires[part.inputs[i]] = {std::nullopt, i};
  WiredPart wired;
  for (const size_t index : part.steps) {
    const TracedStep& step = trace.steps[index];
    Node node{step.op->name, step.op, step.attributes, {}, step.listed_outputs()};
    for (const std::optional<TensorId>& id : step.inputs)
      node.inputs.push_back(id ? std::optional(wires.at(*id)) : std::nullopt);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i]) wires.emplace(*step.outputs[i], Wire{wired.nodes.size(), i});
    }
    wired.nodes.push_back(std::move(node));
  }
  for (const TensorId id : part.outputs) wired.outputs.push_back(wires.at(id));
  return wired;
}

std::vector<std::string> node_names(const Trace& trace, const Part& part) {
  std::set<size_t> layers;
  for (const size_t step : part.steps) layers.insert(trace.steps[step].layer);
  std::vector<std::string> names;
  names.reserve(layers.size());
  for (const size_t layer : layers) names.push_back(trace.layers[layer].name);
  return names;
}

void unfix_results(Trace& trace) {
  for (TracedTensor& tensor : trace.tensors) {
    if (tensor.producer) tensor.load = {};
  }
}

}  // namespace opconform::model
