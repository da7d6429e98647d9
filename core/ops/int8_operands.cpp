#include "core/ops/int8_operands.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/reading.hpp"

namespace opconform {
namespace {

template <typename Change>
TensorPtr with_each_value(const Tensor& tensor, const Change& change) {
  std::vector<double> values = tensor.reals();
  std::ranges::transform(values, values.begin(), change);
  return share(Tensor(tensor.type(), std::move(values)));
}

// The op is linear in each factor, so it can sum up any function of them itself.
Tensor product_of(Call call, size_t position, TensorPtr factor, TensorPtr other) {
  call.arithmetic = {fp64_format, fp64_format};
  // A bias goes, and indices stay.
  for (TensorPtr& input : call.inputs) {
    if (input && input->is_floating()) input.reset();
  }
  call.inputs[position] = std::move(factor);
  call.inputs[1 - position] = std::move(other);
  Expectation outputs;
  outputs.tensors.emplace_back(call.output_types[0]);
  call.op->forward(call, outputs);
  return outputs[0].values();
}

double largest_size(const Tensor& tensor) {
  double largest = 0;
  for (const double x : tensor.reals())
    largest = std::isnan(x) ? infinity : std::max(largest, std::abs(x));
  return largest;
}

// Each element of the quantised factor moves by up to half a step.
void allow_for_factor(const Call& call, size_t position, Expected& y) {
  const Tensor& x = call.input(position);
  const TensorPtr& w = call.inputs[1 - position];
  // 127 steps may round past the largest finite value.
  const bool may_overflow = largest_size(x) > call.arithmetic.compute.max() / 2;
  const double step = may_overflow ? infinity : largest_size(x) / 127;
  // The other factor may be quantised too.
  const bool both = call.arithmetic.int8_activations && call.arithmetic.int8_weights;
  const double w_error = both ? largest_size(*w) / 254 : 0;
  const TensorPtr ones = with_each_value(x, [](double) { return 1.0; });
  const auto sum_of = [&](double power) {
    const auto term = [&](double v) { return std::pow(std::abs(v) + w_error, power); };
    return product_of(call, position, ones, with_each_value(*w, term));
  };
  const Tensor sizes = sum_of(1);
  const Tensor squares = sum_of(2);
  // What rounds to zero is lost, and that is no noise.
  const auto lost = [&](double v) { return std::abs(v) <= step / 2 ? v : 0; };
  const Tensor dropped = product_of(call, position, with_each_value(x, lost), w);
  const double alpha = call.has("alpha") ? std::abs(call.real("alpha")) : 1;
  const auto [lowest, highest] = std::ranges::minmax(x.reals());
  const bool is_noise = call.arithmetic.sums == SumBound::random && highest - lowest > 8 * step;
  for (int64_t i = 0; i < y.size(); ++i) {
    const double worst = step / 2 * std::abs(sizes[i]);
    // Seven standard deviations of errors that are uniform over a step.
    const double likely = 2 * step * std::sqrt(alpha * std::abs(squares[i])) + std::abs(dropped[i]);
    y.widen(i, is_noise ? std::min(worst, likely) : worst);
  }
}

}  // namespace

void allow_for_int8(const Call& call, Expectation& outputs) {
  const Arithmetic& arithmetic = call.arithmetic;
  if (!arithmetic.int8_activations && !arithmetic.int8_weights) return;
  if (factor_count(call) != 2) return;
  if (call.input(0).reals().empty() || call.input(1).reals().empty()) return;
  if (arithmetic.int8_activations) allow_for_factor(call, 0, outputs[0]);
  if (arithmetic.int8_weights) allow_for_factor(call, 1, outputs[0]);
}

}  // namespace opconform
