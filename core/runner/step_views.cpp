#include "core/runner/step_views.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {
namespace {

bool can_lie_in(const wire::Input& input, const View& view) {
  const size_t width = bits_of(input.type.dtype) / 8;
  const std::vector<int64_t> firsts = first_sharers(view, input.type.shape);
  for (size_t i = 0; i < firsts.size(); ++i) {
    if (std::memcmp(&input.bytes[i * width], &input.bytes[firsts[i] * width], width) != 0)
      return false;
  }
  return true;
}

std::optional<View> input_view_in(ViewForm form, const wire::Input& input, size_t position) {
  if (form != ViewForm::broadcast) return view_in(form, input.type, position, false);
  // Only data that repeats along the axis can be broadcast.
  for (const size_t way : {position, position + 1}) {
    std::optional<View> view = view_in(form, input.type, way, false);
    if (view && can_lie_in(input, *view)) return view;
  }
  return std::nullopt;
}

// Null for one that a node has computed.
const TensorSpec* stated_input(const Instance& instance, size_t node, size_t i) {
  const auto& wires = instance.nodes()[node].inputs;
  const bool is_stated = i < wires.size() && wires[i] && !wires[i]->node;
  return is_stated ? &*instance.spec().inputs[wires[i]->position] : nullptr;
}

void add_input_views(wire::Request& request, const Instance& instance, size_t node) {
  const std::optional<ViewForm> form = instance.spec().view_form;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    std::optional<wire::Input>& input = request.inputs[i];
    if (!input) continue;
    const TensorSpec* stated = stated_input(instance, node, i);
    // Blocks are packed weights, which only look like bytes.
    const bool is_packed =
        stated != nullptr && std::holds_alternative<source::Blocks>(stated->values.source);
    if (stated != nullptr) input->view = stated->view;
    if (form && !input->view && !input->shows_values && !is_packed)
      input->view = input_view_in(*form, *input, i);
  }
}

void add_output_views(wire::Request& request, const Case& spec, size_t node,
                      bool plugin_takes_them) {
  const std::optional<ViewForm> form = spec.view_form;
  // A plugin that takes only input views is tested on those, if the call has any.
  const bool takes_form =
      form && !request.finds_shapes &&
      (plugin_takes_them || form == ViewForm::strided_output || !request.has_input_views());
  request.output_views.resize(request.outputs.size());
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    if (!request.outputs[i]) continue;
    std::optional<View>& view = request.output_views[i];
    const OutputSpec* stated = request.is_backward ? nullptr : spec.find_output({node, i});
    if (stated != nullptr) view = stated->tensor.view;
    if (takes_form && !view) view = view_in(*form, *request.outputs[i], i, true);
  }
}

// With the inputs from `first` up to `end` read densely.
Operands without_strides(const wire::Request& request, Operands inputs, size_t first, size_t end) {
  for (size_t i = first; i < end; ++i) {
    if (request.inputs[i] && request.inputs[i]->view)
      inputs[i] = share(read_densely(*inputs[i], *request.inputs[i]->view));
  }
  return inputs;
}

}  // namespace

void add_views(Step& step, const Instance& instance, size_t node, uint32_t plugin_views) {
  if (!instance.spec().has_views()) return;
  add_input_views(step.request, instance, node);
  add_output_views(step.request, instance.spec(), node, (plugin_views & OC_OUTPUT_VIEWS) != 0);
  step.request.other_shapes.reset();
  for (size_t i = 0; step.request.other_data && i < step.request.inputs.size(); ++i) {
    if (step.request.inputs[i])
      step.request.other_data->inputs[i]->view = step.request.inputs[i]->view;
  }
}

bool shows_views(Trial& trial) {
  const Instance& instance = trial.instance();
  const Node& node = instance.nodes().front();
  const Operands inputs = WireValues{instance.inputs()}.inputs_of(node);
  const std::optional<Call> call =
      node.definition != nullptr ? std::optional(trial.oracle().call(0, inputs)) : std::nullopt;
  Step step = forward_step(instance, 0, call ? &*call : nullptr, inputs);
  add_views(step, instance, 0, 0);
  return step.request.has_input_views() || step.request.has_output_views();
}

std::string diagnose_views(const Step& step, const Operands& inputs, const Operands& got,
                           const WouldPass& would_pass) {
  const wire::Request& request = step.request;
  const auto ignoring = [](const std::string& what) {
    return "the result is what ignoring the strides of " + what + " would give";
  };
  std::vector<std::string> views;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!request.inputs[i] || !request.inputs[i]->view) continue;
    if (would_pass(without_strides(request, inputs, i, i + 1), got))
      return ignoring(step.input_labels[i]);
    views.push_back(step.input_labels[i] + " has " + to_string(*request.inputs[i]->view));
  }
  const Operands dense = without_strides(request, inputs, 0, inputs.size());
  if (views.size() > 1 && would_pass(dense, got)) return ignoring("the inputs");
  for (size_t i = 0; i < request.output_views.size(); ++i) {
    const std::optional<View>& view = request.output_views[i];
    if (!view) continue;
    Operands as_written = got;
    as_written[i] = share(read_densely(*got[i], *view));
    if (would_pass(inputs, as_written) || would_pass(dense, as_written))
      return ignoring(step.output_labels[i]);
    views.push_back(step.output_labels[i] + " has " + to_string(*view));
  }
  return fmt::format("{}", fmt::join(views, ", and "));
}

}  // namespace opconform
