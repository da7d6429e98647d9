#include "core/importer/drawn_input.hpp"

#include <algorithm>

#include "core/cases/values.hpp"
#include "core/importer/stand_in.hpp"
#include "core/ops/registry.hpp"

namespace opconform::importer {
namespace {

// Such an integer is a count or a flag, and 0 would switch off what it controls.
constexpr int64_t most_counts = 8;

bool only_moves_values(const std::string& op) {
  return op == "Cast" || op == "Flatten" || op == "Identity" || op == "Reshape" ||
         op == "Squeeze" || op == "Unsqueeze";
}

// With those operands whose types are known before the model runs.
Step outline_of(const OnnxNode& node, const OnnxGraph& graph) {
  Step step{find_op(node.op), node.attributes};
  for (const std::string& name : node.inputs) {
    const auto constant = graph.constants.find(name);
    step.inputs.push_back(constant != graph.constants.end() ? constant->second.value : nullptr);
  }
  return step;
}

Source domain_of_first_reader(const OnnxGraph& graph, const std::string& name,
                              const TensorType& type) {
  std::set<std::string> aliases{name};
  for (const OnnxNode& node : graph.nodes) {
    const auto read = std::ranges::find_if(
        node.inputs, [&](const std::string& input) { return aliases.contains(input); });
    if (read == node.inputs.end() || node.outputs.empty()) continue;
    const size_t position = read - node.inputs.begin();
    if (only_moves_values(node.op)) {
      if (position == 0) aliases.insert(node.outputs[0]);
    } else if (Step step = outline_of(node, graph); step.op != nullptr) {
      step.inputs[position] = unknown_value(type);
      Source source = domain_of(step, position);
      if (!std::holds_alternative<source::Automatic>(source)) return source;
    }
  }
  return {};
}

Source source_for(const OnnxGraph& graph, const std::string& name, const TensorType& type) {
  const bool is_whole = !is_floating(type.dtype);
  if (type.dtype == DType::boolean || name.find("mask") != std::string::npos)
    return source::Integers{1, 1};
  if (is_whole && name.find("position") != std::string::npos && !type.shape.empty()) {
    Integers start_and_steps(type.shape.size() + 1);
    start_and_steps.back() = 1;
    return source::Ramp{share({{DType::int64, {std::ssize(start_and_steps)}}, start_and_steps})};
  }
  Source source = domain_of_first_reader(graph, name, type);
  if (!std::holds_alternative<source::Automatic>(source)) return source;
  if (is_small(type.dtype)) return {};
  if (!is_whole) return source::Normal{};
  if (bits_of(type.dtype) == 8)
    return source::Integers{lowest_integer(type.dtype),
                            static_cast<int64_t>(highest_integer(type.dtype))};
  return source::Integers{element_count(type.shape) <= most_counts ? 1 : 0, 1};
}

}  // namespace

ValuePtr drawn_input(const OnnxModel& model, const std::string& name, const TensorType& type,
                     uint64_t seed) {
  const auto draw = [values = Values{source_for(model.graph, name, type)}, name, type, seed] {
    const RandomStream random(seed, "model input\n" + name);
    try {
      return share(rounded(make_tensor(values, type, random)));
    } catch (const CaseError&) {
      // The domain was that of the value after a Cast.
      return share(make_tensor({source::Integers{0, 1}}, type, random));
    }
  };
  return std::make_shared<GraphValue>(GraphValue{type, draw});
}

}  // namespace opconform::importer
