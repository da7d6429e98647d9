// The normalisations that have no scale and no bias. Gradients are computed from x, and not from
// the stored result.
#include <algorithm>

#include "plugins/lowering/ops/lp_norm.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

void lp_normalise(Context& c) {
  const Tensor& x = c.input(0);
  const LpNorm lp{c.call().integer("p")};
  const Dims kept = with(x.shape, axis_of(c.call()), 1);
  const Tensor norm = c.evaluate(kept, lp.root(c.reduced(kept, x.shape, lp.term(x))));
  const Expr y = where(norm == 0, 0, x / norm);
  if (!c.call().is_backward()) return c.map(c.output(0), y);
  const Tensor& dy = c.output_gradient(0);
  c.map(c.input_gradient(0), (dy - lp.slope(x, norm) * c.reduced(kept, x.shape, dy * y)) / norm);
}

void normalise_mean_and_variance(Context& c) {
  const Tensor& x = c.input(0);
  const Dims axes = wrap_axes(c.call().integers("axes"), x.rank());
  Dims kept = x.shape;
  for (const int64_t axis : axes.empty() ? sequence(0, x.rank()) : axes) kept[axis] = 1;
  const auto mean = [&](const Expr& term) {
    return c.reduced(kept, x.shape, term) / (x.count() / product(kept));
  };
  const Expr centred = x - mean(x);
  const Tensor deviation = c.evaluate(kept, sqrt(mean(square(centred))));
  const Expr divisor = deviation + c.call().real("epsilon");
  if (!c.call().is_backward()) return c.map(c.output(0), centred / divisor);
  const Tensor& dy = c.output_gradient(0);
  const Expr shift = mean(dy);
  const Expr stretch = mean(dy * (centred / divisor));
  c.map(c.input_gradient(0), (dy - shift - centred / deviation * stretch) / divisor);
}

/// For each element of a dense [batch, channel, rest], Σ term over the channels from `below` under
/// its own to `above` over it.
Tensor over_neighbours(Context& c, const Tensor& values, int64_t below, int64_t above,
                       Expr (*term)(const Expr&)) {
  const int64_t channels = values.dim(1);
  below = std::min(below, channels - 1);
  const int64_t width = below + std::min(above, channels - 1) + 1;
  // The loop is [batch, channel, neighbour, rest].
  const Expr step = coordinate(2, 4) - below;
  const Expr index = position(values.unsqueezed(2)) + step * values.stride(1);
  const Expr value =
      gather(values, where(within(coordinate(1, 4) + step, channels), index, nowhere));
  const Dims kept = values.unsqueezed(2).shape;
  return c.reduced(kept, with(kept, 2, width), term(value)).at(2, 0);
}

void normalise_local_response(Context& c) {
  const Dims shape = around(c.input(0).shape, 1);
  const Tensor x = c.input(0).reshaped(shape);
  const int64_t size = c.call().integer("size");
  const double alpha = c.call().real("alpha") / static_cast<double>(size);
  const double beta = c.call().real("beta");
  const Expr base =
      c.call().real("bias") + alpha * over_neighbours(c, x, (size - 1) / 2, size / 2, square);
  const Expr power = pow(base, beta);
  if (!c.call().is_backward()) return c.map(c.output(0).reshaped(shape), x / power);
  const Tensor dy = c.output_gradient(0).reshaped(shape);
  const Tensor pulls = over_neighbours(c, c.evaluate(shape, dy * (x / power) / base), size / 2,
                                       (size - 1) / 2, [](const Expr& pull) { return pull; });
  c.map(c.input_gradient(0).reshaped(shape), dy / power - 2 * alpha * beta * (x * pulls));
}

}  // namespace

void add_plain_norm_ops(Catalogue& ops) {
  ops["LpNormalization"] = {same_shape, lp_normalise, lp_normalise};
  ops["MeanVarianceNormalization"] = {same_shape, normalise_mean_and_variance,
                                      normalise_mean_and_variance};
  ops["LRN"] = {same_shape, normalise_local_response, normalise_local_response};
}

}  // namespace opconform::lowering
