#include "core/ops/serving/sequence_attention.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/ops/common/exact_shape.hpp"
#include "core/ops/common/inner_call.hpp"
#include "core/ops/constraints.hpp"

namespace opconform::serving {
namespace {

// [1, heads, tokens + extra, size], with zeros in the extra rows.
TensorPtr collected(DType dtype, const Sequence::Rows& rows, const Shape& heads_tokens_size,
                    int64_t extra) {
  const int64_t tokens = heads_tokens_size[1];
  const int64_t size = heads_tokens_size[2];
  Tensor all({dtype, {1, heads_tokens_size[0], tokens + extra, size}});
  for_each_index(heads_tokens_size, [&](const Index& at, int64_t /*flat*/) {
    all.set((at[0] * (tokens + extra) + at[1]) * size + at[2], rows(at[0], at[1])[at[2]]);
  });
  return share(std::move(all));
}

// A sink is one more key, whose score is all bias and whose value is zero.
TensorPtr mask_of(const Call& call, const Sequence& sequence, int64_t sinks) {
  const int64_t window = call.integer("local_window_size");
  Tensor mask({call.input(0).dtype(),
               {1, call.integer("num_heads"), sequence.query_count, sequence.key_count + sinks}});
  for_each_index(slice(mask.shape(), 1, 4), [&](const Index& at, int64_t i) {
    const int64_t behind = sequence.key_count - sequence.query_count + at[1] - at[2];
    if (at[2] == sequence.key_count) {
      mask.set(i, call.has_input(head_sink_input) ? call.input(head_sink_input)[at[0]] : 0);
    } else if (behind < 0 || (window > 0 && behind >= window)) {
      mask.set(i, -infinity);
    } else if (sequence.bias) {
      mask.set(i, sequence.bias(at[0], at[1], at[2]));
    }
  });
  return share(std::move(mask));
}

Violation check_head_counts(const Call& call) {
  const HeadSizes sizes(call);
  const int64_t width = call.input(0).dim(-1);
  return unless(sizes.heads % sizes.kv_heads == 0 && width > 0 && width % sizes.heads == 0,
                "there are {} and {} heads, for a width of {}", sizes.heads, sizes.kv_heads, width);
}

Shape key_shape(const Call& call) {
  Shape shape = call.input(0).shape();
  shape.back() = HeadSizes(call).kv_heads * HeadSizes(call).size;
  return shape;
}

}  // namespace

void attend(const Call& call, const Sequence& sequence, int64_t start, Expected& y) {
  if (sequence.query_count == 0) return;
  const HeadSizes sizes(call);
  const DType dtype = call.input(0).dtype();
  const bool is_smooth = call.has("smooth_softmax") && call.integer("smooth_softmax") == 1;
  const int64_t sinks = is_smooth || call.has_input(head_sink_input) ? 1 : 0;
  const Shape queries{sizes.heads, sequence.query_count, sizes.size};
  const Shape keys{sizes.kv_heads, sequence.key_count, sizes.size};
  Attributes attributes{{"softcap", static_cast<float>(call.real("softcap"))}};
  if (call.real("scale") != 0) attributes.emplace("scale", static_cast<float>(call.real("scale")));
  const Call inner = inner_call(
      call, "Attention", attributes,
      {collected(dtype, sequence.queries, queries, 0), collected(dtype, sequence.keys, keys, sinks),
       collected(dtype, sequence.values, keys, sinks), mask_of(call, sequence, sinks)});
  const std::vector<Bounded> results = inner_results(call, inner);
  for_each_index(queries, [&](const Index& at, int64_t i) {
    // An infinite query has no product with the zeros that stand for a sink's key.
    const std::span query(sequence.queries(at[0], at[1]), sinks * sizes.size);
    const bool is_lost = std::ranges::any_of(query, [](double x) { return std::isinf(x); });
    y.set(start + (at[1] * sizes.heads + at[0]) * sizes.size + at[2],
          waive_if(is_lost, results[i], Waiver::non_finite));
  });
}

Op sequence_attention_op(int64_t rank, std::vector<Input> inputs) {
  inputs.insert(inputs.begin(), {input("query", types::floating).factor(),
                                 input("key", types::floating).like(0).factor(),
                                 input("value", types::floating).like(0).factor()});
  inputs.push_back(input("head_sink", types::floating).like(0).optional());
  return {
      .family = "Serving",
      .conventions =
          "A query sees the last local_window_size tokens, itself among them, or all if that is "
          "-1. "
          "head_sink adds its exponential to the softmax's total. A scale of 0 is 1 / √head size, "
          "rounded to float32 as a given one is. ",
      .allowance = "That of Attention. The caches are copied.",
      .leniencies = {Leniency::softcap_tanh},
      .inputs = std::move(inputs),
      .attributes = {required_attribute("num_heads", AttributeKind::integer),
                     required_attribute("kv_num_heads", AttributeKind::integer),
                     attribute("scale", 0.0F), attribute("softcap", 0.0F),
                     attribute("local_window_size", -1)},
      .constraints =
          {rank_is(0, "query", rank),
           at_least("num_heads", 1),
           at_least("kv_num_heads", 1),
           {"num_heads", "num_heads is a multiple of kv_num_heads, and divides the width of query",
            check_head_counts},
           has_exact_shape(1, "key", "as query, but with kv_num_heads heads", key_shape),
           has_exact_shape(2, "value", "of the shape of key", key_shape),
           has_exact_shape(head_sink_input, "head_sink", "[num_heads]",
                           [](const Call& call) { return Shape{call.integer("num_heads")}; }),
           {"local_window_size", "local_window_size is -1 or positive, and softcap is not negative",
            [](const Call& call) {
              const int64_t window = call.integer("local_window_size");
              return unless((window == -1 || window > 0) && call.real("softcap") >= 0,
                            "they are {} and {}", window, call.real("softcap"));
            }}},
  };
}

Constraint are_left_out(const std::string& names, std::vector<size_t> inputs) {
  return {"", names + " are left out", [inputs = std::move(inputs)](const Call& call) {
            const bool has_any =
                std::ranges::any_of(inputs, [&](size_t i) { return call.has_input(i); });
            return unless(!has_any, "the catalogue has no meaning for them");
          }};
}

DrawnHeads draw_projections(Draw& draw, const Shape& tokens) {
  const int64_t kv_heads = draw.integer(1, 2);
  const int64_t heads = kv_heads * draw.integer(1, 3);
  const int64_t size = draw.pick({8, 8, 16});
  draw.attribute("num_heads", heads);
  draw.attribute("kv_num_heads", kv_heads);
  if (draw.chance(0.3)) draw.attribute("scale", draw.real(0.1, 0.6));
  if (draw.chance(0.3)) draw.attribute("softcap", draw.real(1, 5));
  if (draw.chance(0.4)) draw.attribute("local_window_size", draw.integer(1, 5));
  for (const int64_t count : {heads, kv_heads, kv_heads})
    draw.input(concatenate(tokens, {count * size}), {-1, 1});
  return {heads, kv_heads, size};
}

void draw_cache(Draw& draw, const Shape& shape, const std::function<bool(const Index&)>& is_used) {
  Tensor cache({draw.next_dtype(), shape});
  for_each_index(shape, [&](const Index& at, int64_t i) {
    cache.set(i, is_used(at) ? draw.real(-1, 1) : std::nan(""));
  });
  draw.input_tensor(share(std::move(cache)));
}

void draw_sinks(Draw& draw, int64_t heads) {
  while (draw.sample().inputs.size() < head_sink_input) draw.input_tensor(nullptr);
  if (draw.chance(0.3)) draw.input({heads});
}

}  // namespace opconform::serving
