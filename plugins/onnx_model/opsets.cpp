#include "plugins/onnx_model/opsets.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace opconform::onnx_model {
namespace {

using sdk::CallView;
using Condition = bool (*)(const CallView&);

// `ops` has names with spaces between them.
bool lists(std::string_view ops, const CallView& call) {
  const std::string_view op = call.op();
  for (size_t at = ops.find(op); at != std::string_view::npos; at = ops.find(op, at + 1)) {
    const size_t end = at + op.size();
    if ((at == 0 || ops[at - 1] == ' ') && (end == ops.size() || ops[end] == ' ')) return true;
  }
  return false;
}

// ---- Ops

struct NewOps {
  int opset;
  std::string_view ops;
};

// GroupNormalization is left out: before 21 it scaled each group, and ONNX has withdrawn that.
constexpr int opset_of_other_ops = 21;
constexpr auto new_ops = std::to_array<NewOps>({
    {oldest_opset,
     "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization "
     "Cast Ceil Clip Concat ConstantOfShape Conv ConvInteger ConvTranspose Cos Cosh CumSum "
     "DepthToSpace DequantizeLinear Div Elu Equal Erf Exp Expand Flatten Floor Gather "
     "GatherElements GatherND Gemm GlobalAveragePool GlobalMaxPool Greater HardSigmoid Identity "
     "InstanceNormalization IsInf IsNaN LeakyRelu Less Log LogSoftmax MatMul MatMulInteger Max "
     "MaxPool Mean Min Mod Mul Neg Not OneHot Or PRelu Pad Pow QLinearConv QLinearMatMul "
     "QuantizeLinear Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax "
     "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize "
     "ReverseSequence RoiAlign Round ScatterElements ScatterND Selu Shape Sigmoid Sign Sin Sinh "
     "Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh "
     "ThresholdedRelu Tile TopK Transpose Unsqueeze Where Xor"},
    {12, "Celu GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"},
    {14, "HardSwish Trilu"},
    {16, "GridSample"},
    {17, "LayerNormalization"},
    {18, "Mish"},
    {20, "Gelu"},
});

// ---- Dtypes

constexpr uint32_t bf16 = OC_BIT(OC_BFLOAT16);
constexpr uint32_t halves = OC_BIT(OC_FLOAT16) | bf16;
constexpr uint32_t integers_8 = OC_BIT(OC_INT8) | OC_BIT(OC_UINT8);
constexpr uint32_t integers_16 = OC_BIT(OC_INT16) | OC_BIT(OC_UINT16);
constexpr uint32_t integers = integers_8 | integers_16 | OC_BIT(OC_INT32) | OC_BIT(OC_UINT32) |
                              OC_BIT(OC_INT64) | OC_BIT(OC_UINT64);
constexpr int first_opset_with_bf16 = 13;

struct NewDtypes {
  int opset;
  uint32_t dtypes;
  std::string_view ops;
};

constexpr auto new_dtypes = std::to_array<NewDtypes>({
    {12, integers, "Clip Max Min Pow"},
    {12, integers_8, "MaxPool ReduceMax ReduceMin"},
    {13, OC_BIT(OC_BOOL), "Pad"},
    {14, integers, "Relu"},
    {14, integers_8 | integers_16, "Add Div Mul Sub"},
    {14, bf16, "BatchNormalization"},
    {14, halves, "CumSum"},
    {16, bf16, "GreaterOrEqual LeakyRelu LessOrEqual PRelu Where"},
    {19, halves, "DequantizeLinear QuantizeLinear"},
    {20, bf16, "ConstantOfShape"},
    {20, halves, "IsInf"},
    {20, OC_BIT(OC_BOOL), "ReduceMax ReduceMin"},
    {21, halves, "QLinearMatMul"},
    {21, integers_16, "DequantizeLinear QuantizeLinear"},
    {22, bf16,
     "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh Elu "
     "GlobalAveragePool GlobalMaxPool GridSample HardSigmoid HardSwish InstanceNormalization "
     "MaxPool Mish NegativeLogLikelihoodLoss RoiAlign Round Selu Sin Sinh Softplus Softsign Tan "
     "ThresholdedRelu"},
    {24, bf16, "TopK"},
    {27, halves, "Range"},
    {28, bf16, "OneHot ReverseSequence"},
    {28, halves | OC_BIT(OC_FLOAT64), "Celu"},
});

// The opset from which every op that has a small type has this one.
int first_opset_with(oc_dtype dtype) {
  if (dtype == OC_FLOAT6_E2M3FN || dtype == OC_FLOAT6_E3M2FN) return 28;
  if (dtype == OC_INT2 || dtype == OC_UINT2) return 25;
  if (dtype == OC_FLOAT8_E8M0FNU) return 24;
  return dtype == OC_FLOAT4_E2M1FN ? 23 : 21;
}

// Those of the inputs, and that of an output which an attribute decides.
uint32_t dtypes_in(const CallView& call) {
  uint32_t dtypes = 0;
  for (size_t i = 0; i < call.input_count(); ++i) {
    if (call.input(i)) dtypes |= OC_BIT(call.input(i).dtype());
  }
  if (call.op() == "Cast") dtypes |= OC_BIT(call.dtype("to"));
  if (call.op() == "QuantizeLinear" && call.has("output_dtype"))
    dtypes |= OC_BIT(call.dtype("output_dtype"));
  if (call.op() == "ConstantOfShape") dtypes |= OC_BIT(call.tensor("value").dtype());
  return dtypes;
}

// ---- Attributes

bool has_no_dilation(const CallView& call) {
  return std::ranges::all_of(call.integers("dilations"), [](int64_t step) { return step == 1; });
}

bool resizes_all_axes(const CallView& call) {
  const sdk::Dims axes = call.integers("axes");
  const int64_t rank = call.input(0).rank();
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    if (axes[i] != i && axes[i] != i - rank) return false;
  }
  return std::ssize(axes) == rank;
}

