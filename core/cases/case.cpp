#include "core/cases/case.hpp"

#include <algorithm>

namespace opconform {
namespace {

bool has_spread(const Values& values) {
  if (!values.patches.empty()) return false;
  if (const auto* uniform = std::get_if<source::Uniform>(&values.source)) {
    return uniform->low < uniform->high;
  }
  if (const auto* normal = std::get_if<source::Normal>(&values.source))
    return normal->deviation > 0;
  return values.is_automatic();
}

bool follows_precision(const Case& spec) {
  for (const auto& input : spec.inputs) {
    if (input && !input->dtype) return true;
  }
  for (const NodeSpec& node : spec.nodes) {
    for (const auto& [name, tensor] : node.tensor_attributes) {
      if (!tensor.dtype) return true;
    }
    // No definition gives the type of a vendor's output.
    for (const OutputSpec& output : spec.outputs) {
      if (node.node.definition == nullptr && &spec.nodes[*output.wire.node] == &node &&
          !output.tensor.dtype) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

bool Values::is_drawn() const {
  return patches.empty() && (is_automatic() || std::holds_alternative<source::Uniform>(source) ||
                             std::holds_alternative<source::Normal>(source) ||
                             std::holds_alternative<source::Integers>(source) ||
                             std::holds_alternative<source::Choice>(source));
}

bool Case::has_views() const {
  return view_form ||
         std::ranges::any_of(inputs, [](const auto& input) { return input && input->view; }) ||
         std::ranges::any_of(outputs,
                             [](const auto& output) { return output.tensor.view.has_value(); });
}

const OutputSpec* Case::find_output(const Wire& wire) const {
  const auto found = std::find_if(outputs.begin(), outputs.end(),
                                  [&](const OutputSpec& output) { return output.wire == wire; });
  return found == outputs.end() ? nullptr : &*found;
}

bool Case::has_vendor_op() const {
  return std::any_of(nodes.begin(), nodes.end(),
                     [](const NodeSpec& spec) { return spec.node.definition == nullptr; });
}

bool Case::has_gradients() const {
  return std::any_of(inputs.begin(), inputs.end(),
                     [](const auto& input) { return input && input->gradient; });
}

std::vector<Precision> Case::run_precisions() const {
  return follows_precision(*this) ? precisions : std::vector{Precision::fp32};
}

std::vector<Precision> Case::run_precisions(const std::vector<Precision>& selected) const {
  if (!follows_precision(*this)) return run_precisions();
  std::vector<Precision> both = precisions;
  std::erase_if(both, [&](Precision own) { return std::ranges::count(selected, own) == 0; });
  return both;
}

SumBound Case::sum_bound() const {
  // Terms that are one element in memory round alike.
  if (view_form == ViewForm::broadcast) return SumBound::worst;
  if (sums) return *sums;
  for (const auto& input : inputs) {
    if (input && input->view && has_shared_elements(*input->view, input->shape.value()))
      return SumBound::worst;
    const bool floating = input && (!input->dtype || is_floating(*input->dtype));
    if (floating && !has_spread(input->values)) return SumBound::worst;
  }
  for (const OutputSpec& output : outputs) {
    if (output.tensor.gradient && !has_spread(*output.tensor.gradient)) return SumBound::worst;
  }
  return SumBound::random;
}

Case single_op_case(std::string name, NodeSpec node,
                    std::vector<std::optional<TensorSpec>> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    node.node.inputs.push_back(inputs[i] ? std::optional(Wire{std::nullopt, i}) : std::nullopt);
  }
  return {.name = std::move(name), .nodes = {std::move(node)}, .inputs = std::move(inputs)};
}

TensorSpec& add_graph_output(Case& graph, const Wire& wire) {
  NodeSpec& node = graph.nodes[*wire.node];
  const size_t count = std::max(node.output_names.size(), wire.position + 1);
  node.output_names.resize(count);
  node.node.listed_outputs.resize(count);
  node.node.listed_outputs[wire.position] = true;
  std::string& name = node.output_names[wire.position];
  if (name.empty())
    name = "output " + std::to_string(wire.position) + " of node " + std::to_string(*wire.node);
  return graph.outputs.emplace_back(OutputSpec{wire, {.name = name}}).tensor;
}

void add_output(Case& single_op, size_t position, TensorSpec tensor) {
  std::vector<bool>& listed = single_op.nodes.front().node.listed_outputs;
  listed.resize(std::max(listed.size(), position + 1));
  listed[position] = true;
  single_op.outputs.push_back({{0, position}, std::move(tensor)});
}

}  // namespace opconform
