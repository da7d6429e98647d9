#include "core/ops/conventions.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace opconform {
namespace {

bool is_one_of(const Op& op, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, op.name) != names.end();
}

bool takes_extremes(const Op& op) {
  return is_one_of(op, {"Min", "Max", "ReduceMin", "ReduceMax", "MaxPool", "GlobalMaxPool",
                        "ScatterElements", "ScatterND"});
}

bool moves_values(const Op& op) {
  if (op.family == "Movement")
    return !is_one_of(op, {"Shape", "Size", "Range", "BitCast", "Col2Im", "EyeLike"});
  return is_one_of(op, {"Identity", "Cast", "Where", "Resize", "GridSample", "Attention",
                        "Compress", "Dropout"});
}

bool has_convention(const Op& op, Convention convention) {
  switch (convention) {
    case Convention::nan_in_extremes:
      return takes_extremes(op) || is_one_of(op, {"Clip", "Relu", "Relu6", "LeakyRelu", "Celu",
                                                  "HardSigmoid", "MaxRoiPool"});
    case Convention::nan_in_ranking:
      return is_one_of(op, {"ArgMax", "ArgMin", "TopK", "Hardmax"});
    case Convention::infinite_logit:
      return is_one_of(op, {"Softmax", "LogSoftmax"});
    case Convention::gradient_at_kink:
      return is_one_of(op, {"Relu", "Relu6", "ThresholdedRelu", "LeakyRelu", "PRelu", "Elu", "Selu",
                            "HardSigmoid", "HardSwish", "Clip", "Abs", "ReduceL1", "ReduceL2",
                            "GridSample", "Shrink", "DeformConv"});
    case Convention::gradient_at_tie:
      return takes_extremes(op);
    case Convention::index_at_tie:
      return op.name == "MaxPool";
    case Convention::sign_of_zero:
      return moves_values(op);
    case Convention::integer_wrap:
      return is_one_of(op, {"Add",
                            "Sub",
                            "Mul",
                            "Div",
                            "Pow",
                            "Abs",
                            "Neg",
                            "PRelu",
                            "ReduceSum",
                            "ReduceProd",
                            "ReduceL1",
                            "ReduceSumSquare",
                            "CumSum",
                            "MatMul",
                            "Gemm",
                            "CumProd",
                            "Einsum",
                            "Col2Im",
                            "ScatterElements",
                            "ScatterND"});
    case Convention::empty_mean:
      return is_one_of(op, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"});
    case Convention::same_padding_floor:
      return is_one_of(op, {"MaxPool", "AveragePool", "LpPool"});
    case Convention::rounded_pixels:
    case Convention::saturated_fill:
      return op.name == "Resize";
  }
  return false;
}

void depart_to(Convention convention, const Expected& other, Expected& own) {
  for (int64_t i = 0; i < own.size(); ++i) {
    const double value = other.values()[i];
    if (const std::optional<Waiver> reason = other.waiver(i)) {
      own.release(i, convention, *reason);
    } else if (!is_same_value(value, own.values()[i])) {
      // The criterion adds the element's own allowance to each end.
      const double more = std::max(other.allowance(i) - own.allowance(i), 0.0);
      own.depart(convention, {i, value - more, value + more, true});
    }
  }
  for (const Leeway& leeway : other.leeway()) own.depart(convention, leeway);
}

// The same call on real numbers, where nothing wraps.
Call on_reals(Call call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.has_input(i) || !call.op->input_at(i)->types.has(DType::float64)) continue;
    Tensor real({DType::float64, call.input(i).shape()});
    for (int64_t j = 0; j < real.size(); ++j) real.set(j, call.input(i)[j]);
    call.inputs[i] = share(std::move(real));
  }
  call.output_types[0].dtype = DType::float64;
  call.arithmetic = {fp64_format, fp64_format};
  return call;
}

}  // namespace

std::vector<Convention> conventions_of(const Op& op) {
  std::vector<Convention> own;
  for (const ConventionRow& row : all_conventions) {
    if (has_convention(op, row.convention)) own.push_back(row.convention);
  }
  return own;
}

void depart_to(Convention convention, const Expectation& other, Expectation& own) {
  for (size_t i = 0; i < own.tensors.size(); ++i) {
    if (own.has(i)) depart_to(convention, other[i], own[i]);
  }
}

void evaluate_with_others(Convention convention, const Call& call, const std::vector<Call>& others,
                          const std::function<void(const Call&, Expectation&)>& formula,
                          Expectation& results) {
  std::vector<Expectation> answers(others.size(), results);
  formula(call, results);
  for (size_t k = 0; k < others.size(); ++k) {
    formula(others[k], answers[k]);
    depart_to(convention, answers[k], results);
  }
}

void depart_to_any(Convention convention, std::vector<double> values, int64_t i, Expected& y) {
  constexpr size_t most_listed = 64;
  if (std::erase_if(values, [](double value) { return std::isnan(value); }) > 0)
    y.depart(convention, i, std::nan(""));
  if (values.size() > most_listed) {
    const auto [low, high] = std::ranges::minmax(values);
    return y.depart(convention, {i, low, high});
  }
  for (const double value : values) y.depart(convention, i, value);
}

void depart_from_nan(std::vector<double> values, double side, int64_t i, Expected& y) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) values = {side * infinity, side * format_of(y.values().dtype()).max()};
  depart_to_any(Convention::nan_in_extremes, std::move(values), i, y);
}

void mark_wrapped_integers(const Call& call, Expectation& outputs) {
  if (call.output_types.size() != 1) return;
  const DType dtype = call.output_types[0].dtype;
  if (is_floating(dtype) || dtype == DType::boolean ||
      !has_convention(*call.op, Convention::integer_wrap))
    return;
  const Call real = on_reals(call);
  Expectation unwrapped{{Expected(real.output_types[0])}};
  call.op->forward(real, unwrapped);
  const auto lowest = static_cast<double>(lowest_integer(dtype));
  const auto highest = static_cast<double>(highest_integer(dtype));
  for (int64_t i = 0; i < unwrapped[0].size(); ++i) {
    const double value = unwrapped[0].values()[i];
    const double saturated = std::clamp(value, lowest, highest);
    if ((value <= lowest || value >= highest) && saturated != outputs[0].values()[i])
      outputs[0].depart(Convention::integer_wrap, i, saturated);
  }
}

}  // namespace opconform
