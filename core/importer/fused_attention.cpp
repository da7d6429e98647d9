#include "core/importer/fused_attention.hpp"

#include <algorithm>

#include "core/importer/loops.hpp"

namespace opconform::importer {
namespace {

int64_t dim_of(const ValuePtr& value, size_t axis) { return value->type.shape.at(axis); }

int64_t head_count(FusedNode& node, const std::string& attribute) {
  const int64_t heads = node.integer(attribute, 0);
  if (heads < 1 || heads > max_elements) node.refuse(attribute + " must be at least 1");
  return heads;
}

GraphValues split_last_axis(const FusedNode& node, const ValuePtr& value, const Integers& sizes) {
  return node.op_with_outputs("Split", sizes.size(), {value, integer_constant(sizes)},
                              {{"axis", int64_t{-1}}});
}

// The operands of ONNX's Attention. Q, K and V are [batch, length, hidden].
struct AttentionParts {
  int64_t key_count() const { return dim_of(k, 1) + (past_key ? dim_of(past_key, 2) : 0); }

  ValuePtr q;
  ValuePtr k;
  ValuePtr v;
  ValuePtr bias;
  ValuePtr past_key;
  ValuePtr past_value;
};

// Gives the output, and the present keys and values if the node lists any.
GraphValues attend(FusedNode& node, const AttentionParts& parts, int64_t heads, int64_t kv_heads,
                   Attributes attributes) {
  attributes.insert({{"q_num_heads", heads}, {"kv_num_heads", kv_heads}});
  if (const float scale = node.real("scale", 0); scale != 0) attributes.emplace("scale", scale);
  return node.op_with_outputs(
      "Attention", node.lists_output(1) || node.lists_output(2) ? 3 : 1,
      {parts.q, parts.k, parts.v, parts.bias, parts.past_key, parts.past_value}, attributes);
}

// It is [batch] with the count of keys, [batch, keys] or [batch, queries, keys]. A hidden key is
// not dropped, but has a large number taken from its score.
void add_key_mask(FusedNode& node, const ValuePtr& mask, AttentionParts& parts) {
  const float filter = node.real("mask_filter_value", -10000);
  if (!mask) return;
  const int64_t batch = dim_of(parts.q, 0);
  const int64_t keys = parts.key_count();
  ValuePtr is_seen;
  if (mask->type.shape == Shape{batch}) {
    const ValuePtr counts = node.reshaped(node.cast(mask, DType::int64), {batch, 1});
    is_seen = node.op("Less", {positions_from(0, 1, keys), counts});
  } else if (mask->type.shape.size() == 2 || mask->type.shape.size() == 3) {
    is_seen = node.op("Greater", {mask, scalar_constant(0, mask->type.dtype)});
  } else {
    node.refuse("this form of mask is not supported");
  }
  const int64_t rows = is_seen->type.shape.size() == 3 ? dim_of(is_seen, 1) : 1;
  const DType dtype = parts.q->type.dtype;
  const ValuePtr bias =
      node.op("Where", {node.reshaped(is_seen, {batch, 1, rows, keys}), scalar_constant(0, dtype),
                        scalar_constant(filter, dtype)});
  parts.bias = parts.bias ? node.op("Add", {parts.bias, bias}) : bias;
}

ValuePtr rotated(const FusedNode& node, const ValuePtr& x, const GraphValues& caches,
                 const ValuePtr& positions, int64_t heads, int64_t interleaved) {
  Attributes attributes{{"interleaved", interleaved},
                        {"rotary_embedding_dim", 2 * dim_of(caches[0], 1)}};
  if (x->type.shape.size() == 3) attributes.emplace("num_heads", heads);
  return node.op("RotaryEmbedding", {x, caches[0], caches[1], positions}, attributes);
}

// A cache that is allocated ahead, or a batch of unequal lengths, has slots that are not attended.
void require_full_cache(FusedNode& node, const AttentionParts& parts) {
  const ValuePtr last_keys = node.input(5);
  const auto is_last = [&](int64_t key) { return key == parts.key_count() - 1; };
  if (only_element(node.input(6), "total_sequence_length") != parts.key_count() ||
      !last_keys->is_known() || !std::ranges::all_of(last_keys->load()->integers(), is_last)) {
    node.refuse("padding, and a cache with unused slots, are not supported");
  }
}

}  // namespace

ValuePtr positions_from(int64_t first, int64_t batch, int64_t length) {
  Tensor positions({DType::int64, {batch, length}});
  for (int64_t i = 0; i < positions.size(); ++i)
    positions.set_integer(i, std::min(first, max_elements) + i % length);
  return known_value(share(std::move(positions)), Origin::shapes);
}

GraphValues attention_with_projections(FusedNode& node) {
  node.accept_defaults({{"do_rotary", int64_t{0}}, {"past_present_share_buffer", int64_t{0}}});
  const ValuePtr weights = node.input(1, 2);
  const ValuePtr all = node.plus_input(node.op("MatMul", {node.input(0, 3), weights}), 2);
  const Integers sizes =
      node.attribute<Integers>("qkv_hidden_sizes").value_or(Integers(3, dim_of(weights, 1) / 3));
  if (sizes.size() != 3) node.refuse("qkv_hidden_sizes must have three entries");
  const GraphValues qkv = split_last_axis(node, all, sizes);
  AttentionParts parts{qkv[0], qkv[1], qkv[2], node.optional_input(5)};
  if (node.optional_input(4)) {
    parts.past_key = node.op("Gather", {node.input(4, 5), scalar_constant(0)});
    parts.past_value = node.op("Gather", {node.input(4, 5), scalar_constant(1)});
  }
  add_key_mask(node, node.optional_input(3), parts);
  const int64_t heads = head_count(node, "num_heads");
  GraphValues outputs =
      attend(node, parts, heads, heads, {{"is_causal", node.integer("unidirectional", 0)}});
  if (!node.lists_output(1)) return {outputs[0]};
  for (const size_t i : {1, 2})
    outputs[i] = node.op("Unsqueeze", {outputs[i], integer_constant({0})});
  return {outputs[0], node.op("Concat", {outputs[1], outputs[2]}, {{"axis", int64_t{0}}})};
}

GraphValues multi_head_attention(FusedNode& node) {
  AttentionParts parts{node.input(0, 3), node.input(1, 3), node.input(2, 3),
                       node.optional_input(5)};
  if (const ValuePtr bias = node.optional_input(3)) {
    const GraphValues biases =
        split_last_axis(node, bias, {dim_of(parts.q, 2), dim_of(parts.k, 2), dim_of(parts.v, 2)});
    parts.q = node.op("Add", {parts.q, biases[0]});
    parts.k = node.op("Add", {parts.k, biases[1]});
    parts.v = node.op("Add", {parts.v, biases[2]});
  }
  if (node.optional_input(6)) {
    parts.past_key = node.input(6, 4);
    parts.past_value = node.input(7, 4);
  }
  add_key_mask(node, node.optional_input(4), parts);
  const int64_t heads = head_count(node, "num_heads");
  return attend(node, parts, heads, heads, {{"is_causal", node.integer("unidirectional", 0)}});
}

GraphValues group_query_attention(FusedNode& node) {
  node.accept_defaults({{"causal", int64_t{1}},
                        {"qk_output", int64_t{0}},
                        {"k_quant_type", "NONE"},
                        {"v_quant_type", "NONE"},
                        {"sliding_window_cache", int64_t{0}}});
  if (node.integer("smooth_softmax", 0) == 1) node.refuse("smooth_softmax is not supported");
  const int64_t heads = head_count(node, "num_heads");
  const int64_t kv_heads = head_count(node, "kv_num_heads");
  GraphValues qkv{node.input(0, 3)};
  if (node.optional_input(1)) {
    qkv.insert(qkv.end(), {node.input(1, 3), node.input(2, 3)});
  } else {
    const int64_t head = dim_of(qkv[0], 2) / (heads + 2 * kv_heads);
    qkv = split_last_axis(node, qkv[0], {heads * head, kv_heads * head, kv_heads * head});
  }
  AttentionParts parts{qkv[0], qkv[1], qkv[2], node.optional_input(10)};
  if (node.optional_input(3)) {
    parts.past_key = node.input(3, 4);
    parts.past_value = node.input(4, 4);
  }
  require_full_cache(node, parts);
  const int64_t interleaved = node.integer("rotary_interleaved", 0);
  if (node.integer("do_rotary", 0) != 0) {
    const GraphValues caches{node.input(7, 2), node.input(8, 2)};
    const int64_t length = dim_of(parts.q, 1);
    ValuePtr positions = node.optional_input(9);
    if (!positions)
      positions = positions_from(parts.key_count() - length, dim_of(parts.q, 0), length);
    parts.q = rotated(node, parts.q, caches, positions, heads, interleaved);
    parts.k = rotated(node, parts.k, caches, positions, kv_heads, interleaved);
  }
  Attributes attributes{{"is_causal", int64_t{1}}, {"softcap", node.real("softcap", 0)}};
  // ONNX Runtime's window counts the query's own position.
  if (const int64_t window = node.integer("local_window_size", -1); window > 0)
    attributes.emplace("left_window_size", window - 1);
  return attend(node, parts, heads, kv_heads, attributes);
}

GraphValues rotary_embedding(FusedNode& node) {
  node.accept_defaults({{"is_packed_batching", int64_t{0}}, {"scale", 1.0F}});
  const ValuePtr x = node.input(0);
  const size_t rank = x->type.shape.size();
  if (rank != 3 && rank != 4) node.refuse("its input must have rank 3 or 4");
  const GraphValues caches{node.input(2, 2), node.input(3, 2)};
  const int64_t width = std::max<int64_t>(2 * dim_of(caches[0], 1), 1);
  const int64_t stated_width = node.integer("rotary_embedding_dim", 0);
  if (stated_width != 0 && stated_width != width)
    node.refuse("its caches are wider than they need");
  const int64_t heads = node.integer("num_heads", 0);
  ValuePtr positions = node.input(1);
  // One position is that of the first token.
  if (positions->type.shape.size() < 2) {
    positions =
        positions_from(only_element(positions, "position_ids"), dim_of(x, 0), dim_of(x, rank - 2));
  }
  return {rotated(node, x, caches, positions, heads > 0 ? heads : dim_of(x, rank - 1) / width,
                  node.integer("interleaved", 0))};
}

}  // namespace opconform::importer
