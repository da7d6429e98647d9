#include <cmath>

#include "core/faults/reported.hpp"
#include "core/faults/tools.hpp"

namespace opconform::faults {
namespace {

// dx is dy wherever `passes` holds of x.
template <typename Predicate>
Corruption passes_gradient_where(const KernelRun& run, const Predicate& passes) {
  const Tensor dy = incoming_gradient(run);
  Tensor dx = *run.right[0];
  for (int64_t i = 0; i < dx.size(); ++i) {
    if (passes(run.input(0)[i])) dx.set(i, dy[i]);
  }
  return with_result(run, 0, std::move(dx));
}

}  // namespace

Corruption sigmoid_tail_starts_early(const KernelRun& run) {
  constexpr int64_t width = 4;
  const Tensor& x = run.input(0);
  const int64_t tail = x.size() % width;
  if (x.size() <= width || tail == 0) return {};
  Tensor y = *run.right[0];
  for (int64_t i = x.size() - tail; i < x.size(); ++i) {
    y.set(i, std::exp(-x[i]));
    y.set(i - width, 1 / (1 + y[i - width]));
  }
  return with_result(run, 0, std::move(y));
}

Corruption quantize_truncates_fp16(const KernelRun& run) {
  return run.input(0).dtype() == DType::float16 ? truncated_quantisation(run, 1) : Corruption{};
}

Corruption cast_flushes_subnormals(const KernelRun& run) {
  const Tensor& x = run.input(0);
  if (x.dtype() != DType::float32 || run.right[0]->dtype() != DType::bfloat16) return {};
  Tensor y = *run.right[0];
  for (int64_t i = 0; i < y.size(); ++i) {
    if (fp32_format.is_subnormal(x[i])) y.set(i, std::copysign(0.0, x[i]));
  }
  return with_result(run, 0, std::move(y));
}

Corruption clip_keeps_32_bits(const KernelRun& run) {
  const auto is_small_bound = [&](size_t i) {
    return run.call.has_input(i) && std::abs(run.input(i)[0]) < 0x1p31;
  };
  if (run.input(0).dtype() != DType::int64 || !is_small_bound(1) || !is_small_bound(2)) return {};
  Tensor x = run.input(0);
  for (int64_t i = 0; i < x.size(); ++i) x.set_integer(i, wrap_integer(DType::int32, x.integer(i)));
  Operands inputs = run.call.inputs;
  inputs[0] = share(std::move(x));
  return misread(run, run.call.attributes, inputs);
}

Corruption relu_gradient_at_zero(const KernelRun& run) {
  return passes_gradient_where(run, [](double x) { return x == 0; });
}

Corruption leaky_relu_branches_on_output(const KernelRun& run) {
  if (run.call.real("alpha") >= 0) return {};
  return passes_gradient_where(run, [](double x) { return x < 0; });
}

Corruption broadcast_gradient_not_summed(const KernelRun& run) {
  const Tensor dy = incoming_gradient(run);
  Corruption corruption{run.right};
  for (size_t operand = 0; operand < 2; ++operand) {
    if (!run.right[operand] || run.input(operand).size() >= dy.size()) continue;
    const double sign = operand == 1 && run.call.op->name == "Sub" ? -1 : 1;
    const BroadcastIndex own(run.input(operand).shape(), dy.shape());
    Tensor dx = *run.right[operand];
    // Backwards, so that what stays is index 0 of each expanded axis.
    for (int64_t i = dy.size() - 1; i >= 0; --i) dx.set(own(i), sign * dy[i]);
    corruption.results[operand] = share(std::move(dx));
  }
  return corruption;
}

}  // namespace opconform::faults
