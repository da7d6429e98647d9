#include "core/runner/bad_call.hpp"

#include <fmt/format.h>

#include "core/cases/drawn_case.hpp"
#include "core/ops/evaluate.hpp"
#include "core/runner/step.hpp"
#include "core/wire/declared_needs.hpp"

namespace opconform {
namespace {

// Enough to meet a plain call of the op, for a backend that takes only those.
constexpr int most_valid_calls = 48;

// The op gives no types for such a call. Unless the case states them, they are the first input's.
TensorType guessed_output(const Instance& instance, size_t position) {
  const Operands& inputs = instance.inputs();
  TensorType type = !inputs.empty() && inputs[0]
                        ? TensorType{inputs[0]->dtype(), inputs[0]->shape()}
                        : TensorType{DType::float32, {1}};
  if (const OutputSpec* stated = instance.spec().find_output({0, position})) {
    type.dtype = stated->tensor.dtype.value_or(type.dtype);
    type.shape = stated->tensor.shape.value_or(type.shape);
  }
  return type;
}

Step bad_step(const Instance& instance) {
  const Node& node = instance.nodes().front();
  const Op& op = *node.definition;
  Call call = unchecked_call(op, node.attributes, instance.inputs());
  call.wanted_outputs = node.listed_outputs;
  call.wanted_outputs.resize(std::max(call.wanted_outputs.size(), op.outputs.size()));
  for (size_t i = 0; i < call.wanted_outputs.size(); ++i) {
    if (op.output_at(i) == nullptr)
      throw InvalidCall(fmt::format("{} has no output {}", op.name, i), "");
    if (i == 0 || !op.output_at(i)->is_optional) call.wanted_outputs[i] = true;
    call.output_types.push_back(guessed_output(instance, i));
    if (const auto problem = shape_problem(call.output_types.back().shape))
      throw InvalidCall(*problem, "");
  }
  return step_with_rooms(instance, 0, call, call.output_types);
}

// A backend that has inferred or returned other types gets room for those.
std::variant<wire::Reply, Halt> send_with_room(Step step, Channel& channel) {
  std::variant<wire::Reply, Halt> answer = channel.send(step);
  const auto* reply = std::get_if<wire::Reply>(&answer);
  if (reply == nullptr || !reply->runs.empty() || !reply->damage.empty()) return answer;
  for (const std::optional<TensorType>& type : reply->inferred) {
    if (type && (shape_problem(type->shape) || !fits_layout(type->shape, type->layout)))
      return answer;
  }
  step.request.outputs = reply->inferred;
  return undeclared_need(channel.plugin(), step.request) ? answer : channel.send(step);
}

// A backend that lacks the op refuses every call of it, which shows nothing.
bool answers_valid_calls(const Instance& bad, Channel& channel) {
  const Op& op = *bad.nodes().front().definition;
  for (int draw = 0; draw < most_valid_calls; ++draw) {
    const Case spec = draw_case(op, fmt::format("valid/{}", draw), 0);
    try {
      const Instance instance(spec, bad.precision(), 0);
      const Call call = Oracle(instance).call(0, instance.inputs());
      const std::variant<wire::Reply, Halt> answer =
          channel.send(forward_step(instance, 0, &call, {}));
      const auto* halt = std::get_if<Halt>(&answer);
      if (halt == nullptr ||
          (halt->verdict != Verdict::unsupported && halt->verdict != Verdict::error))
        return true;
    } catch (const InvalidCall&) {
      // Rounded to this precision, the drawn call is not valid.
    }
  }
  return false;
}

}  // namespace

std::string rule_broken_by(const Instance& instance) {
  const Place& place = instance.spec().place;
  try {
    bad_step(instance);
  } catch (const InvalidCall& error) {
    place.fail(std::string(error.what()) + "; the ABI cannot make such a call, even to be refused");
  }
  try {
    Oracle(instance).call(0, instance.inputs());
  } catch (const InvalidCall& error) {
    return error.what();
  }
  place.fail("the call breaks no rule of " + instance.nodes().front().op +
             R"(; leave "refuse" out)");
}

Stage run_bad_call(Trial& trial, Channel& channel) {
  const Instance& instance = trial.instance();
  const Step step = bad_step(instance);
  Stage stage{.name = "forward", .shapes_checked = false};
  const std::variant<wire::Reply, Halt> answer = send_with_room(step, channel);
  const auto* halt = std::get_if<Halt>(&answer);
  if (halt == nullptr) {
    stage.judgement.faults = {
        {"not_refused", "the call",
         "it was answered, though it breaks a rule: " + rule_broken_by(instance)}};
  } else if (halt->verdict != Verdict::unsupported && halt->verdict != Verdict::error) {
    stage.halt = *halt;
    stage.halt->reason += "; the call should have been refused: " + rule_broken_by(instance);
  } else if (undeclared_need(channel.plugin(), step.request) ||
             halt->reason.starts_with("not mapped")) {
    stage.halt = Halt{Verdict::unsupported, halt->reason};  // The backend itself never saw it.
  } else if (!answers_valid_calls(instance, channel)) {
    stage.halt =
        Halt{Verdict::unsupported, "it refuses valid calls of the op too: " + halt->reason};
  }
  return stage;
}

}  // namespace opconform
