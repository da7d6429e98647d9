#include "core/runner/step.hpp"

#include <fmt/format.h>

#include "core/cases/labels.hpp"
#include "core/ops/evaluate.hpp"
#include "core/tensor/slots.hpp"
#include "core/verify/raw_checks.hpp"
#include "core/verify/verify.hpp"

namespace opconform {
namespace {

void add_input(Step& step, const TensorPtr& tensor, std::string label, bool shows_values = false) {
  step.request.inputs.emplace_back();
  if (tensor)
    step.request.inputs.back() = {tensor->type(), tensor->is_hollow() ? Bytes() : pack(*tensor),
                                  shows_values};
  step.input_labels.push_back(std::move(label));
}

void add_output(Step& step, const TensorType* type, std::string label) {
  step.request.outputs.push_back(type != nullptr ? std::optional(*type) : std::nullopt);
  step.output_labels.push_back(std::move(label));
}

Step step_with_inputs(const Instance& instance, size_t index, const Call* call,
                      const Operands& given) {
  const Node& node = instance.nodes()[index];
  Step step{{.op = node.op,
             .revision = call != nullptr ? call->revision : 1,
             .attributes = call != nullptr ? call->attributes : node.attributes}};
  step.is_random = call != nullptr && call->is_random();
  const Operands& inputs = call != nullptr ? call->inputs : given;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Wire> wire = inputs[i] ? node.inputs[i] : std::nullopt;
    const bool is_constant =
        wire && !wire->node && instance.spec().inputs[wire->position]->constant;
    const bool is_geometry = call != nullptr && call->op->input_at(i)->is_geometry;
    add_input(step, inputs[i], input_label(instance.spec(), index, i), is_constant || is_geometry);
  }
  return step;
}

Fault damage_fault(const Step& step, const wire::Damage& damage) {
  using Where = wire::Damage::Where;
  const size_t i = damage.operand;
  const TensorType& type =
      damage.is_output ? *step.request.outputs[i] : step.request.inputs[i]->type;
  const std::string& label = (damage.is_output ? step.output_labels : step.input_labels)[i];
  const int64_t first = slot_of_bit(8 * damage.first_byte, bits_of(type.dtype));
  const int64_t last = slot_of_bit(8 * damage.last_byte + 7, bits_of(type.dtype));
  const std::string which = first == last ? fmt::format("element {}", first)
                                          : fmt::format("elements {} to {}", first, last);
  const std::string where =
      fmt::format("{} in memory, where the tensor has {}", which, slot_count(type));
  if (damage.where == Where::inside)
    return {"input_changed", label, "the input was changed: " + where};
  if (damage.where == Where::between) {
    Fault fault{"out_of_bounds", label,
                "write outside the view: " + which + " in memory, counted from its first element"};
    if (damage.is_output && first >= 0 && last < slot_count(type))
      fault.diagnosis = {"that is where ignoring its strides would write"};
    return fault;
  }
  const char* side = damage.where == Where::after ? "past the end" : "before the start";
  return {"out_of_bounds", label, fmt::format("write out of bounds, {}: {}", side, where)};
}

const TensorType& right_type(const Step& step, size_t i) {
  return step.request.finds_shapes ? step.right_types[i] : *step.request.outputs[i];
}

// A shape that was found and fits its room is judged with the values, as more than one may be
// right.
std::optional<Fault> output_fault(const Step& step, const wire::Reply& reply, size_t i) {
  const std::string& label = step.output_labels[i];
  if (reply.runs.empty()) return check_type(right_type(step, i), *reply.inferred[i], label);
  const TensorType& type = *reply.runs.front().types[i];
  std::optional<Fault> fault;
  for (const wire::Run& run : reply.runs) {
    if (!fault && run.attempt.kind == wire::Attempt::Kind::repeated && run.types[i] == type) {
      fault = check_written(type, {reply.runs.front().outputs[i], poisons_of(type.dtype)[0]},
                            {run.outputs[i], poisons_of(type.dtype)[1]}, label);
    }
  }
  for (const wire::Run& run : reply.runs) {
    if (!fault && step.checks_filler) fault = check_filler(type, run.outputs[i], label);
  }
  return fault;
}

}  // namespace

