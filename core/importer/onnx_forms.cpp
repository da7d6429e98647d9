#include "core/importer/onnx_forms.hpp"

#include <algorithm>

namespace opconform::importer {
namespace {

ValuePtr band_part(const Call& call, ValuePtr x, const StepBuilder& build) {
  const int64_t size = std::max(call.input(0).dim(-1), call.input(0).dim(-2));
  for (const int64_t keeps_upper : {1, 0}) {
    const int64_t given = call.input(keeps_upper == 1 ? 1 : 2).integer(0);
    const auto width = static_cast<double>(given < 0 ? size : std::min(given, size));
    x = build.op("Trilu", {x, scalar_constant(keeps_upper == 1 ? -width : width)},
                 {{"upper", keeps_upper}});
  }
  return x;
}

// ONNX's takes the batch and the time only on the first two axes.
ValuePtr reverse_sequence(const Call& call, const GraphValues& inputs, const StepBuilder& build) {
  const int64_t batch = call.axis("batch_axis");
  const int64_t time = call.axis("time_axis");
  const ValuePtr lengths = build.cast(inputs[1], DType::int64);
  if (batch < 2 && time < 2) {
    return build.op("ReverseSequence", {inputs[0], lengths},
                    {{"batch_axis", batch}, {"time_axis", time}});
  }
  Integers there{time, batch};
  for (int64_t axis = 0; axis < call.input(0).rank(); ++axis) {
    if (axis != time && axis != batch) there.push_back(axis);
  }
  Integers back(there.size());
  for (int64_t axis = 0; axis < std::ssize(there); ++axis) back[there[axis]] = axis;
  const ValuePtr moved = build.op("Transpose", {inputs[0]}, {{"perm", there}});
  return build.op("Transpose", {build.op("ReverseSequence", {moved, lengths})}, {{"perm", back}});
}

// Each row gathers its context, with an added row of zeros for what is outside its sequence.
ValuePtr sequence_conv(const Call& call, const GraphValues& inputs, const StepBuilder& build) {
  const Tensor& x = call.input(0);
  const int64_t length = call.integer("context_length");
  const Integers& starts = x.lod().front();
  Integers rows;
  for (size_t sequence = 0; sequence + 1 < starts.size(); ++sequence) {
    for (int64_t t = starts[sequence]; t < starts[sequence + 1]; ++t) {
      for (int64_t k = 0; k < length; ++k) {
        const int64_t row = t + call.integer("context_start") + k;
        rows.push_back(row >= starts[sequence] && row < starts[sequence + 1] ? row : x.dim(0));
      }
    }
  }
  const ValuePtr padded = build.op("Pad", {inputs[0], integer_constant({0, 0, 1, 0})});
  const ValuePtr contexts = build.op("Gather", {padded, integer_constant(rows)});
  return build.op("MatMul", {build.reshaped(contexts, {x.dim(0), length * x.dim(1)}), inputs[1]});
}

}  // namespace

GraphValues apply_in_onnx(const Call& call, const GraphValues& inputs, const StepBuilder& build) {
  const std::string& op = call.op->name;
  if (op == "Relu6") {
    const DType dtype = call.input(0).dtype();
    return {build.op("Clip", {inputs[0], scalar_constant(call.real("min"), dtype),
                              scalar_constant(call.real("max"), dtype)})};
  }
  if (op == "ConvertLayout") return {build.op("Identity", inputs)};
  if (op == "MatrixBandPart") return {band_part(call, inputs[0], build)};
  if (op == "ReverseSequence") return {reverse_sequence(call, inputs, build)};
  if (op == "SequenceConv") return {sequence_conv(call, inputs, build)};
  return build.apply({call.op, call.attributes, inputs, call.wanted_outputs});
}

}  // namespace opconform::importer
