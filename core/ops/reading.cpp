#include "core/ops/reading.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/evaluate.hpp"

namespace opconform {
namespace {

using Nan = Reading::Nan;

bool is_power_of_two(double x) {
  int exponent = 0;
  return x == 0 || std::abs(std::frexp(x, &exponent)) == 0.5;
}

// Attention multiplies by weights that it has computed, and a kernel may apply alpha to an operand.
// Neither can be rounded ahead.
double factor_error_of(const Call& call) {
  const std::optional<OperandFormat>& operands = call.arithmetic.operands;
  if (!operands || !call.op->is_product()) return 0;
  const bool multiplies_operands =
      factor_count(call) <= 2 && (!call.has("alpha") || is_power_of_two(call.real("alpha")));
  const bool loses_digits = operands->format.digits < call.arithmetic.storage.digits;
  if (multiplies_operands && (operands->rounding != Rounding::any || !loses_digits)) return 0;
  return 2 * roundoff(operands->format, operands->rounding);
}

class Reader {
 public:
  explicit Reader(const Call& call) : call_(call), reading_(call.arithmetic.reading) {}

  /// These return whether anything was changed.
  bool read_inputs(Operands& inputs) const {
    bool changed = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Input* spec = call_.op->input_at(i);
      if (spec != nullptr && !spec->is_geometry)
        changed |= read(inputs[i], spec->is_factor || !call_.op->is_product());
    }
    return changed;
  }
  bool read_incoming(Operands& incoming) const {
    bool changed = false;
    for (TensorPtr& gradient : incoming) changed |= read(gradient, true);
    return changed;
  }

 private:
  bool read(TensorPtr& tensor, bool may_narrow) const {
    if (!tensor || !is_wide_float(tensor->dtype())) return false;
    const RangeLimits& limits = call_.arithmetic.limits[tensor->dtype()];
    std::optional<OperandFormat> narrow = call_.arithmetic.operands;
    if (!may_narrow || !reading_.narrows) narrow.reset();
    if (!narrow && limits == RangeLimits{}) return false;
    const FloatFormat format = narrow ? narrow->format : format_of(tensor->dtype());
    const double largest = std::min(format.max(), format_of(tensor->dtype()).max());
    std::vector<double> values = tensor->reals();
    bool changed = false;
    for (double& x : values) {
      const double before = x;
      if (narrow) x = round_to(format, narrow->rounding, x);
      if (reading_.flushes && limits.flushes_subnormals &&
          (format.is_subnormal(x) || format_of(tensor->dtype()).is_subnormal(x)))
        x = std::copysign(0.0, x);
      if (!std::isfinite(x)) x = stand_in(x, limits, largest);
      changed = changed || (x != before && !(std::isnan(x) && std::isnan(before)));
    }
    if (changed) tensor = share(Tensor(tensor->type(), std::move(values)));
    return changed;
  }

  double stand_in(double x, const RangeLimits& limits, double largest) const {
    if (reading_.nan == Nan::itself || !limits.saturates) return x;
    if (std::isinf(x)) return std::copysign(largest, x);
    if (reading_.nan == Nan::unchanged || !limits.is_finite_only) return x;
    if (reading_.nan == Nan::zero) return 0;
    return reading_.nan == Nan::largest ? largest : -largest;
  }

  const Call& call_;
  const Reading& reading_;
};

// A scale that is flushed to zero may break a constraint.
std::optional<std::vector<TensorType>> types_if_same_call(const Call& call,
                                                          const Operands& inputs) {
  try {
    const Call other = check_call(*call.op, call.attributes, inputs, call.wanted_outputs);
    if (output_rooms(other) != output_rooms(call)) return std::nullopt;
    return other.output_types;
  } catch (const InvalidCall&) {
    return std::nullopt;
  }
}

bool is_plain(const Arithmetic& arithmetic) {
  return !arithmetic.operands && arithmetic.limits == LimitsByDType{};
}

Operands all_operands(Operands inputs, const Operands* incoming) {
  if (incoming != nullptr) inputs.insert(inputs.end(), incoming->begin(), incoming->end());
  return inputs;
}

// Those of one reading.
Operands operands_under(Call call, const Operands* incoming, const Reading& reading) {
  call.arithmetic.reading = reading;
  Operands gradients = incoming != nullptr ? *incoming : Operands{};
  const Reader reader(call);
  Operands inputs = call.inputs;
  reader.read_inputs(inputs);
  reader.read_incoming(gradients);
  return all_operands(std::move(inputs), &gradients);
}

bool hold_same_values(const TensorPtr& a, const TensorPtr& b) {
  return a == b || std::ranges::equal(a->reals(), b->reals(), is_same_value);
}

bool is_all_finite(const Operands& operands) {
  return std::ranges::all_of(operands, [](const TensorPtr& tensor) {
    return !tensor ||
           std::ranges::all_of(tensor->reals(), [](double x) { return std::isfinite(x); });
  });
}

}  // namespace