Step forward_step(const Instance& instance, size_t node, const Call* call, const Operands& inputs) {
  if (call != nullptr) return step_with_rooms(instance, node, *call, output_rooms(*call));
  Step step = step_with_inputs(instance, node, call, inputs);
  for (const TensorPtr& typed : instance.vendor_outputs(node, inputs))
    add_output(step, typed ? &typed->type() : nullptr,
               output_label(instance.spec(), node, step.output_labels.size()));
  return step;
}

Step step_with_rooms(const Instance& instance, size_t node, const Call& call,
                     const std::vector<TensorType>& rooms) {
  Step step = step_with_inputs(instance, node, &call, {});
  for (size_t i = 0; i < call.wanted_outputs.size(); ++i)
    add_output(step, call.wants_output(i) ? &rooms[i] : nullptr,
               output_label(instance.spec(), node, i));
  step.request.finds_shapes = call.op->has_data_shapes();
  if (step.request.finds_shapes) step.right_types = call.output_types;
  step.checks_filler = call.op->converts_layout;
  return step;
}

Step backward_step(const Instance& instance, size_t node, const Call* call,
                   const BackwardStep& operands) {
  Step step = step_with_inputs(instance, node, call, operands.inputs);
  step.request.is_backward = true;
  for (size_t i = 0; i < step.request.inputs.size(); ++i) {
    const bool wanted = i < operands.wanted.size() && operands.wanted[i];
    add_output(step, wanted ? &operands.inputs[i]->type() : nullptr,
               "gradient of " + step.input_labels[i]);
  }
  for (size_t i = 0; i < operands.outputs.size(); ++i) {
    add_input(step, operands.outputs[i], "forward " + output_label(instance.spec(), node, i));
  }
  for (size_t i = 0; i < operands.outputs.size(); ++i) {
    add_input(step, operands.output_gradients[i],
              "incoming gradient of " + output_label(instance.spec(), node, i));
  }
  return step;
}

Judgement judge_raw(const Step& step, const wire::Reply& reply) {
  std::vector<Fault> faults;
  faults.reserve(reply.damage.size());
  for (const wire::Damage& damage : reply.damage) faults.push_back(damage_fault(step, damage));
  for (size_t i = 0; reply.damage.empty() && i < step.request.outputs.size(); ++i) {
    if (!step.request.outputs[i]) continue;
    if (auto fault = output_fault(step, reply, i)) faults.push_back(std::move(*fault));
  }
  Judgement judgement{std::move(faults)};
  for (size_t i = 0; !judgement.faults.empty() && i < step.request.outputs.size(); ++i) {
    if (step.request.outputs[i])
      judgement.tensors.push_back(unreached(step.output_labels[i], right_type(step, i)));
  }
  if (!reply.damage.empty()) judgement.explain(circumstances(step, reply.last_attempt));
  return judgement;
}

std::string circumstances(const Step& step, const wire::Attempt& attempt) {
  switch (attempt.kind) {
    case wire::Attempt::Kind::first:
      return "";
    case wire::Attempt::Kind::repeated:
      return "only on a second run, with other bytes in the output before it";
    case wire::Attempt::Kind::new_data:
      return "only after the kernel has run on other data: stale state";
    case wire::Attempt::Kind::reshaped:
      return "only after a reshape; a freshly prepared kernel is right";
    default:
      return fmt::format("only in place, when {} shares the memory of {}",
                         step.output_labels[attempt.output], step.input_labels[attempt.input]);
  }
}

Operands unpack_outputs(const wire::Run& run) {
  Operands outputs(run.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const auto& type = run.types[i]) outputs[i] = share(unpack(*type, run.outputs[i]));
  }
  return outputs;
}

}  // namespace opconform
