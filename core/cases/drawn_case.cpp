#include "core/cases/drawn_case.hpp"

#include "core/cases/write_case.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform {
namespace {

TensorSpec sampled_tensor(const TensorPtr& tensor) {
  return listed_tensor(tensor, tensor->dtype() == DType::float64);
}

}  // namespace

Case sample_case(const Op& op, const Sample& sample, std::string name) {
  NodeSpec node{.node = {.op = op.name, .definition = &op}};
  for (const auto& [key, value] : sample.attributes) {
    if (const auto* tensor = std::get_if<TensorPtr>(&value)) {
      node.tensor_attributes.emplace(key, sampled_tensor(*tensor));
    } else {
      node.node.attributes.emplace(key, value);
    }
  }
  std::vector<std::optional<TensorSpec>> inputs(sample.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (sample.inputs[i]) inputs[i] = sampled_tensor(sample.inputs[i]);
  }
  Case spec = single_op_case(std::move(name), std::move(node), std::move(inputs));
  for (size_t i = 0; i < sample.listed_outputs.size(); ++i) {
    if (sample.listed_outputs[i]) add_output(spec, i, {});
  }
  return spec;
}

Case draw_case(const Op& op, std::string name, uint64_t seed) {
  RandomStream random(seed, name);
  const Sample sample = draw_sample(op, random);
  const Call call = check_call(op, sample.attributes, sample.inputs, sample.listed_outputs);
  Case spec = sample_case(op, sample, std::move(name));
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    if (!spec.inputs[i]) continue;
    spec.inputs[i]->constant = i > 0 && random.integer(0, 3) == 0;
    if (has_gradient(call, i) && takes_gradient(call, 0)) spec.inputs[i]->gradient.emplace();
  }
  return spec;
}

}  // namespace opconform