int64_t factor_count(const Call& call) {
  const std::vector<Input>& declared = call.op->inputs;
  if (!declared.empty() && declared[0].is_variadic && declared[0].is_factor)
    return std::ssize(call.inputs);
  return std::ranges::count_if(declared, &Input::is_factor);
}

std::optional<Call> as_read(const Call& call, Operands* incoming) {
  if (is_plain(call.arithmetic)) return std::nullopt;
  Call read = call;
  read.arithmetic.factor_error = factor_error_of(call);
  const Reader reader(call);
  if (reader.read_inputs(read.inputs)) {
    const auto types = types_if_same_call(call, read.inputs);
    if (!types) read.inputs = call.inputs;
    read.output_types = types.value_or(call.output_types);
  }
  if (incoming != nullptr) reader.read_incoming(*incoming);
  return read;
}

std::vector<Reading> other_readings(const Call& call, const Operands* incoming) {
  if (is_plain(call.arithmetic)) return {};
  constexpr std::array candidates{
      Reading{.narrows = false},
      Reading{.flushes = true},
      Reading{.flushes = true, .nan = Nan::unchanged},
      Reading{.flushes = true, .nan = Nan::zero},
      Reading{.flushes = true, .nan = Nan::largest},
      Reading{.flushes = true, .nan = Nan::lowest},
  };
  std::vector<Operands> seen{operands_under(call, incoming, call.arithmetic.reading)};
  std::vector<Reading> readings;
  for (const Reading& reading : candidates) {
    Operands operands = operands_under(call, incoming, reading);
    const auto is_alike = [&](const Operands& other) {
      return std::ranges::equal(operands, other, hold_same_values);
    };
    if (std::ranges::any_of(seen, is_alike)) continue;
    seen.push_back(std::move(operands));
    readings.push_back(reading);
  }
  return readings;
}

void allow_for_subnormal_factors(const Call& call, const Operands* incoming, Expectation& results) {
  const Arithmetic& arithmetic = call.arithmetic;
  const Accumulator accumulator = arithmetic.sum_format();
  if (!call.op->is_product() || (!accumulator.truncates() && arithmetic.factor_error == 0)) return;
  const FloatFormat format = arithmetic.operands ? arithmetic.operands->format : arithmetic.storage;
  double largest = 0;
  bool has_subnormal = false;
  for (const TensorPtr& tensor : all_operands(call.inputs, incoming)) {
    for (int64_t i = 0; tensor && i < std::ssize(tensor->reals()); ++i) {
      const double x = (*tensor)[i];
      if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
      has_subnormal = has_subnormal || format.is_subnormal(x);
    }
  }
  double step = arithmetic.factor_error > 0 ? format.min_subnormal() : 0;
  if (has_subnormal && accumulator.truncates())
    step += 2 * roundoff(accumulator.format, accumulator.rounding) * format.min_normal();
  // It is felt only in a block or two of terms, where nothing larger has been added.
  constexpr double terms = 64;
  for (std::optional<Expected>& tensor : results.tensors) {
    if (step == 0 || !tensor || tensor->match() != Match::allowance) continue;
    for (int64_t i = 0; i < tensor->size(); ++i) tensor->widen(i, terms * step * largest);
  }
}

void waive_invalid_operations(const Call& call, const Operands* incoming, Expectation& results) {
  if (!call.arithmetic.limits[storage_dtype(call)].is_finite_only) return;
  if (!is_all_finite(all_operands(call.inputs, incoming))) return;
  for (std::optional<Expected>& tensor : results.tensors) {
    if (!tensor || tensor->match() != Match::allowance) continue;
    for (int64_t i = 0; i < std::ssize(tensor->values().reals()); ++i) {
      if (!std::isfinite(tensor->values()[i])) tensor->waive(i, Waiver::undefined);
    }
  }
}

}  // namespace opconform
