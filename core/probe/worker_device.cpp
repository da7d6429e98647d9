#include "core/probe/worker_device.hpp"

#include <fmt/format.h>

#include "core/ops/evaluate.hpp"
#include "core/runner/channel.hpp"
#include "core/runner/step.hpp"

namespace opconform::probe {
namespace {

constexpr int most_strikes = 3;

void send_input(Step& step, const TensorPtr& tensor, bool is_constant) {
  step.input_labels.push_back(fmt::format("input {}", step.request.inputs.size()));
  step.request.inputs.emplace_back();
  if (tensor) step.request.inputs.back() = {tensor->type(), pack(*tensor), is_constant};
}

void ask_for(Step& step, const TensorType* type) {
  step.output_labels.push_back(fmt::format("result {}", step.request.outputs.size()));
  step.request.outputs.push_back(type != nullptr ? std::optional(*type) : std::nullopt);
}

// In a model, what follows the first input is mostly weights. Some libraries transform or quantise
// only those that are constant, and some take no others.
Step step_for(const Call& call, bool has_constants) {
  Step step{{.op = call.op->name, .revision = call.revision, .attributes = call.attributes}};
  for (size_t i = 0; i < call.inputs.size(); ++i)
    send_input(step, call.inputs[i], (has_constants && i > 0) || call.op->input_at(i)->is_geometry);
  return step;
}

Step step_for_outputs(const Call& call, bool has_constants) {
  Step step = step_for(call, has_constants);
  for (size_t i = 0; i < call.wanted_outputs.size(); ++i)
    ask_for(step, call.wants_output(i) ? &call.output_types[i] : nullptr);
  return step;
}

Step step_for_gradients(const Call& call, const Operands& outputs, const Operands& incoming) {
  Step step = step_for(call, false);
  step.request.is_backward = true;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    ask_for(step, has_gradient(call, i) ? &call.input(i).type() : nullptr);
  for (const TensorPtr& output : outputs) send_input(step, output, false);
  for (const TensorPtr& gradient : incoming) send_input(step, gradient, false);
  return step;
}

}  // namespace

std::optional<Operands> WorkerDevice::operator()(const Call& call, const Operands* incoming) {
  const Subject forward{call.op, storage_dtype(call), Direction::forward};
  if (incoming == nullptr) return run(step_for_outputs(call, true), forward);
  if ((backend_.start().features & OC_FEATURE_GRADIENTS) == 0) return std::nullopt;
  const std::optional<Operands> outputs = run(step_for_outputs(call, false), forward);
  if (!outputs) return std::nullopt;
  return run(step_for_gradients(call, *outputs, *incoming),
             {call.op, forward.dtype, Direction::backward});
}

std::optional<Operands> WorkerDevice::run(const Step& step, const Subject& subject) try {
  if (strikes_.contains(subject) && strikes_.at(subject) >= most_strikes) return std::nullopt;
  const wire::PluginInfo& plugin = backend_.start();
  if (plugin.status != wire::OpenStatus::ready)
    throw std::runtime_error("the plugin did not start again: " + plugin.reason);
  const auto answer = Channel(backend_, plugin, time_limit_).send(step);
  if (const auto* halt = std::get_if<Halt>(&answer)) {
    if (halt->verdict == Verdict::unsupported) return std::nullopt;
    const int strikes = halt->verdict == Verdict::crash ? 1 : 0;
    note(subject, fmt::format("{}: {}", name_of(halt->verdict), halt->reason),
         halt->verdict == Verdict::timeout ? most_strikes : strikes);
    return std::nullopt;
  }
  const auto& reply = std::get<wire::Reply>(answer);
  const Judgement raw = judge_raw(step, reply);
  if (raw.faults.empty()) return unpack_outputs(reply.runs.at(0));
  note(subject, raw.message(), reply.damage.empty() ? 0 : 1);
  return std::nullopt;
} catch (const Interruption& interruption) {
  note(subject, interruption.what(), 1);
  return std::nullopt;
}

void WorkerDevice::note(const Subject& subject, std::string message, int strikes) {
  if (!strikes_.contains(subject)) mishaps_.push_back({subject, std::move(message)});
  strikes_[subject] += strikes;
}

}  // namespace opconform::probe
