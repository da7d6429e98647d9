#include "core/importer/fused_ops.hpp"

#include <algorithm>
#include <numeric>

#include "core/importer/fused_attention.hpp"

namespace opconform::importer {
namespace {

ValuePtr times(const FusedNode& node, const ValuePtr& value, float factor) {
  return factor == 1 ? value : node.op("Mul", {value, scalar_constant(factor, value->type.dtype)});
}

// ---- Activations

GraphValues gelu(FusedNode& node) { return {node.op("Gelu", {node.plus_input(node.input(0), 1)})}; }

GraphValues fast_gelu(FusedNode& node) {
  return {node.op("Gelu", {node.plus_input(node.input(0), 1)}, {{"approximate", "tanh"}})};
}

GraphValues quick_gelu(FusedNode& node) {
  const ValuePtr x = node.input(0);
  return {node.op("Mul", {x, node.op("Sigmoid", {times(node, x, node.real("alpha", 1.702F))})})};
}

// The parameters are the activation's own attributes, in their order, or the bounds of a Clip.
ValuePtr activated(const FusedNode& node, const ValuePtr& x, const std::string& activation,
                   const std::vector<float>& parameters) {
  static const std::map<std::string_view, std::vector<std::string>> attributes_of{
      {"Elu", {"alpha"}},
      {"HardSigmoid", {"alpha", "beta"}},
      {"HardSwish", {}},
      {"LeakyRelu", {"alpha"}},
      {"Relu", {}},
      {"Selu", {"alpha", "gamma"}},
      {"Sigmoid", {}},
      {"Softplus", {}},
      {"Softsign", {}},
      {"Tanh", {}},
      {"ThresholdedRelu", {"alpha"}}};
  if (activation.empty()) return x;
  if (activation == "Clip" && parameters.size() == 2) {
    return node.op("Clip", {x, scalar_constant(parameters[0], x->type.dtype),
                            scalar_constant(parameters[1], x->type.dtype)});
  }
  const auto found = attributes_of.find(activation);
  if (found == attributes_of.end() || parameters.size() > found->second.size())
    node.refuse("the activation " + activation + " is not supported");
  Attributes attributes;
  for (size_t i = 0; i < parameters.size(); ++i)
    attributes.emplace(found->second[i], parameters[i]);
  return node.op(activation, {x}, attributes);
}

// ---- Products

GraphValues fused_conv(FusedNode& node) {
  const std::string activation = node.attribute<std::string>("activation").value_or("");
  const auto parameters = node.attribute<std::vector<float>>("activation_params");
  const ValuePtr y = node.op("Conv", {node.input(0), node.input(1), node.optional_input(2)},
                             node.other_attributes());
  return {activated(node, node.plus_input(y, 3), activation,
                    parameters.value_or(std::vector<float>{}))};
}

GraphValues fused_gemm(FusedNode& node) {
  const std::string activation = node.attribute<std::string>("activation").value_or("");
  std::vector<float> parameters;
  if (const auto alpha = node.attribute<float>("activation_alpha")) {
    parameters.push_back(*alpha);
    const char* second = activation == "Selu" ? "activation_gamma" : "activation_beta";
    if (const auto value = node.attribute<float>(second)) parameters.push_back(*value);
  }
  const ValuePtr y = node.op("Gemm", {node.input(0), node.input(1), node.optional_input(2)},
                             node.other_attributes());
  return {activated(node, y, activation, parameters)};
}

// transBatch moves the first axis behind the batch, and trans swaps the last two.
ValuePtr factor_of_fused_matmul(FusedNode& node, size_t i, const std::string& letter) {
  ValuePtr factor = node.input(i);
  const bool moves_batch = node.integer("transBatch" + letter, 0) != 0;
  const bool transposes = node.integer("trans" + letter, 0) != 0;
  Integers order(factor->type.shape.size());
  if (order.size() < 2 || !(moves_batch || transposes)) return factor;
  std::iota(order.begin(), order.end(), 0);
  if (moves_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (transposes) std::swap(order.back(), order[order.size() - 2]);
  return node.op("Transpose", {factor}, {{"perm", order}});
}

GraphValues fused_matmul(FusedNode& node) {
  const ValuePtr product = node.op(
      "MatMul", {factor_of_fused_matmul(node, 0, "A"), factor_of_fused_matmul(node, 1, "B")});
  return {times(node, product, node.real("alpha", 1))};
}

ValuePtr scaled_integer_product(const FusedNode& node, const GraphValues& factors_and_zero_points,
                                const ValuePtr& a_scale, const ValuePtr& b_scale) {
  const ValuePtr product = node.op("MatMulInteger", factors_and_zero_points);
  return node.op("Mul",
                 {node.cast(product, b_scale->type.dtype), node.op("Mul", {a_scale, b_scale})});
}

GraphValues matmul_integer_to_float(FusedNode& node) {
  const ValuePtr y = scaled_integer_product(
      node, {node.input(0), node.input(1), node.optional_input(4), node.optional_input(5)},
      node.input(2), node.input(3));
  return {node.plus_input(y, 6)};
}

GraphValues dynamic_quantize_matmul(FusedNode& node) {
  const GraphValues a = node.op_with_outputs("DynamicQuantizeLinear", 3, {node.input(0)});
  const ValuePtr y = scaled_integer_product(
      node, {a[0], node.input(1), a[2], node.optional_input(3)}, a[1], node.input(2));
  return {node.plus_input(y, 4)};
}

// ONNX Runtime had these before ONNX had their 16-bit types.
GraphValues quantize_linear(FusedNode& node) {
  return {node.op("QuantizeLinear", {node.input(0), node.input(1), node.optional_input(2)},
                  node.other_attributes())};
}

GraphValues dequantize_linear(FusedNode& node) {
  return {node.op("DequantizeLinear", {node.input(0), node.input(1), node.optional_input(2)},
                  node.other_attributes())};
}

// ---- Normalisations

Attributes epsilon_of(FusedNode& node) { return {{"epsilon", node.real("epsilon", 1e-12F)}}; }

GraphValues skip_layer_norm(FusedNode& node) {
  const ValuePtr sum = node.plus_input(node.op("Add", {node.input(0), node.input(1)}), 4);
  return {
      node.op("LayerNormalization", {sum, node.input(2), node.optional_input(3)}, epsilon_of(node)),
      nullptr, nullptr, sum};
}

GraphValues skip_rms_norm(FusedNode& node) {
  const ValuePtr sum = node.plus_input(node.op("Add", {node.input(0), node.input(1)}), 3);
  return {node.op("RMSNormalization", {sum, node.input(2)}, epsilon_of(node)), nullptr, nullptr,
          sum};
}

GraphValues rms_norm(FusedNode& node) {
  node.accept_defaults({{"stash_type", int64_t{1}}});
  return {node.op("RMSNormalization", {node.input(0), node.input(1)}, node.other_attributes())};
}

ValuePtr mask_lengths(FusedNode& node, int64_t batch) {
  const ValuePtr mask = node.optional_input(7);
  if (!mask) return known_value(share(Tensor({DType::int32, {batch}})), Origin::shapes);
  return node.op("ReduceSum", {mask, integer_constant({1})}, {{"keepdims", int64_t{0}}});
}

GraphValues embed_layer_norm(FusedNode& node) {
  const ValuePtr ids = node.input(0, 2);
  ValuePtr positions = node.optional_input(8);
  if (!positions) positions = positions_from(0, 1, ids->type.shape[1]);
  ValuePtr sum = node.op("Add", {node.op("Gather", {node.input(2), ids}),
                                 node.op("Gather", {node.input(3), positions})});
  if (const ValuePtr segments = node.optional_input(1))
    sum = node.op("Add", {sum, node.op("Gather", {node.input(4), segments})});
  const ValuePtr y =
      node.op("LayerNormalization", {sum, node.input(5), node.input(6)}, epsilon_of(node));
  node.attribute<int64_t>("mask_index_type");  // It says only whether that output is wanted.
  node.optional_input(7);
  return {y, node.lists_output(1) ? mask_lengths(node, ids->type.shape[0]) : nullptr, sum};
}

// An optional that holds a tensor is that tensor here.
GraphValues optional_has_element(FusedNode& node) {
  const ValuePtr answer = scalar_constant(node.optional_input(0) ? 1 : 0, DType::boolean);
  return {node.op("Identity", {answer})};
}

const std::map<std::string, Expansion, std::less<>> expansions{
    {"OptionalHasElement", optional_has_element},
    {"SimplifiedLayerNormalization", rms_norm},
    {"com.microsoft.Attention", attention_with_projections},
    {"com.microsoft.BiasGelu", gelu},
    {"com.microsoft.DequantizeLinear", dequantize_linear},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
    {"com.microsoft.FastGelu", fast_gelu},
    {"com.microsoft.FusedConv", fused_conv},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", fused_matmul},
    {"com.microsoft.Gelu", gelu},
    {"com.microsoft.GroupQueryAttention", group_query_attention},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.QuantizeLinear", quantize_linear},
    {"com.microsoft.QuickGelu", quick_gelu},
    {"com.microsoft.RotaryEmbedding", rotary_embedding},
    {"com.microsoft.SkipLayerNormalization", skip_layer_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm}};

}  // namespace

bool has_expansion(const std::string& op) { return expansions.contains(op); }

GraphValues expand(const OnnxNode& node, const GraphValues& inputs, const StepBuilder& build) {
  FusedNode fused(node, inputs, build);
  GraphValues outputs = expansions.at(node.op)(fused);
  fused.require_all_read();
  return outputs;
}

}  // namespace opconform::importer