bool splits_evenly(const CallView& call) {
  return call.input(0).dim(call.integer("axis")) % call.integer("num_outputs") == 0;
}

bool has_list(const CallView& call) { return call.input(1) && call.input(1).element_count() > 0; }

bool reduces(const CallView& call) {
  return has_list(call) || call.integer("noop_with_empty_axes") == 0;
}

constexpr std::string_view other_reductions =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSumSquare";
constexpr std::string_view quantisers = "DequantizeLinear QuantizeLinear";

struct NewAttribute {
  int opset;
  std::string_view ops;
  std::string_view name;
  /// Whether the call means the same without it. By default, if it is 0.
  Condition is_idle = nullptr;
};

constexpr auto new_attributes = std::to_array<NewAttribute>({
    {12, "ArgMax ArgMin", "select_last_index"},
    {12, "GatherND", "batch_dims"},
    {13, "ReduceSum", "noop_with_empty_axes", reduces},
    {13, quantisers, "axis", [](const CallView& call) { return call.input(1).rank() == 0; }},
    {14, "BatchNormalization", "training_mode"},
    {14, "Reshape", "allowzero"},
    {15, "Shape", "start"},
    {15, "Shape", "end",
     [](const CallView& call) { return call.integer("end") >= call.input(0).rank(); }},
    {16, "RoiAlign", "coordinate_transformation_mode",
     [](const CallView& call) {
       return call.text("coordinate_transformation_mode") == "output_half_pixel";
     }},
    {16, "ScatterElements ScatterND", "reduction",
     [](const CallView& call) { return call.text("reduction") == "none"; }},
    {18, other_reductions, "noop_with_empty_axes", reduces},
    {18, "Resize", "antialias"},
    {18, "Resize", "axes", resizes_all_axes},
    {18, "Resize", "keep_aspect_ratio_policy",
     [](const CallView& call) { return call.text("keep_aspect_ratio_policy") == "stretch"; }},
    {18, "Split", "num_outputs", splits_evenly},
    {19, "AveragePool", "dilations", has_no_dilation},
    {19, "Cast QuantizeLinear", "saturate",
     [](const CallView& call) { return call.integer("saturate") == 1; }},
    {21, quantisers, "block_size"},
    {21, "QuantizeLinear", "output_dtype", [](const CallView& /*call*/) { return false; }},
});

bool needs(const NewAttribute& attribute, const CallView& call) {
  if (!lists(attribute.ops, call) || !call.has(attribute.name)) return false;
  return attribute.is_idle != nullptr ? !attribute.is_idle(call)
                                      : call.integer(attribute.name) != 0;
}

