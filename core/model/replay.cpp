#include "core/model/replay.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "core/ops/evaluate.hpp"
#include "core/tensor/random.hpp"

namespace opconform::model {
namespace {

constexpr size_t never = std::numeric_limits<size_t>::max();

// Zeros add no rounding, and a tensor with few other values makes only short sums or a bias.
bool repeats_few_values(const Tensor& tensor) {
  constexpr int64_t most_samples = 256;
  RandomStream random(0, "spread");
  std::set<int64_t> places;
  for (int64_t k = 0; k < std::min(most_samples, tensor.size()); ++k)
    places.insert(tensor.size() <= most_samples ? k : random.integer(0, tensor.size() - 1));
  std::erase_if(places, [&](int64_t i) { return tensor[i] == 0 || !std::isfinite(tensor[i]); });
  std::set<double> distinct;
  for (const int64_t i : places) distinct.insert(tensor[i]);
  return 2 * distinct.size() < places.size();
}

}  // namespace

LiveTensors::LiveTensors(const Trace& trace, const Part& part, Activations given)
    : trace_(trace), live_(std::move(given)) {
  for (const size_t step : part.steps) {
    for (const std::optional<TensorId>& id : trace.steps[step].inputs) {
      if (id) last_reader_[*id] = step;
    }
  }
  for (const TensorId id : part.outputs) last_reader_[id] = never;
}

TensorPtr LiveTensors::at(TensorId id) const {
  const TracedTensor& tensor = trace_.tensors[id];
  return tensor.is_fixed() ? tensor.load() : live_.at(id);
}

void LiveTensors::finish(size_t step, const Operands& outputs) {
  const TracedStep& done = trace_.steps[step];
  for (const std::optional<TensorId>& id : done.inputs) {
    if (id && last_reader_.at(*id) == step) live_.erase(*id);
  }
  for (size_t i = 0; i < done.outputs.size(); ++i) {
    const std::optional<TensorId>& id = done.outputs[i];
    if (id && last_reader_.contains(*id)) live_[*id] = outputs.at(i);
  }
}

Operands rounded_outputs(const Call& call) {
  Operands outputs;
  for (const std::optional<Expected>& output : expect_outputs(call).tensors)
    outputs.push_back(output ? share(rounded(output->values())) : nullptr);
  return outputs;
}

Activations replay(const Trace& trace, const Part& part, Activations given, const HandOn& hand_on) {
  LiveTensors live(trace, part, std::move(given));
  for (const size_t index : part.steps) {
    const TracedStep& step = trace.steps[index];
    Operands inputs;
    for (const std::optional<TensorId>& id : step.inputs)
      inputs.push_back(id ? live.at(*id) : nullptr);
    Call call = check_call(*step.op, step.attributes, std::move(inputs), step.listed_outputs());
    call.arithmetic.sums = sum_bound_for(call.inputs);
    live.finish(index, hand_on(call));
  }
  Activations outputs;
  for (const TensorId id : part.outputs) outputs[id] = live.at(id);
  return outputs;
}

Activations inputs_for(const Trace& trace, const Part& inner, const Part& outer,
                       const Activations& given) {
  Activations inputs = replay(trace, part_for(trace, outer.steps, inner.inputs), given);
  for (const TensorId id : inner.inputs) {
    if (given.contains(id)) inputs.emplace(id, given.at(id));
  }
  return inputs;
}

SumBound sum_bound_for(const Operands& inputs) {
  const bool is_regular = std::ranges::any_of(inputs, [](const TensorPtr& input) {
    return input && input->is_floating() && repeats_few_values(*input);
  });
  return is_regular ? SumBound::worst : SumBound::random;
}

}  // namespace opconform::model
