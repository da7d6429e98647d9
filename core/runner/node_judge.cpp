#include "core/runner/node_judge.hpp"

#include <algorithm>
#include <cmath>

#include "core/ops/evaluate.hpp"
#include "core/runner/declarations.hpp"

namespace opconform {
namespace {

// Returns whether anything was flushed.
bool flush_subnormals(Operands& operands, const std::vector<DType>& dtypes) {
  bool any = false;
  for (TensorPtr& operand : operands) {
    if (!operand || std::ranges::count(dtypes, operand->dtype()) == 0) continue;
    const FloatFormat format = format_of(operand->dtype());
    std::vector<double> values = operand->reals();
    for (double& value : values)
      value = format.is_subnormal(value) ? std::copysign(0.0, value) : value;
    if (std::ranges::none_of(operand->reals(), [&](double x) { return format.is_subnormal(x); }))
      continue;
    operand = share(Tensor(operand->type(), std::move(values)));
    any = true;
  }
  return any;
}

}  // namespace

NodeJudge::NodeJudge(Oracle& oracle, size_t node, Call call, const Operands* incoming,
                     const wire::PluginInfo& plugin)
    : oracle_(oracle),
      node_(node),
      call_(std::move(call)),
      incoming_(incoming),
      flushed_dtypes_(flushed_dtypes(plugin)) {
  call_.arithmetic = declared_arithmetic(plugin, storage_dtype(call_), call_.arithmetic.sums);
}

Assessment NodeJudge::judge(const Operands& got, const std::vector<std::string>& labels) const {
  Assessment assessment = judge_with(call_, got, labels);
  if (assessment.faults.empty()) return assessment;
  // A 16-bit type tends to be computed in itself, and float32 in whatever the device is fast at.
  const FloatFormat storage = call_.arithmetic.storage;
  const bool is_16_bit = storage == fp16_format || storage == bf16_format;
  const FloatFormat lower = is_16_bit ? storage : tf32_format;
  if (lower.digits >= call_.arithmetic.compute.digits) return assessment;
  Call coarser = call_;
  coarser.arithmetic.compute = lower;
  const Assessment lenient = judge_with(coarser, got, labels);
  if (lenient.faults.empty() && !lenient.inconclusive) {
    const std::string type(is_16_bit ? name_of(storage_dtype(call_)) : "tf32");
    assessment.faults.front().diagnosis.push_back(
        "would pass at lower compute precision, if the plugin declared " + type);
  }
  return assessment;
}

Assessment NodeJudge::judge_with(const Call& call, const Operands& got,
                                 const std::vector<std::string>& labels) const {
  const Standard standard{
      {}, oracle_.instance().spec().strict, call.arithmetic.compute, flushed_dtypes_};
  const ExpectationPtr expected = expect(call, incoming_);
  Assessment assessment = compare(*expected, got, labels, standard);
  if (assessment.faults.empty()) return assessment;

  Call flushed = call;
  Operands flushed_incoming = incoming_ != nullptr ? *incoming_ : Operands{};
  const bool inputs_differ = flush_subnormals(flushed.inputs, flushed_dtypes_);
  if (!flush_subnormals(flushed_incoming, flushed_dtypes_) && !inputs_differ) return assessment;
  try {
    if (oracle_.call(node_, flushed.inputs).output_types != call.output_types) return assessment;
  } catch (const InvalidCall&) {
    return assessment;
  }
  const ExpectationPtr alternative =
      expect(flushed, incoming_ != nullptr ? &flushed_incoming : nullptr);
  return compare(*expected, got, labels, standard, alternative.get());
}

ExpectationPtr NodeJudge::expect(const Call& call, const Operands* incoming) const {
  return incoming != nullptr ? oracle_.gradients(node_, call, *incoming)
                             : oracle_.outputs(node_, call);
}

}  // namespace opconform