// ---- Second inputs that were attributes

struct NewInput {
  int opset;
  std::string_view ops;
  std::string_view name;
};

constexpr auto new_inputs = std::to_array<NewInput>({
    {13, "ReduceSum Squeeze Unsqueeze", "axes"},
    {13, "Split", "split"},
    {18, other_reductions, "axes"},
});

// ---- Other forms of a call

// Before opset 13 all the axes from `axis` on counted as one.
bool has_longer_axes_behind(const CallView& call) {
  const sdk::TensorView x = call.input(0);
  const int64_t axis = call.integer("axis");
  for (int64_t i = (axis < 0 ? axis + x.rank() : axis) + 1; i < x.rank(); ++i) {
    if (x.dim(i) != 1) return true;
  }
  return false;
}

// Before opset 22, `ceil_mode` kept a last window that starts past the input.
bool drops_a_window(const CallView& call) {
  if (call.integer("ceil_mode") == 0 || call.text("auto_pad").starts_with("SAME")) return false;
  const sdk::Dims kernel = call.integers("kernel_shape");
  const sdk::Dims strides = call.integers("strides");
  const sdk::Dims dilations = call.integers("dilations");
  const sdk::Dims pads = call.integers("pads");
  for (size_t i = 0; i < kernel.size(); ++i) {
    const int64_t end = pads[i] + call.input(0).dim(static_cast<int64_t>(i) + 2);
    const int64_t room = end + pads[kernel.size() + i] - (kernel[i] - 1) * dilations[i] - 1;
    if ((room + strides[i] - 1) / strides[i] * strides[i] >= end) return true;
  }
  return false;
}

template <size_t position>
bool differs_in_dtype(const CallView& call) {
  return call.input(position).dtype() != call.input(0).dtype();
}

struct NewForm {
  int opset;
  std::string_view ops;
  Condition applies;
};

constexpr auto new_forms = std::to_array<NewForm>({
    {12, "Pow", differs_in_dtype<1>},
    {13, "LogSoftmax Softmax", has_longer_axes_behind},
    {13, "Squeeze Unsqueeze",
     [](const CallView& call) { return call.input(1) && !has_list(call); }},
    {14, "BatchNormalization", differs_in_dtype<3>},
    {15, "BatchNormalization", differs_in_dtype<1>},
    {15, "Pow", [](const CallView& call) { return call.input(1).dtype() == OC_BFLOAT16; }},
    {18, "Pad", [](const CallView& call) { return static_cast<bool>(call.input(3)); }},
    {18, "ScatterElements ScatterND",
     [](const CallView& call) {
       return call.text("reduction") == "max" || call.text("reduction") == "min";
     }},
    {19, "Pad", [](const CallView& call) { return call.text("mode") == "wrap"; }},
    {19, "QuantizeLinear", [](const CallView& call) { return call.input(1).dtype() == OC_INT32; }},
    {19, "Resize",
     [](const CallView& call) {
       return call.text("coordinate_transformation_mode") == "half_pixel_symmetric";
     }},
    {20, "GridSample", [](const CallView& call) { return call.input(0).rank() != 4; }},
    {22, "AveragePool MaxPool", drops_a_window},
    {23, "QuantizeLinear", differs_in_dtype<1>},
});

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

