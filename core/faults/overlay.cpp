#include "core/faults/overlay.hpp"

#include <cmath>
#include <limits>

#include "core/faults/tools.hpp"
#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"

namespace opconform::faults {
namespace {

bool is_same_bits(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

SolvedCall solved(Call call, std::optional<Operands> incoming, const Operands& wanted) {
  SolvedCall solution{std::move(call), std::move(incoming)};
  solution.right = evaluate(solution.call, solution.incoming ? &*solution.incoming : nullptr);
  solution.right.resize(wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i]) solution.right[i].reset();
  }
  return solution;
}

int64_t moved_integer(int64_t own, int64_t right, int64_t faulty, DType dtype) {
  // A quantised result may be a step off, and a step past the end of the range must not wrap.
  const auto sum = static_cast<int64_t>(static_cast<uint64_t>(own) + static_cast<uint64_t>(faulty) -
                                        static_cast<uint64_t>(right));
  return wrap_integer(dtype, sum) == sum ? sum : faulty;
}

double moved_real(double own, double right, double faulty) {
  const double sum = faulty + (own - right);
  return own == right || !std::isfinite(sum) ? faulty : sum;
}

TensorPtr moved_tensor(const TensorPtr& own, const Tensor& right, const Tensor& faulty,
                       const DeviceRange& range) {
  const DType dtype = own->dtype();
  const FloatFormat format = format_of(dtype);
  Tensor moved = *own;
  bool has_moved = false;
  for (int64_t i = 0; i < moved.size(); ++i) {
    if (!moved.is_floating()) {
      moved.set_integer(i,
                        moved_integer(own->integer(i), right.integer(i), faulty.integer(i), dtype));
      has_moved = has_moved || moved.integer(i) != own->integer(i);
      continue;
    }
    const double from = range.held(format.round(right[i]), dtype);
    const double to = range.held(format.round(faulty[i]), dtype);
    if (is_same_bits(from, to)) continue;
    moved.set(i, range.held(format.round(moved_real((*own)[i], from, to)), dtype));
    has_moved = has_moved || !is_same_bits(moved[i], (*own)[i]);
  }
  return has_moved ? share(std::move(moved)) : own;
}

}  // namespace

DeviceRange::DeviceRange(const std::function<TensorPtr(const Call&)>& output_of) {
  for (const DType dtype : all_dtypes) {
    if (!is_wide_float(dtype)) continue;
    const std::vector odd{std::numeric_limits<double>::quiet_NaN(), infinity,
                          format_of(dtype).min_normal() / 2};
    const TensorPtr copy =
        output_of(check_call(*find_op("Identity"), {}, {share(Tensor({dtype, {3}}, odd))}));
    if (copy && !std::ranges::equal(copy->reals(), odd, is_same_bits))
      stand_ins_[dtype] = {(*copy)[0], (*copy)[1], (*copy)[2] == 0};
  }
}

double DeviceRange::held(double x, DType dtype) const {
  const auto found = stand_ins_.find(dtype);
  if (found == stand_ins_.end()) return x;
  const StandIns& stand_ins = found->second;
  if (std::isnan(x)) return stand_ins.nan;
  if (std::isinf(x)) return std::copysign(stand_ins.infinity, x);
  return stand_ins.flushes && format_of(dtype).is_subnormal(x) ? std::copysign(0.0, x) : x;
}

TensorPtr DeviceRange::held(const TensorPtr& tensor) const {
  if (!tensor || !stand_ins_.contains(tensor->dtype())) return tensor;
  std::vector<double> values = tensor->reals();
  for (double& value : values) value = held(value, tensor->dtype());
  if (std::ranges::equal(values, tensor->reals(), is_same_bits)) return tensor;
  return share(Tensor(tensor->type(), std::move(values)));
}

std::optional<SolvedCall> as_read_by(const DeviceRange& range, const Call& call,
                                     const Operands* incoming, const Operands& wanted) try {
  Operands inputs = call.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!call.op->input_at(i)->is_geometry) inputs[i] = range.held(inputs[i]);
  }
  std::optional<Operands> gradients;
  if (incoming != nullptr) {
    for (TensorPtr& gradient : gradients.emplace(*incoming)) gradient = range.held(gradient);
  }
  if (inputs == call.inputs && (incoming == nullptr || gradients == *incoming)) return std::nullopt;
  return solved(check_call(*call.op, call.attributes, std::move(inputs), call.wanted_outputs),
                std::move(gradients), wanted);
} catch (const InvalidCall&) {
  return std::nullopt;  // Such as for a scale that is flushed to zero.
}

SolvedCall solve_as_read_by(const DeviceRange& range, const Call& call, const Operands* incoming,
                            const Operands& wanted) {
  std::optional<SolvedCall> read = as_read_by(range, call, incoming, wanted);
  if (read) return std::move(*read);
  return solved(call, incoming != nullptr ? std::optional(*incoming) : std::nullopt, wanted);
}

Operands overlaid(const Operands& own, const Operands& right, const Operands& faulty,
                  const DeviceRange& range) {
  Operands results = own;
  for (size_t i = 0; i < std::min({own.size(), right.size(), faulty.size()}); ++i) {
    if (!own[i] || !right[i] || !faulty[i] || faulty[i] == right[i]) continue;
    const TensorType& type = faulty[i]->type();
    const bool is_alike = type.dtype == own[i]->dtype() && type.shape == own[i]->shape() &&
                          type.lod == own[i]->lod() && type.shape == right[i]->shape();
    results[i] =
        is_alike ? moved_tensor(own[i], *right[i], *faulty[i], range) : share(rounded(*faulty[i]));
  }
  return results;
}

}  // namespace opconform::faults
