#include "core/importer/loops.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "core/importer/errors.hpp"

namespace opconform::importer {
namespace {

void require_fit(bool fits, std::string_view op) {
  if (!fits) throw NotImportable(fmt::format("the operands of {} do not fit its body", op));
}

// A loop that never turned has only the declaration to say what it would have given.
ValuePtr no_slices(const Declaration& slice, int64_t axis) {
  if (!slice.problem.empty()) throw NotImportable(slice.problem);
  Shape shape;
  for (const auto& dimension : slice.shape.value_or(std::vector<Declaration::Dimension>{}))
    shape.push_back(dimension.size.value_or(0));
  const int64_t rank = std::ssize(shape) + 1;
  shape.insert(shape.begin() + (is_axis(axis, rank) ? from_end(axis, rank) : 0), 0);
  if (const auto problem = shape_problem(shape)) throw NotImportable(*problem);
  return known_value(share(Tensor({slice.dtype, shape})), Origin::shapes);
}

ValuePtr stacked(GraphValues slices, int64_t axis, const Declaration& declared,
                 const StepBuilder& build) {
  if (slices.empty()) return no_slices(declared, axis);
  for (ValuePtr& slice : slices) slice = build.op("Unsqueeze", {slice, integer_constant({axis})});
  return build.op("Concat", std::move(slices), {{"axis", axis}});
}

ValuePtr slice_at(const ValuePtr& value, int64_t axis, int64_t index, const StepBuilder& build) {
  return build.op("Gather", {value, scalar_constant(static_cast<double>(index))}, {{"axis", axis}});
}

int64_t length_along(const ValuePtr& value, int64_t axis) {
  require_fit(value && is_axis(axis, std::ssize(value->type.shape)), "Scan");
  return value->type.shape[from_end(axis, std::ssize(value->type.shape))];
}

// Exporters declare the turn's number and the condition as scalars, or as lists of one.
ValuePtr loop_scalar(int64_t value, DType dtype, const Declaration& declared) {
  const Shape shape(declared.shape && declared.shape->size() == 1 ? 1 : 0, 1);
  return known_value(share({{dtype, shape}, Integers{value}}), Origin::shapes);
}

class Scan {
 public:
  Scan(const OnnxNode& node, const LoopBody& body) : node_(node), body_(body) {}

  GraphValues run(const GraphValues& inputs) const {
    const auto found = node_.attributes.find("num_scan_inputs");
    const auto* count =
        found == node_.attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
    require_fit(count != nullptr && *count > 0 && *count <= std::ssize(inputs), "Scan");
    const size_t states = inputs.size() - *count;
    require_fit(inputs.size() == body_.graph.inputs.size() && states <= body_.graph.outputs.size(),
                "Scan");
    GraphValues values(inputs.begin(), inputs.end() - *count);
    const GraphValues scanned(inputs.end() - *count, inputs.end());
    std::vector<GraphValues> slices(body_.graph.outputs.size() - states);
    const int64_t length = length_along(scanned[0], entry("scan_input_axes", 0));
    for (int64_t turn = 0; turn < length; ++turn) {
      for (size_t k = 0; k < scanned.size(); ++k)
        values.push_back(slice(scanned[k], k, turn, length));
      values = body_.run(values);
      for (size_t k = 0; k < slices.size(); ++k) slices[k].push_back(values[states + k]);
      values.resize(states);
    }
    for (size_t k = 0; k < slices.size(); ++k) {
      if (entry("scan_output_directions", k) != 0) std::ranges::reverse(slices[k]);
      values.push_back(stacked(slices[k], entry("scan_output_axes", k),
                               body_.graph.outputs[states + k], body_.build));
    }
    return values;
  }

  // Opset 8 has a batch in front of every operand.
  GraphValues run_batched(const GraphValues& inputs) const {
    if (inputs.size() < 2 || inputs[0]) throw NotImportable("Scan with sequence_lens is not read");
    std::vector<GraphValues> samples(body_.graph.outputs.size());
    for (int64_t sample = 0; sample < length_along(inputs[1], 0); ++sample) {
      GraphValues own;
      for (size_t i = 1; i < inputs.size(); ++i)
        own.push_back(slice_at(inputs[i], 0, sample, body_.build));
      own = run(own);
      for (size_t k = 0; k < samples.size(); ++k) samples[k].push_back(own[k]);
    }
    GraphValues outputs;
    for (size_t k = 0; k < samples.size(); ++k)
      outputs.push_back(stacked(samples[k], 0, body_.graph.outputs[k], body_.build));
    return outputs;
  }

 private:
  int64_t entry(std::string_view attribute, size_t k) const {
    const auto found = node_.attributes.find(attribute);
    if (found == node_.attributes.end()) return 0;
    const auto* list = std::get_if<Integers>(&found->second);
    require_fit(list != nullptr && k < list->size(), "Scan");
    return (*list)[k];
  }

  ValuePtr slice(const ValuePtr& value, size_t k, int64_t turn, int64_t length) const {
    const int64_t axis = entry("scan_input_axes", k);
    require_fit(length_along(value, axis) == length, "Scan");
    const bool goes_back = entry("scan_input_directions", k) != 0 || entry("directions", k) != 0;
    return slice_at(value, axis, goes_back ? length - 1 - turn : turn, body_.build);
  }

  const OnnxNode& node_;
  const LoopBody& body_;
};

}  // namespace

int64_t only_element(const ValuePtr& value, std::string_view what) {
  if (!value || element_count(value->type.shape) != 1 || is_floating(value->type.dtype))
    throw NotImportable(fmt::format("{} is not one integer or bool", what));
  if (!value->is_known()) throw FollowsLeftOut(fmt::format("{} is not known", what));
  return value->load()->integer(0);
}

GraphValues unroll_loop(GraphValues inputs, const LoopBody& body) {
  const OnnxGraph& graph = body.graph;
  inputs.resize(std::max<size_t>(inputs.size(), 2));
  const size_t carried = inputs.size() - 2;
  require_fit(graph.inputs.size() == inputs.size() && graph.outputs.size() > carried, "Loop");
  const int64_t most_turns = inputs[0] ? only_element(inputs[0], "the trip count of a Loop")
                                       : std::numeric_limits<int64_t>::max();
  const bool has_condition = inputs[1] != nullptr;
  if (!has_condition) inputs[1] = loop_scalar(1, DType::boolean, graph.inputs[1]);

  std::vector<GraphValues> slices(graph.outputs.size() - 1 - carried);
  for (int64_t turn = 0; turn < most_turns; ++turn) {
    if (has_condition && only_element(inputs[1], "the condition of a Loop") == 0) break;
    inputs[0] = loop_scalar(turn, DType::int64, graph.inputs[0]);
    const GraphValues outputs = body.run(inputs);
    std::copy_n(outputs.begin(), 1 + carried, inputs.begin() + 1);
    for (size_t k = 0; k < slices.size(); ++k) slices[k].push_back(outputs[1 + carried + k]);
  }
  GraphValues outputs(inputs.begin() + 2, inputs.end());
  for (size_t k = 0; k < slices.size(); ++k)
    outputs.push_back(stacked(slices[k], 0, graph.outputs[1 + carried + k], body.build));
  return outputs;
}

GraphValues unroll_scan(const OnnxNode& node, int64_t opset, const GraphValues& inputs,
                        const LoopBody& body) {
  const Scan scan(node, body);
  return opset < 9 ? scan.run_batched(inputs) : scan.run(inputs);
}

}  // namespace opconform::importer
