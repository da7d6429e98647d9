// ONNX Runtime's attention on a cache in which each sample has a length of its own.
#include <algorithm>

#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/families.hpp"
#include "core/ops/serving/sequence_attention.hpp"

namespace opconform::serving {
namespace {

enum CachedInput : size_t {
  past_keys = 3,
  past_values,
  last_positions,
  total_length,
  score_bias = 10
};

int64_t past_room(const Call& call) {
  return call.has_input(past_keys) ? call.input(past_keys).dim(2) : 0;
}

Shape cache_shape(const Call& call, int64_t room) {
  const HeadSizes sizes(call);
  return {call.input(0).dim(0), sizes.kv_heads, room, sizes.size};
}

// How many of a sample's tokens are old, and how many new. A first prompt may be padded.
std::pair<int64_t, int64_t> tokens_of(const Call& call, int64_t sample) {
  const int64_t length = int64_t{call.input(last_positions).integer(sample)} + 1;
  const int64_t given = call.input(0).dim(1);
  if (given == call.input(total_length).integer(0)) return {0, length};
  return {length - given, given};
}

Sequence::Rows cached_rows(const Call& call, size_t input, int64_t sample) {
  return [&call, input, sample, sizes = HeadSizes(call), old = tokens_of(call, sample).first](
             int64_t head, int64_t token) {
    if (token < old)
      return &call.input(input + 2)
                  .reals()[((sample * sizes.kv_heads + head) * past_room(call) + token) *
                           sizes.size];
    const Tensor& fresh = call.input(input);
    return &fresh.reals()[(sample * fresh.dim(1) + token - old) * fresh.dim(2) + head * sizes.size];
  };
}

void set_present(const Sequence::Rows& rows, int64_t sample, int64_t length, Expected& present) {
  const Shape own = slice(present.shape(), 1, 4);
  for_each_index(own, [&](const Index& at, int64_t flat) {
    const int64_t i = sample * element_count(own) + flat;
    if (at[1] < length) return present.set_exact(i, rows(at[0], at[1])[at[2]]);
    present.waive(i, Waiver::undefined);
  });
}

void cached_attention_forward(const Call& call, Expectation& y) {
  const Tensor& q = call.input(0);
  const int64_t size = HeadSizes(call).size;
  for (int64_t sample = 0; sample < q.dim(0); ++sample) {
    const auto [old, fresh] = tokens_of(call, sample);
    const int64_t start = sample * q.dim(1) * q.dim(2);
    Sequence sequence{fresh, old + fresh,
                      [&](int64_t head, int64_t token) {
                        return &q.reals()[start + token * q.dim(2) + head * size];
                      },
                      cached_rows(call, 1, sample), cached_rows(call, 2, sample)};
    if (call.has_input(score_bias)) {
      sequence.bias = [&, &bias = call.input(score_bias)](int64_t head, int64_t query,
                                                          int64_t key) {
        return bias[flat_index(bias.shape(),
                               {sample % bias.dim(0), head % bias.dim(1), query, key})];
      };
    }
    attend(call, sequence, start, y[0]);
    for (int64_t i = fresh * q.dim(2); i < q.dim(1) * q.dim(2); ++i)
      y[0].waive(start + i, Waiver::undefined);
    set_present(sequence.keys, sample, old + fresh, y[1]);
    set_present(sequence.values, sample, old + fresh, y[2]);
  }
}

Violation check_pasts(const Call& call) {
  if (!call.has_input(past_keys) && !call.has_input(past_values)) return std::nullopt;
  if (!call.has_input(past_keys) || !call.has_input(past_values)) return "only one is given";
  const Shape& shape = call.input(past_keys).shape();
  const bool fits = shape.size() == 4 && shape == cache_shape(call, shape[2]) &&
                    shape == call.input(past_values).shape();
  return unless(fits, "they are {} and {}", to_string(shape),
                to_string(call.input(past_values).shape()));
}

Violation check_cached_lengths(const Call& call) {
  const int64_t total = call.input(total_length).integer(0);
  if (total < call.input(0).dim(1) || total < 1)
    return fmt::format("total_sequence_length is {}", total);
  for (int64_t sample = 0; sample < call.input(0).dim(0); ++sample) {
    const auto [old, fresh] = tokens_of(call, sample);
    if (old < 0 || old > past_room(call) || fresh < 1 || old + fresh > total)
      return fmt::format("sample {} has {} old tokens and {} new ones", sample, old, fresh);
  }
  return std::nullopt;
}

Violation check_score_bias(const Call& call) {
  if (!call.has_input(score_bias)) return std::nullopt;
  const Shape full{call.input(0).dim(0), call.integer("num_heads"), call.input(0).dim(1),
                   call.input(total_length).integer(0)};
  const Shape& given = call.input(score_bias).shape();
  const bool fits = given.size() == 4 && broadcast_shapes(given, full) == full &&
                    slice(given, 2, 4) == slice(full, 2, 4);
  return unless(fits, "it is {}, and the scores are {}", to_string(given), to_string(full));
}

void draw_cached_attention(Draw& draw) {
  const bool is_prompt = draw.chance(0.3);
  const int64_t tokens = is_prompt || draw.chance(0.3) ? draw.integer(2, 6) : 1;
  const int64_t batch = is_prompt || tokens == 1 ? draw.integer(1, 3) : 1;
  const DrawnHeads drawn = draw_projections(draw, {batch, tokens});
  const int64_t most = is_prompt ? 0 : draw.integer(4, 18);
  Shape last(batch, most + tokens - 1);
  for (int64_t sample = 1; sample < batch; ++sample)
    last[sample] -= draw.integer(0, is_prompt ? 1 : 3);
  const int64_t room = most + draw.pick<int64_t>({0, tokens, tokens + 1});
  for (int i = 0; i < 2; ++i) {
    if (is_prompt) {
      draw.input_tensor(nullptr);
    } else {
      draw_cache(draw, {batch, drawn.kv_heads, room, drawn.size},
                 [&](const Index& at) { return at[2] <= last[at[0]] - tokens; });
    }
  }
  draw.input_list(last);
  draw.input_of({}, {most + tokens});
  while (draw.sample().inputs.size() < score_bias) draw.input_tensor(nullptr);
  if (draw.chance(0.2))
    draw.input({draw.chance(0.5) ? 1 : batch, drawn.heads, tokens, most + tokens});
  draw_sinks(draw, drawn.heads);
  if (draw.chance(0.1)) draw.attribute("smooth_softmax", int64_t{1});
}

}  // namespace

void add_cached_attention_ops(std::vector<Op>& ops) {
  const auto like_query = [](const char* name) {
    return input(name, types::floating).like(0).optional();
  };
  Op op = sequence_attention_op(
      3, {like_query("past_key").factor(), like_query("past_value").factor(),
          input("seqlens_k", {DType::int32}).geometry(),
          input("total_sequence_length", {DType::int32}).geometry(), like_query("cos_cache"),
          like_query("sin_cache"), input("position_ids", {DType::int64}).optional(),
          like_query("attention_bias")});
  op.name = "com.microsoft.GroupQueryAttention";
  op.summary =
      "Causal attention of query [B, S, heads · size], in which sample b has seqlens_k[b] + 1 "
      "tokens. "
      "The last S are key and value, and the others are at the start of the past. If S is "
      "total_sequence_length, all are new, and a shorter sample is padded at its end.";
  op.conventions +=
      "smooth_softmax = 1 is a sink of 0. The past is not read beyond a sample's length, whatever "
      "it "
      "holds. The present is not judged there, nor the output of padding.";
  op.outputs = {{"output"}, {"present_key"}, {"present_value"}};
  op.attributes.push_back(attribute("smooth_softmax", -1));
  op.constraints.insert(
      op.constraints.end(),
      {are_left_out("cos_cache, sin_cache and position_ids", {7, 8, 9}),
       {"past_key", "past_key and past_value are both [B, kv_num_heads, P, size]", check_pasts},
       has_exact_shape(last_positions, "seqlens_k", "[B]",
                       [](const Call& call) { return Shape{call.input(0).dim(0)}; }),
       one_element(total_length, "total_sequence_length"),
       {"seqlens_k", "each sample's old tokens fit the past, and all fit total_sequence_length",
        check_cached_lengths},
       {"attention_bias", "attention_bias is [B or 1, num_heads or 1, S, total_sequence_length]",
        check_score_bias}});
  op.infer = [](const Call& call) {
    const DType dtype = call.input(0).dtype();
    const Shape present =
        cache_shape(call, std::max(past_room(call), call.input(total_length).integer(0)));
    return std::vector<TensorType>{
        {dtype, call.input(0).shape()}, {dtype, present}, {dtype, present}};
  };
  op.forward = cached_attention_forward;
  op.draw = draw_cached_attention;
  ops.push_back(std::move(op));
}

}  // namespace opconform::serving
