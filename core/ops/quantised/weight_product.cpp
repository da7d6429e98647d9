#include "core/ops/quantised/weight_product.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/numerics/sum.hpp"

namespace opconform::quantised {
namespace {

// The shortest block in which any kernel quantises activations.
constexpr int64_t shortest_int8_block = 16;
constexpr int64_t summed_in_float16 = 32;

// How far Σ factor·x moves if each x moves by up to its error. On random data that is seven
// standard deviations of errors which are uniform between their bounds.
double spread_of(const Arithmetic& arithmetic, std::span<const double> factors,
                 std::span<const double> errors) {
  double worst = 0;
  double squares = 0;
  for (size_t k = 0; k < errors.size(); ++k) {
    const double moved = std::abs(factors[k]) * errors[k];
    worst += moved;
    squares += moved * moved;
  }
  return arithmetic.sums == SumBound::random ? std::min(worst, 4 * std::sqrt(squares)) : worst;
}

double largest_of(std::span<const double> values) {
  double largest = 0;
  for (const double x : values) largest = std::isnan(x) ? infinity : std::max(largest, std::abs(x));
  return largest;
}

// Whether every way of cutting them into blocks gives one step, of which each is a whole number.
bool int8_holds(std::span<const double> values, double step) {
  if (step == 0) return true;
  if (step != std::ldexp(1.0, std::ilogb(step)) || fp16_format.round(step) != step) return false;
  for (size_t at = 0; at < values.size(); at += shortest_int8_block) {
    const double largest =
        largest_of(values.subspan(at, std::min<size_t>(shortest_int8_block, values.size() - at)));
    if (largest != 0 && largest != 127 * step) return false;
  }
  return std::ranges::all_of(values, [&](double x) { return std::fmod(x, step) == 0; });
}

// `step` is 0 if the terms are as given.
double error_of_block_sum(std::span<const double> block, double step) {
  const double total = std::reduce(block.begin(), block.end());
  if (step == 0) return std::abs(fp16_format.round(total) - total);
  const double reach = std::abs(total) + static_cast<double>(block.size()) * step / 2;
  return reach <= fp16_format.max() ? fp16_format.ulp(reach) / 2 : infinity;
}

// A matrix unit takes the decoded weights in the stored type, or in a narrower one of its own.
OperandFormat format_of_decoded(const Arithmetic& arithmetic) {
  return arithmetic.operands.value_or(OperandFormat{arithmetic.storage});
}

double decoding_error(const Arithmetic& arithmetic, const Weight& weight) {
  // A scale of its own parts, its product with the code, and the offset taken off.
  const double size = std::abs(weight.value) + std::abs(weight.offset);
  const double rounding = 3 * arithmetic.u() * size + arithmetic.underflow_error(weight.value);
  const OperandFormat held = format_of_decoded(arithmetic);
  const double lost = arithmetic.flushes_subnormals || arithmetic.operands
                          ? std::abs(weight.value)
                          : held.format.min_subnormal() / 2;
  return rounding + roundoff(held.format, held.rounding) * std::abs(weight.value) +
         (held.format.is_subnormal(weight.value) ? lost : 0);
}

}  // namespace

Bounded dot_with_bias(const Arithmetic& arithmetic, std::span<const double> a,
                      std::span<const double> b, std::optional<double> bias) {
  const int64_t depth = std::ssize(a);
  const auto term = [&](int64_t k) { return k < depth ? a[k] * b[k] : *bias; };
  const std::optional<Bounded> fast = SumTally::of_long_dot(arithmetic, a, b, bias);
  const Bounded total = fast ? *fast : sum(arithmetic, depth + (bias ? 1 : 0), term);
  if (!bias || !(arithmetic.bias_after_store || arithmetic.evaluation)) return total;
  const Bounded held = stored({sum(arithmetic, depth, term).value, 0, &arithmetic});
  return widened(waive(total, held.waiver()), held.is_waived() ? 0 : held.error);
}

WeightRow::WeightRow(const Arithmetic& arithmetic, std::span<const Weight> weights) {
  const double largest =
      std::min(arithmetic.compute.max(), format_of_decoded(arithmetic).format.max());
  for (const Weight& weight : weights) {
    values.push_back(weight.value);
    offsets.push_back(weight.offset);
    sizes.push_back(std::max(std::abs(weight.value), std::abs(weight.value + weight.offset)));
    errors.push_back(decoding_error(arithmetic, weight));
    has_offsets = has_offsets || weight.offset != 0;
    // A kernel may apply the scale to a block's sum, where it meets other zeros and signs.
    if (!std::isfinite(weight.value + weight.offset)) waiver = Waiver::non_finite;
    if (!waiver && sizes.back() > largest) waiver = Waiver::overflow;
  }
}

Activations::Activations(const Call& call, const Tensor& tensor, const Downcast& downcast)
    : arithmetic_(call.arithmetic), values_(tensor.reals()), depth_(tensor.dim(-1)) {
  if (tensor.size() == 0) return;
  if (downcast.format || downcast.int8_block > 0 || arithmetic_.int8_activations)
    errors_ = dropped_ = sum_errors_ = std::vector<double>(values_.size());
  for (size_t i = 0; downcast.format && i < values_.size(); ++i) {
    const double x = values_[i];
    if (downcast.format->round(x) != x)
      errors_[i] = std::abs(x) > downcast.format->max() ? infinity : downcast.format->ulp(x) / 2;
  }
  // A profile does not say by what a device scales, so the step is that of the whole tensor.
  if (arithmetic_.int8_activations) allow_for_int8(0, tensor.size());
  for (int64_t start = 0; start < tensor.size(); start += depth_) {
    for (int64_t at = 0; downcast.int8_block > 0 && at < depth_; at += downcast.int8_block)
      allow_for_int8(start + at, std::min(downcast.int8_block, depth_ - at));
    const auto row = row_of(values_, start / depth_);
    // With offsets summed apart, an infinity meets its own negative.
    const bool is_lost = std::ranges::any_of(row, [](double x) { return std::isinf(x); }) ||
                         !std::isfinite(largest_of(row_of(errors_, start / depth_)));
    waivers_.push_back(is_lost ? std::optional(Waiver::non_finite) : std::nullopt);
  }
}

// Kernels hold the step, and the sums of 32 activations, in float16.
void Activations::allow_for_int8(int64_t start, int64_t count) {
  const auto values = std::span(values_).subspan(start, count);
  const double step = largest_of(values) / 127;
  const bool is_held = step <= fp16_format.max();
  const bool is_exact = is_held && depth_ % shortest_int8_block == 0 && int8_holds(values, step);
  for (int64_t i = start; i < start + count; ++i) {
    const double x = values_[i];
    if (i % depth_ % summed_in_float16 == 0) {
      const auto block =
          std::span(values_).subspan(i, std::min(summed_in_float16, depth_ - i % depth_));
      sum_errors_[i] = error_of_block_sum(block, is_exact ? 0 : step);
    }
    if (is_exact || (x == 0 && is_held)) continue;
    const double subnormal_step = std::min(std::abs(x), 127 * fp16_format.min_subnormal() / 2);
    const double step_error = std::max(fp16_format.unit_roundoff() * std::abs(x), subnormal_step);
    errors_[i] = std::max(errors_[i], is_held ? step / 2 + step_error : infinity);
    if (std::abs(x) <= step / 2) dropped_[i] = x;
  }
}

Bounded Activations::times(int64_t row, const WeightRow& weights,
                           std::optional<double> bias) const {
  const auto a = row_of(values_, row);
  const Bounded total = dot_with_bias(arithmetic_, a, weights.values, bias);
  if (a.empty()) return total;
  if (const auto waiver = weights.waiver ? weights.waiver : waivers_[row])
    return waive(total, waiver);
  if (!std::isfinite(total.value)) return total;
  double extra = spread_of(arithmetic_, a, weights.errors);
  // Once in the sum of the scaled codes, and once in that of the offsets.
  if (weights.has_offsets) {
    extra += 2 * dot_with_bias(arithmetic_, a, weights.offsets, {}).error +
             spread_of(arithmetic_, weights.offsets, row_of(sum_errors_, row));
  }
  if (!errors_.empty()) {
    const auto dropped = row_of(dropped_, row);
    extra +=
        spread_of(arithmetic_, weights.sizes, row_of(errors_, row)) +
        std::abs(std::inner_product(dropped.begin(), dropped.end(), weights.values.begin(), 0.0));
  }
  return std::isfinite(extra) ? widened(total, extra) : waive(total, Waiver::overflow);
}

}  // namespace opconform::quantised