// The ops and forms that came after opset 21.
int late_opset(const sdk::CallView& call) {
  const std::string_view op = call.op();
  if (call.has("left_window_size") || call.has("right_window_size")) return 25;
  if (op == "Log1p" || op == "Expm1" || op == "LogCumSumExp" || op == "HammingWindow") return 29;
  if (op == "MeanVarianceNormalization" && call.real("epsilon") != 1e-9F) return 29;
  if (op == "BitShift" && !sdk::is_unsigned(call.input(0).dtype())) return 28;
  if (op == "Einsum" && call.input(0).dtype() == OC_BFLOAT16) return 28;
  if (op == "Einsum" && std::ranges::any_of(call.text("equation"), is_capital)) return 28;
  if (op == "Range" && call.has("stash_type")) return 27;
  if (op == "BitCast" || op == "CumProd") return 26;
  if (op == "TensorScatter") return 24;
  if (op == "CausalConvWithState") return call.integer("dilation") == 1 ? 27 : 29;
  if (op == "LinearAttention") return call.integer("v_num_heads") == 0 && !call.output(2) ? 27 : 29;
  if (op == "SwiGLU") return 28;
  if (op == "GeGLU" || op == "GroupedMatMul") return 29;
  if (op == "Pack" || op == "Unpack" || op == "DequantizePacked") return 29;
  if (op == "Mod" && call.revision() > 1) return 28;
  if (op == "SpaceToDepth" && call.has("mode")) return 28;
  if (op == "Gemm" && call.input(0).rank() != 2) return 29;
  if (op.starts_with("Scatter") && call.text("reduction") == "mean") return 29;
  if ((op == "GatherND" || op == "ScatterND") && call.input(1).dtype() == OC_INT32) return 29;
  if (op == "Swish" || (op == "Attention" && call.input(6))) return 24;
  if (op == "Cast" && call.text("round_mode") != "up") return 24;
  if (op == "Attention" || op == "RMSNormalization" || op == "RotaryEmbedding") return 23;
  if (call.has("precision") || (op == "DequantizeLinear" && call.has("output_dtype"))) return 23;
  return 0;
}

}  // namespace

int first_opset(const CallView& call) {
  const auto* known =
      std::ranges::find_if(new_ops, [&](const NewOps& row) { return lists(row.ops, call); });
  int opset = known != new_ops.end() ? known->opset : opset_of_other_ops;
  const auto raise_to = [&](int later, bool is_needed) {
    if (is_needed) opset = std::max(opset, later);
  };
  const uint32_t dtypes = dtypes_in(call);
  raise_to(first_opset_with_bf16, (dtypes & bf16) != 0);
  for (oc_dtype small = OC_FLOAT8_E4M3FN; small <= OC_UINT2; ++small)
    raise_to(first_opset_with(small), sdk::has_code(dtypes, small));
  for (const NewDtypes& row : new_dtypes)
    raise_to(row.opset, (dtypes & row.dtypes) != 0 && lists(row.ops, call));
  for (const NewAttribute& row : new_attributes) raise_to(row.opset, needs(row, call));
  for (const NewInput& row : new_inputs)
    raise_to(row.opset, lists(row.ops, call) && call.input(1) && !call.input(1).has_values());
  for (const NewForm& row : new_forms)
    raise_to(row.opset, lists(row.ops, call) && row.applies(call));
  return std::max(opset, late_opset(call));
}

OlderForm form_in(int opset, const CallView& call) {
  OlderForm form;
  for (const NewAttribute& row : new_attributes) {
    if (opset < row.opset && lists(row.ops, call)) form.attributes_left_out.push_back(row.name);
  }
  for (const NewInput& row : new_inputs) {
    if (opset >= row.opset || !lists(row.ops, call)) continue;
    form.list_name = row.name;
    if (has_list(call)) form.list = call.input(1).integer_values();
  }
  if (opset < 20 && call.op() == "GridSample" && call.text("mode") != "nearest") {
    form.attributes_left_out.emplace_back("mode");
    form.mode = "bi" + std::string(call.text("mode"));
  }
  if (opset < 13 && call.op() == "Resize") form.required_inputs = 3;
  return form;
}

int ir_version_of(int opset) {
  constexpr std::array first_opsets_from_7{12, 15, 19, 21};
  return 6 + static_cast<int>(std::ranges::count_if(first_opsets_from_7,
                                                    [&](int first) { return opset >= first; }));
}

int needed_ir_version(const oc_call& call) {
  constexpr std::array<std::pair<oc_dtype, int>, 6> late_dtypes{{{OC_FLOAT4_E2M1FN, 11},
                                                                 {OC_FLOAT8_E8M0FNU, 12},
                                                                 {OC_INT2, 13},
                                                                 {OC_UINT2, 13},
                                                                 {OC_FLOAT6_E2M3FN, 14},
                                                                 {OC_FLOAT6_E3M2FN, 14}}};
  int needed = 0;
  for (const auto& operands :
       {std::span(call.inputs, call.input_count), std::span(call.outputs, call.output_count)}) {
    for (const oc_tensor* operand : operands) {
      for (const auto& [dtype, version] : late_dtypes)
        if (operand != nullptr && operand->dtype == dtype) needed = std::max(needed, version);
    }
  }
  return needed;
}

}  // namespace opconform::onnx_model
