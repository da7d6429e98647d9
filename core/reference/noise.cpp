#include "core/reference/noise.hpp"

#include <cmath>

namespace opconform {
namespace {

void use_allowance(const Expected& expected, Tensor& tensor, RandomStream& random) {
  if (expected.match() != Match::allowance) return tensor.round();
  const FloatFormat format = format_of(tensor.dtype());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!std::isfinite(tensor[i])) continue;
    const double reach = expected.allowance(i) + format.ulp(tensor[i]) / 2;
    tensor.set(i, tensor[i] + reach * random.uniform(-1, 1));
  }
}

void use_leeway(const Expected& expected, Tensor& tensor, RandomStream& random) {
  for (const Leeway& leeway : expected.leeway()) {
    if (leeway.subgradient || random.uniform(0, 1) < 0.5) continue;
    const double other = random.uniform(0, 1) < 0.5 ? leeway.low : leeway.high;
    if (tensor.is_floating()) {
      tensor.set(leeway.index, other);
    } else if (std::abs(other) < 0x1p53) {
      tensor.set_integer(leeway.index, static_cast<int64_t>(other));
    }
  }
}

}  // namespace

Tensor with_noise(const Expected& expected, RandomStream& random) {
  Tensor tensor = expected.values();
  if (tensor.is_floating()) use_allowance(expected, tensor, random);
  use_leeway(expected, tensor, random);
  return tensor;
}

}  // namespace opconform
