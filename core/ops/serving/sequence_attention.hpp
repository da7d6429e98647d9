// What GroupQueryAttention and PagedAttention share: causal attention within one sequence, whose
// keys have been collected from wherever they are cached. The formulas are those of Attention.
#pragma once

#include <functional>
#include <vector>

#include "core/ops/draw.hpp"
#include "core/ops/op.hpp"

namespace opconform::serving {

inline constexpr size_t head_sink_input = 11;

struct HeadSizes {
  explicit HeadSizes(const Call& call)
      : heads(call.integer("num_heads")),
        kv_heads(call.integer("kv_num_heads")),
        size(call.input(0).dim(-1) / heads) {}

  int64_t heads;
  int64_t kv_heads;
  int64_t size;
};

/// Its queries are its last tokens.
struct Sequence {
  using Rows = std::function<const double*(int64_t head, int64_t token)>;

  int64_t query_count = 0;
  int64_t key_count = 0;
  Rows queries;
  Rows keys;
  Rows values;
  /// What is added to a score, if anything.
  std::function<double(int64_t head, int64_t query, int64_t key)> bias;
};

/// Sets rows of heads · size elements, the first of them at `start`.
void attend(const Call& call, const Sequence& sequence, int64_t start, Expected& y);

/// Has the attributes and the constraints that both ops have. `inputs` come after query, key and
/// value.
Op sequence_attention_op(int64_t rank, std::vector<Input> inputs);
Constraint are_left_out(const std::string& names, std::vector<size_t> inputs);

struct DrawnHeads {
  int64_t heads;
  int64_t kv_heads;
  int64_t size;
};

/// Draws the attributes, and query, key and value with these leading axes.
DrawnHeads draw_projections(Draw& draw, const Shape& tokens);
/// The next input, which is NaN where `is_used` says that an element is not.
void draw_cache(Draw& draw, const Shape& shape, const std::function<bool(const Index&)>& is_used);
/// Leaves out the inputs before head_sink, and at times draws that.
void draw_sinks(Draw& draw, int64_t heads);

}  // namespace opconform::serving
