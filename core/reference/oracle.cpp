#include "core/reference/oracle.hpp"

#include "core/ops/evaluate.hpp"

namespace opconform {

Call Oracle::call(size_t node, const Operands& inputs) const {
  const Node& spec = instance_.nodes()[node];
  Call checked = check_call(*spec.definition, spec.attributes, inputs, spec.listed_outputs);
  checked.arithmetic.sums = instance_.spec().sum_bound();
  if (arithmetic_of_) checked.arithmetic = arithmetic_of_(checked);
  return checked;
}

ExpectationPtr Oracle::answer(size_t node, const Call& call, const Operands* incoming) {
  Operands operands = call.inputs;
  if (incoming != nullptr) operands.insert(operands.end(), incoming->begin(), incoming->end());
  operands.insert(operands.end(), call.given_outputs.begin(), call.given_outputs.end());
  for (const Answer& known : answers_[node]) {
    if (known.operands == operands && known.arithmetic == call.arithmetic) return known.expectation;
  }
  auto expectation = std::make_shared<const Expectation>(
      incoming != nullptr ? expect_gradients(call, *incoming) : expect_outputs(call));
  answers_[node].push_back({std::move(operands), call.arithmetic, expectation});
  return expectation;
}

}  // namespace opconform
