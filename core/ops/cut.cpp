#include "core/ops/cut.hpp"

#include <algorithm>
#include <map>

namespace opconform {
namespace {

using InputAxes = std::vector<std::optional<int64_t>>;
/// Empty if there is no cut. Inputs past the end stay whole.
using CutRule = InputAxes (*)(const Call&, int64_t axis);

// The axis of input i that is broadcast to `axis` of `rank`, unless it is stretched there.
std::optional<int64_t> aligned_axis(const Call& call, size_t i, int64_t axis, int64_t rank) {
  if (!call.has_input(i)) return std::nullopt;
  const int64_t own = axis - rank + call.input(i).rank();
  return own >= 0 && call.input(i).dim(own) != 1 ? std::optional(own) : std::nullopt;
}

int64_t output_rank(const Call& call) { return std::ssize(call.output_types[0].shape); }

InputAxes cut_broadcast(const Call& call, int64_t axis) {
  InputAxes axes;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    axes.push_back(aligned_axis(call, i, axis, output_rank(call)));
  return axes;
}

InputAxes first_if(bool condition, int64_t axis) {
  return condition ? InputAxes{axis} : InputAxes{};
}

bool is_among(const Shape& axes, int64_t axis, int64_t rank) {
  return std::ranges::any_of(axes, [&](int64_t each) { return from_end(each, rank) == axis; });
}

InputAxes cut_beside_axis(const Call& call, int64_t axis) {
  return first_if(axis != call.axis(), axis);
}

// For an op that lists the axes which it changes in this input.
template <size_t Position>
InputAxes cut_beside_listed(const Call& call, int64_t axis) {
  return first_if(call.has_input(Position) &&
                      !is_among(call.input(Position).integers(), axis, output_rank(call)),
                  axis);
}

InputAxes cut_kept(const Call& call, const Shape& reduced, int64_t axis) {
  const int64_t rank = call.input(0).rank();
  if (call.flag("keepdims")) return first_if(!is_among(reduced, axis, rank), axis);
  for (int64_t own = 0; own < rank; ++own) {
    if (!is_among(reduced, own, rank) && axis-- == 0) return {own};
  }
  return {};
}

InputAxes cut_reduction(const Call& call, int64_t axis) {
  if (!call.has_input(1) || call.input(1).size() == 0) return {};
  return cut_kept(call, call.input(1).integers(), axis);
}

InputAxes cut_search(const Call& call, int64_t axis) { return cut_kept(call, {call.axis()}, axis); }

InputAxes cut_rows(const Call& call, int64_t axis) {
  return axis < call.axis() ? cut_broadcast(call, axis) : InputAxes{};
}

InputAxes cut_batch(const Call& /*call*/, int64_t axis) { return first_if(axis == 0, 0); }

InputAxes cut_batch_norm(const Call& call, int64_t axis) {
  return call.flag("training_mode") ? InputAxes{} : cut_batch(call, axis);
}

// MaxPool's indices count through the whole tensor.
InputAxes cut_planes(const Call& call, int64_t axis) {
  return first_if(axis < 2 && !call.wants_output(1), axis);
}

InputAxes cut_convolution(const Call& call, int64_t axis) {
  return axis == 1 && call.integer("group") == 1 ? InputAxes{std::nullopt, 0, 0}
                                                 : cut_batch(call, axis);
}

InputAxes cut_matmul(const Call& call, int64_t axis) {
  if (call.input(0).rank() < 2 || call.input(1).rank() < 2) return {};
  InputAxes axes = cut_broadcast(call, axis);
  if (axis == output_rank(call) - 1) axes[0].reset();
  if (axis == output_rank(call) - 2) axes[1].reset();
  return axes;
}

InputAxes cut_gemm(const Call& call, int64_t axis) {
  if (call.input(0).rank() != 2) return {};
  InputAxes axes{std::nullopt, std::nullopt, aligned_axis(call, 2, axis, 2)};
  axes[axis] = call.flag(axis == 0 ? "transA" : "transB") ? 1 - axis : axis;
  return axes;
}

InputAxes cut_activations(const Call& call, int64_t axis) {
  return first_if(axis + 1 < output_rank(call), axis);
}

InputAxes cut_attention(const Call& call, int64_t axis) {
  return axis == 0 ? InputAxes{0, 0, 0, aligned_axis(call, 3, 0, 4), 0, 0, 0} : InputAxes{};
}

InputAxes cut_transpose(const Call& call, int64_t axis) {
  return {call.has("perm") ? call.integers("perm").at(axis) : output_rank(call) - 1 - axis};
}

InputAxes cut_concat(const Call& call, int64_t axis) {
  return InputAxes(axis != call.axis() ? call.inputs.size() : 0, axis);
}

InputAxes cut_tile(const Call& call, int64_t axis) {
  return first_if(call.input(1).integer(axis) == 1, axis);
}

InputAxes cut_gather(const Call& call, int64_t axis) {
  const int64_t after_indices = call.axis() + call.input(1).rank();
  if (axis < call.axis()) return {axis};
  if (axis < after_indices) return {std::nullopt, axis - call.axis()};
  return {axis - after_indices + call.axis() + 1};
}

InputAxes cut_with_one_scale(const Call& call, int64_t axis) {
  return first_if(call.input(1).rank() == 0, axis);
}

const std::map<std::string_view, CutRule>& named_rules() {
  static const auto rules = [] {
    std::map<std::string_view, CutRule> all;
    const auto add = [&](CutRule rule, std::initializer_list<std::string_view> ops) {
      for (const std::string_view op : ops) all.emplace(op, rule);
    };
    add(cut_beside_axis, {"Softmax", "LogSoftmax", "Hardmax", "LpNormalization", "TopK", "Split"});
    add(cut_beside_listed<1>, {"CumSum", "CumProd"});
    add(cut_beside_listed<3>, {"Slice", "Pad"});
    add(cut_search, {"ArgMax", "ArgMin"});
    add(cut_rows, {"LayerNormalization", "RMSNormalization"});
    add(cut_batch, {"ConvTranspose", "InstanceNormalization", "GroupNormalization", "LRN",
                    "DepthToSpace", "SpaceToDepth"});
    add(cut_batch_norm, {"BatchNormalization"});
    add(cut_planes,
        {"MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"});
    add(cut_convolution, {"Conv"});
    add(cut_matmul, {"MatMul"});
    add(cut_gemm, {"Gemm"});
    add(cut_activations, {"com.microsoft.MatMulNBits"});
    add(cut_attention, {"Attention"});
    add(cut_transpose, {"Transpose"});
    add(cut_concat, {"Concat"});
    add(cut_tile, {"Tile"});
    add(cut_gather, {"Gather"});
    add(cut_with_one_scale, {"QuantizeLinear", "DequantizeLinear"});
    return all;
  }();
  return rules;
}

CutRule rule_for(const Op& op) {
  if (const auto found = named_rules().find(op.name); found != named_rules().end())
    return found->second;
  if (op.name.starts_with("Reduce")) return cut_reduction;
  const bool is_elementwise =
      op.family == "Activation" || op.family == "Unary" || op.family == "Broadcasting";
  return is_elementwise && op.find_attribute("axis") == nullptr ? cut_broadcast : nullptr;
}

}  // namespace

bool can_be_cut(const Op& op) { return rule_for(op) != nullptr; }

std::optional<Cut> cut_along(const Call& call, int64_t axis) {
  const CutRule rule = rule_for(*call.op);
  const auto has_lod = [](const TensorPtr& input) { return input && !input->lod().empty(); };
  if (rule == nullptr || axis >= output_rank(call) || std::ranges::any_of(call.inputs, has_lod))
    return std::nullopt;
  Cut cut{axis, rule(call, axis)};
  cut.input_axes.resize(call.inputs.size());
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.has_input(i)) cut.input_axes[i].reset();
  }
  const bool cuts_any =
      std::ranges::any_of(cut.input_axes, [](const auto& own) { return own.has_value(); });
  return cuts_any ? std::optional(cut) : std::nullopt;
}

Operands inputs_of_slab(const Call& call, const Cut& cut, int64_t first, int64_t count) {
  Operands inputs = call.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (const std::optional<int64_t> axis = cut.input_axes[i])
      inputs[i] = share(part_of(*inputs[i], {*axis, first, count}));
  }
  return inputs;
}

}  // namespace opconform
