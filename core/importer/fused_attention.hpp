// ONNX Runtime's attention ops, written out with ONNX's Attention and RotaryEmbedding.
#pragma once

#include "core/importer/fused_node.hpp"

namespace opconform::importer {

GraphValues attention_with_projections(FusedNode& node);
GraphValues multi_head_attention(FusedNode& node);
GraphValues group_query_attention(FusedNode& node);
GraphValues rotary_embedding(FusedNode& node);

/// [batch, length], with each row counting up from `first`.
ValuePtr positions_from(int64_t first, int64_t batch, int64_t length);

}  // namespace opconform::importer
