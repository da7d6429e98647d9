// GroupQueryAttention and PagedAttention. The host knows the lengths, and gives each sequence steps
// of its own, so that no slot without a token is ever loaded.
#include <algorithm>
#include <cmath>

#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// From [tokens, heads * size] to [heads, tokens, size].
Tensor by_head(const Tensor& tokens, int64_t heads) {
  return tokens.split(1, {heads, tokens.dim(1) / heads}).permuted({1, 0, 2});
}

Expr capped_scores(const CallView& call, const Tensor& products, int64_t size) {
  const double given = call.real("scale");
  const auto usual = static_cast<float>(1 / std::sqrt(static_cast<double>(size)));
  const Expr scaled = products * (given != 0 ? given : usual);
  const double cap = call.real("softcap");
  return cap > 0 ? tanh(scaled / cap) * cap : scaled;
}

/// `queries` and `out` are [tokens, heads * size], and `keys` and `values` [kv heads, tokens,
/// size]. `bias` is [heads or 1, queries, keys], or absent.
void attend_to_sequence(Context& c, const Tensor& queries, const Tensor& keys, const Tensor& values,
                        const Tensor& bias, const Tensor& out) {
  if (queries.count() == 0) return;
  const CallView& call = c.call();
  const int64_t heads = call.integer("num_heads");
  const Dims groups{keys.dim(0), heads / keys.dim(0)};
  const Dims shape{heads, queries.dim(0), keys.dim(1)};
  const Tensor products = c.temporary(shape);
  c.matmul(products.split(0, groups), by_head(queries, heads).split(0, groups),
           keys.unsqueezed(1).transposed());

  const Expr behind = affine(shape[2] - shape[1], {1, -1});
  const int64_t window = call.integer("local_window_size");
  const Tensor scores =
      c.evaluate(shape, where(within(behind, window > 0 ? window : shape[2]),
                              capped_scores(call, products, keys.dim(2)) + bias, -infinity));
  const bool is_smooth = call.has("smooth_softmax") && call.integer("smooth_softmax") == 1;
  const Expr sink =
      c.input(11) ? Expr(c.input(11).unsqueezed(1, 2)) : Expr(is_smooth ? 0.0 : -infinity);
  const Dims rows = with(shape, 2, 1);
  const Tensor largest = c.evaluate(rows, max(c.reduced(rows, shape, scores, Fold::maximum), sink));
  const Tensor terms = c.evaluate(shape, exp(scores - largest));
  const Tensor weights =
      c.evaluate(shape, terms / (c.reduced(rows, shape, terms) + exp(sink - largest)));
  const Tensor results = c.temporary({heads, shape[1], keys.dim(2)});
  c.matmul(results.split(0, groups), weights.split(0, groups), values.unsqueezed(1));
  c.map(by_head(out, heads), results);
}

// ---- GroupQueryAttention

OutputTypes group_query_types(const CallView& call) {
  const sdk::TensorView q = call.input(0);
  const int64_t room =
      std::max(call.input(3) ? call.input(3).dim(2) : 0, host_integers(call.input(6)).at(0));
  const sdk::OutputType present{
      q.dtype(),
      {q.dim(0), call.integer("kv_num_heads"), room, q.dim(2) / call.integer("num_heads")},
      {}};
  return {same_shape(call)[0], present, present};
}

void group_query_attention(Context& c) {
  const Dims last = host_integers(c.call().input(5));
  const int64_t given = c.input(0).dim(1);
  const bool is_prompt = given == host_integers(c.call().input(6)).at(0);
  for (size_t i = 0; i < 3; ++i) c.map(c.output(i), 0);
  for (int64_t sample = 0; sample < std::ssize(last); ++sample) {
    const int64_t length = last[sample] + 1;
    const int64_t fresh = is_prompt ? length : given;
    const auto appended = [&](size_t i) {
      Tensor present = c.output(i).at(0, sample).sliced(1, 0, length);
      if (length > fresh)
        c.map(present.sliced(1, 0, length - fresh),
              c.input(i + 2).at(0, sample).sliced(1, 0, length - fresh));
      c.map(present.sliced(1, length - fresh, fresh),
            by_head(c.input(i).at(0, sample).sliced(0, 0, fresh), present.dim(0)));
      return present;
    };
    const Tensor keys = appended(1);
    const Tensor values = appended(2);
    const Tensor& bias = c.input(10);
    attend_to_sequence(
        c, c.input(0).at(0, sample).sliced(0, 0, fresh), keys, values,
        bias ? bias.at(0, sample % bias.dim(0)).sliced(1, 0, fresh).sliced(2, 0, length) : bias,
        c.output(0).at(0, sample).sliced(0, 0, fresh));
  }
}

// ---- PagedAttention

void paged_attention(Context& c) {
  const Dims firsts = host_integers(c.call().input(5));
  const Dims old = host_integers(c.call().input(6));
  const Dims pages = host_integers(c.call().input(7));
  const Dims& shape = c.input(3).shape;
  const int64_t width = shape[2] * shape[3];
  // The slots of each sequence, and the new token of each slot or -1.
  std::vector<Dims> slots(old.size());
  Dims arrivals(shape[0] * shape[1], -1);
  for (int64_t b = 0; b < std::ssize(old); ++b) {
    for (int64_t token = 0; token < old[b] + firsts[b + 1] - firsts[b]; ++token) {
      slots[b].push_back(pages[b * c.input(7).dim(1) + token / shape[1]] * shape[1] +
                         token % shape[1]);
      if (token >= old[b]) arrivals[slots[b].back()] = firsts[b] + token - old[b];
    }
  }
  const Tensor arrival = c.table(arrivals).unsqueezed(1);
  std::array<Tensor, 2> caches;
  for (size_t i = 0; i < caches.size(); ++i) {
    const Dims flat{std::ssize(arrivals), width};
    caches.at(i) =
        c.evaluate(flat, where(arrival < 0, c.input(3 + i).reshaped(flat),
                               gather(c.input(1 + i), arrival * width + coordinate(1, 2))));
    c.map(c.output(1 + i), caches.at(i).reshaped(shape));
  }
  for (int64_t b = 0; b < std::ssize(old); ++b) {
    const Expr index = c.table(slots[b]).unsqueezed(1) * width + affine(0, {shape[3], 0, 1});
    const Dims own{shape[2], std::ssize(slots[b]), shape[3]};
    const Tensor keys = c.evaluate(own, gather(caches[0], index));
    const Tensor values = c.evaluate(own, gather(caches[1], index));
    const int64_t fresh = firsts[b + 1] - firsts[b];
    attend_to_sequence(c, c.input(0).sliced(0, firsts[b], fresh), keys, values, {},
                       c.output(0).sliced(0, firsts[b], fresh));
  }
}

}  // namespace

void add_cached_attention_ops(Catalogue& ops) {
  ops["com.microsoft.GroupQueryAttention"] = {group_query_types, group_query_attention};
  ops["com.microsoft.PagedAttention"] = {[](const CallView& call) {
                                           const sdk::OutputType cache =
                                               shaped(call, call.input(3).shape())[0];
                                           return OutputTypes{same_shape(call)[0], cache, cache};
                                         },
                                         paged_attention};
}

}  // namespace opconform::lowering
