// The other layers of a language model: the residual norm, experts, the selective scan, and the
// filters before sampling.
#include <numbers>

#include "plugins/lowering/ops/activation.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

// ---- SkipSimplifiedLayerNormalization

OutputTypes skip_norm_types(const CallView& call) {
  const sdk::TensorView x = call.input(0);
  const sdk::OutputType statistic{OC_FLOAT32, with(x.shape(), x.rank() - 1, 1), {}};
  return {same_shape(call)[0], statistic, statistic, same_shape(call)[0]};
}

void skip_norm(Context& c) {
  const Dims& shape = c.input(0).shape;
  const Dims rows = with(shape, std::ssize(shape) - 1, 1);
  const Tensor total = c.evaluate(shape, c.input(0) + c.input(1) + c.input(3));
  const Tensor factor = c.evaluate(
      rows,
      1 / sqrt(c.reduced(rows, shape, square(total)) / shape.back() + c.call().real("epsilon")));
  c.map(c.output(0), total * factor * c.input(2));
  c.map(c.output(1), 0);
  c.map(c.output(2), factor);
  c.map(c.output(3), total);
}

// ---- MoE: loops over [token, choice, column, depth]

/// `x` is [token, choice or 1, depth], and `experts` [token, choice]. The bias follows its weights.
Tensor expert_layer(Context& c, size_t operand, const Tensor& experts, const Tensor& x) {
  const Tensor& weights = c.input(operand);
  const Dims shape = join({experts.shape, {weights.dim(1)}});
  const Expr weight =
      gather(weights, experts.unsqueezed(2, 2) * weights.stride(0) + position(weights.at(0, 0)));
  const Tensor sums =
      c.reduced(join({shape, {1}}), join({shape, {weights.dim(2)}}), x.unsqueezed(2) * weight);
  return c.evaluate(
      shape, sums.at(3, 0) +
                 gather(c.input(operand + 1), experts.unsqueezed(2) * shape[2] + coordinate(2, 3)));
}

Expr expert_activation(const CallView& call, const Tensor& x) {
  const std::string_view kind = call.text("activation_type");
  if (kind == "identity") return x;
  if (kind == "relu") return max(x, 0);
  if (kind == "silu") return swish(x, 1);
  const Expr near = clamp(x, -30, 30);
  if (kind == "gelu")
    return x * sigmoid(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi *
                       (near + 0.044715 * near * near * near));
  const int64_t half = x.dim(2) / 2;
  const bool is_interleaved = call.integer("swiglu_fusion") == 1;
  const double limit = call.has("swiglu_limit") ? call.real("swiglu_limit") : infinity;
  const Expr gate = min(x.sliced(2, 0, half, is_interleaved ? 2 : 1), limit);
  const Tensor linear = is_interleaved ? x.sliced(2, 1, half, 2) : x.sliced(2, half, half);
  return swish(gate, call.real("activation_alpha")) *
         (clamp(linear, -limit, limit) + call.real("activation_beta"));
}

void mixture_of_experts(Context& c) {
  const Tensor& scores = c.input(1);
  const Dims tokens{scores.dim(0), 1};
  const Tensor experts = c.sort(scores.shape, -ordinal(scores), c.call().integer("k"));
  const Tensor largest = c.reduced(tokens, scores.shape, scores, Fold::maximum);
  const Tensor terms = c.evaluate(
      experts.shape, exp(gather(scores, coordinate(0, 2) * scores.dim(1) + experts) - largest));
  const Tensor total = flag(c.call(), "normalize_routing_weights")
                           ? c.reduced(tokens, terms.shape, terms)
                           : c.reduced(tokens, scores.shape, exp(scores - largest));
  const Dims rows{scores.dim(0), 1, c.input(0).dim(-1)};
  const Tensor first = expert_layer(c, 2, experts, c.input(0).reshaped(rows));
  const Tensor hidden =
      c.evaluate(with(first.shape, 2, c.input(4).dim(2)), expert_activation(c.call(), first));
  const Tensor second = expert_layer(c, 4, experts, hidden);
  c.sum(c.output(0).reshaped(rows), second.shape,
        terms.unsqueezed(2) / total.unsqueezed(2) * second);
}

// ---- ssm_scan: unrolled over the tokens, on [batch, group, head of the group, channel, state]

void selective_scan(Context& c) {
  const Tensor& x = c.input(1);
  const Dims groups{c.input(4).dim(2), x.dim(2) / c.input(4).dim(2)};
  const Tensor last = c.output(1).split(1, groups);
  const Tensor steps = c.evaluate(c.input(2).shape, softplus(c.input(2)));
  const Tensor rates = c.input(3).split(0, groups).unsqueezed(2);
  Tensor state = c.evaluate(last.shape,
                            gather(c.input(0), c.input(6).unsqueezed(1, 4) * c.input(0).stride(0) +
                                                   position(c.input(0).at(0, 0).split(0, groups))));
  for (int64_t token = 0; token < x.dim(1); ++token) {
    const auto of_heads = [&](const Tensor& all) { return all.at(1, token).split(1, groups); };
    const auto of_groups = [&](const Tensor& all) { return all.at(1, token).unsqueezed(2, 2); };
    const Tensor step = of_heads(steps).unsqueezed(3, 2);
    state = c.evaluate(last.shape, state * exp(step * rates) +
                                       of_groups(c.input(4)) * (of_heads(x).unsqueezed(4) * step));
    c.sum(of_heads(c.output(0)).unsqueezed(4), last.shape, state * of_groups(c.input(5)));
  }
  c.map(last, state);
}

// ---- TopKTopP

void filter_logits(Context& c) {
  const Tensor& x = c.input(0);
  const Dims rows{x.dim(0), 1};
  const Expr start = coordinate(0, 2) * x.dim(1);
  const Tensor sorted =
      c.evaluate(x.shape, gather(x, start + c.sort(x.shape, -ordinal(x), x.dim(1))));
  const Expr count = c.input(1) ? min(c.input(1).unsqueezed(1), x.dim(1)) : Expr(x.dim(1));
  Tensor least = c.evaluate(rows, gather(sorted, start + count - 1));
  if (c.input(2)) {
    const Tensor p = c.input(2).unsqueezed(1);
    const Tensor terms =
        c.evaluate(x.shape, where(sorted >= least, exp(sorted - sorted.sliced(1, 0, 1)), 0));
    const Tensor running = c.temporary(x.shape);
    c.scan(running, 1, terms, Fold::sum);
    const Expr is_first = coordinate(1, 2) == 0;
    const Expr above = gather(running, position(running) - 1) / running.sliced(1, x.dim(1) - 1, 1);
    const Expr is_kept = is_first | ((sorted >= least) & ((p == 1) | (above < p)));
    least = c.reduced(rows, x.shape, where(is_kept, sorted, infinity), Fold::minimum);
  }
  c.map(c.output(0), where(x >= least, x, -infinity));
}

}  // namespace

void add_decoder_layer_ops(Catalogue& ops) {
  ops["com.microsoft.SkipSimplifiedLayerNormalization"] = {skip_norm_types, skip_norm};
  ops["com.microsoft.MoE"] = {same_shape, mixture_of_experts};
  ops["ggml.ssm_scan"] = {
      [](const CallView& call) {
        const Dims states = with(call.input(0).shape(), 0, call.input(1).dim(0));
        return OutputTypes{shaped(call, call.input(1).shape())[0], shaped(call, states)[0]};
      },
      selective_scan};
  ops["TopKTopP"] = {same_shape, filter_logits};
}

}  // namespace opconform::lowering
