// RotaryEmbedding: pairs of features turned by an angle that depends on the token's position.
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// The features of a tensor shaped like X, each as [batch, token, head, feature].
struct Features {
  Tensor first;
  Tensor second;
  Tensor unrotated;
};

Features features_of(const CallView& call, const Tensor& tensor) {
  if (!tensor) return {};
  const auto unpacked = [&] {
    const int64_t heads = call.integer("num_heads");
    return tensor.split(2, {heads, tensor.dim(2) / heads});
  };
  const Tensor x = tensor.rank() == 4 ? tensor.permuted({0, 2, 1, 3}) : unpacked();
  const int64_t asked = call.integer("rotary_embedding_dim");
  const int64_t pairs = (asked > 0 ? asked : x.dim(3)) / 2;
  const bool interleaved = flag(call, "interleaved");
  const int64_t step = interleaved ? 2 : 1;
  return {x.sliced(3, 0, pairs, step), x.sliced(3, interleaved ? 1 : pairs, pairs, step),
          x.sliced(3, 2 * pairs, x.dim(3) - 2 * pairs)};
}

/// Over [batch, token, 1, pair]: the entry of the cosine and sine caches.
Indexing cache_entries(const Context& c, const Features& x) {
  const Tensor& cache = c.input(1);
  const Expr entry = c.input(3) ? c.input(3).unsqueezed(2, 2) * cache.stride(0) + coordinate(3, 4)
                                : position(cache.unsqueezed(2));
  return {with(x.first.shape, 2, 1), entry, {3}};
}

/// `direction` -1 turns the other way, which is the gradient.
void rotate(Context& c, const Tensor& to, const Tensor& from, int direction) {
  const Features x = features_of(c.call(), from);
  const Features y = features_of(c.call(), to);
  const Expr entry = cache_entries(c, x).index;
  const Expr cos = gather(c.input(1), entry);
  const Expr sin = gather(c.input(2), entry) * direction;
  c.map({{y.first, cos * x.first - sin * x.second}, {y.second, sin * x.first + cos * x.second}});
  c.map(y.unrotated, x.unrotated);
}

void rotary_backward(Context& c) {
  rotate(c, c.input_gradient(0), c.output_gradient(0), -1);
  const Features x = features_of(c.call(), c.input(0));
  const Features dy = features_of(c.call(), c.output_gradient(0));
  const Indexing entries = cache_entries(c, x);
  const auto cache_gradient = [&](size_t cache, const Expr& term) {
    c.scatter(c.input_gradient(cache), 0, entries, c.reduced(entries.shape, x.first.shape, term));
  };
  cache_gradient(1, dy.first * x.first + dy.second * x.second);
  cache_gradient(2, dy.second * x.first - dy.first * x.second);
}

}  // namespace

void add_rotary_ops(Catalogue& ops) {
  ops["RotaryEmbedding"] = {same_shape, [](Context& c) { rotate(c, c.output(0), c.input(0), 1); },
                            rotary_backward};
}

}  // namespace opconform::lowering
