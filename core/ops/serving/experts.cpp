// A mixture of experts, with its routing.
#include <algorithm>
#include <numbers>
#include <numeric>

#include "core/numerics/sum.hpp"
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/common/softmax_row.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/elementwise/sigmoids.hpp"
#include "core/ops/families.hpp"

namespace opconform::serving {
namespace {

enum ExpertInput : size_t {
  router_scores = 1,
  first_weights,
  first_bias,
  second_weights,
  second_bias
};

using Row = std::vector<Bounded>;

// Written to memory between two kernels. `x` may be a plain number.
Bounded held(const Call& call, Bounded x) {
  x.arithmetic = &call.arithmetic;
  return stored(x);
}

bool is_gated(const Call& call) { return call.text("activation_type") == "swiglu"; }

// weights[expert] × x + bias[expert], stored as a product's result is. The bias follows its
// weights.
Row expert_layer(const Call& call, size_t weights, int64_t expert, const Row& x) {
  const Tensor& w = call.input(weights);
  Row y(w.dim(1));
  for (int64_t n = 0; n < w.dim(1); ++n) {
    const int64_t line = expert * w.dim(1) + n;
    y[n] = held(call, sum(call.arithmetic, std::ssize(x),
                          [&](int64_t k) { return weighted(x[k], w[line * w.dim(2) + k]); }));
    if (call.has_input(weights + 1))
      y[n] = held(call, y[n] + call.read(call.input(weights + 1)[line]));
  }
  return y;
}

// x · sigmoid(z). The gate is often had from tanh, and so is right in absolute terms only.
Bounded gated(const Bounded& x, const Bounded& z) {
  const Bounded gate = elementwise::sigmoid_of(elementwise::settled(z));
  return elementwise::gated_input(x, widened(gate, 4 * x.arithmetic->u()));
}

Bounded activated(const Call& call, const Bounded& x) {
  const std::string& kind = call.text("activation_type");
  if (kind == "identity") return x;
  if (kind == "relu") return waive_if(std::isnan(x.value), max(x, 0), Waiver::undefined);
  if (kind == "silu") return gated(x, x);
  const Arithmetic& arithmetic = call.arithmetic;
  const Bounded near = elementwise::settled(x);
  const Bounded slope = constant(arithmetic, 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return gated(x, slope * (near + constant(arithmetic, 0.044715) * near * near * near));
}

Bounded swiglu_of(const Call& call, Bounded gate, Bounded linear) {
  if (call.has("swiglu_limit")) {
    const Bounded limit = call.read(call.real("swiglu_limit"));
    const bool is_lost = std::isnan(gate.value) || std::isnan(linear.value);
    gate = waive_if(is_lost, min(gate, limit), Waiver::undefined);
    linear = max(min(linear, limit), -limit);
  }
  return gated(gate, call.read(call.real("activation_alpha")) * gate) *
         (linear + call.read(call.real("activation_beta")));
}

Row expert_output(const Call& call, int64_t expert, const Row& x) {
  const Row first = expert_layer(call, first_weights, expert, x);
  Row hidden(call.input(second_weights).dim(2));
  const bool is_interleaved = call.integer("swiglu_fusion") == 1;
  for (size_t k = 0; k < hidden.size(); ++k) {
    hidden[k] = held(call, !is_gated(call)  ? activated(call, first[k])
                           : is_interleaved ? swiglu_of(call, first[2 * k], first[2 * k + 1])
                                            : swiglu_of(call, first[k], first[hidden.size() + k]));
  }
  return expert_layer(call, second_weights, expert, hidden);
}

// The result for a token whose experts are the first k of `order`.
Row mixture(const Call& call, const Row& x, std::span<const double> scores, const Shape& order) {
  const int64_t chosen = call.integer("k");
  Row logits;
  for (const int64_t expert : order) logits.push_back(call.read(scores[expert]));
  const SoftmaxRow all(call.arithmetic, logits);
  Row shares(chosen);
  for (int64_t j = 0; j < chosen; ++j) shares[j] = held(call, all.probability(j));
  if (call.flag("normalize_routing_weights")) {
    const Bounded total = sum(call.arithmetic, chosen, [&](int64_t j) { return shares[j]; });
    for (Bounded& share : shares) share = held(call, share / total);
  }
  std::vector<Row> outputs(chosen);
  for (int64_t j = 0; j < chosen; ++j) outputs[j] = expert_output(call, order[j], x);
  Row y(x.size());
  for (size_t n = 0; n < y.size(); ++n)
    y[n] = sum(call.arithmetic, chosen,
               [&](int64_t j) { return held(call, weighted(shares[j], outputs[j][n])); });
  return y;
}

void route_token(const Call& call, int64_t token, Expected& y) {
  const int64_t width = call.input(0).dim(-1);
  const int64_t count = call.input(router_scores).dim(1);
  const int64_t chosen = call.integer("k");
  const auto scores = std::span(call.input(router_scores).reals()).subspan(token * count, count);
  const auto waive_all = [&](Waiver reason) {
    for (int64_t n = 0; n < width; ++n) y.waive(token * width + n, reason);
  };
  if (std::ranges::any_of(scores, [](double score) { return !(score < infinity); }))
    return waive_all(Waiver::undefined);
  Shape order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t expert) { return scores[expert]; });
  Row x(width);
  for (int64_t n = 0; n < width; ++n) x[n] = call.read(call.input(0)[token * width + n]);
  const Row right = mixture(call, x, scores, order);
  for (int64_t n = 0; n < width; ++n) y.set(token * width + n, right[n]);
  // A kernel may rank the probabilities, which are equal for scores that are this close.
  const auto is_tied = [&](int64_t a, int64_t b) {
    if (a < 0 || b >= count) return false;
    const double reach = 1 + scores[order[0]] - scores[order[a]];
    return std::isfinite(reach) &&
           scores[order[a]] - scores[order[b]] <= 16 * call.arithmetic.u() * reach;
  };
  if (!is_tied(chosen - 1, chosen)) return;
  if (is_tied(chosen - 2, chosen) || is_tied(chosen - 1, chosen + 1))
    return waive_all(Waiver::undefined);
  std::swap(order[chosen - 1], order[chosen]);
  const Row other = mixture(call, x, scores, order);
  for (int64_t n = 0; n < width; ++n) {
    const int64_t i = token * width + n;
    const double more = std::max(other[n].error - right[n].error, 0.0);
    if (other[n].is_waived()) y.waive(i, other[n].reason);
    if (!other[n].is_waived()) y.also_accept(i, other[n].value - more, other[n].value + more);
  }
}

Violation check_expert_weights(const Call& call) {
  const Tensor& second = call.input(second_weights);
  const int64_t width = call.input(0).dim(-1);
  const int64_t count = call.input(router_scores).dim(1);
  const bool fits = width > 0 && second.rank() == 3 &&
                    slice(second.shape(), 0, 2) == Shape{count, width} &&
                    call.input(first_weights).shape() ==
                        Shape{count, (is_gated(call) ? 2 : 1) * second.dim(2), width};
  return unless(fits, "they are {} and {}", to_string(call.input(first_weights).shape()),
                to_string(second.shape()));
}

Violation check_router(const Call& call) {
  const Shape& shape = call.input(router_scores).shape();
  const int64_t tokens = element_count(slice(call.input(0).shape(), 0, call.input(0).rank() - 1));
  const bool fits = shape.size() == 2 && shape[0] == tokens && call.integer("k") >= 1 &&
                    call.integer("k") <= shape[1];
  return unless(fits, "it is {}, for {} tokens and k = {}", to_string(shape), tokens,
                call.integer("k"));
}

Violation check_fusion(const Call& call) {
  const int64_t fusion = call.integer("swiglu_fusion");
  return unless(is_gated(call) ? fusion == 1 || fusion == 2 : fusion == 0, "it is {}", fusion);
}

void draw_experts(Draw& draw) {
  const int64_t count = draw.integer(1, 5);
  const int64_t tokens = draw.extent(1);
  const int64_t width = draw.extent(1);
  const int64_t hidden = draw.extent(1);
  draw.attribute("k", draw.integer(1, std::min<int64_t>(count, 3)));
  draw.flags_and_choices();
  const bool gates =
      std::get<std::string>(draw.sample().attributes.at("activation_type")) == "swiglu";
  if (gates) {
    draw.attribute("swiglu_fusion", draw.integer(1, 2));
    if (draw.chance(0.5)) draw.attribute("activation_alpha", 1.702F);
    if (draw.chance(0.5)) draw.attribute("activation_beta", 1.0F);
    if (draw.chance(0.5)) draw.attribute("swiglu_limit", draw.real(0.5, 3));
  }
  draw.input({tokens, width});
  draw.input({tokens, count});
  for (const Shape& shape :
       {Shape{count, gates ? 2 * hidden : hidden, width}, Shape{count, width, hidden}}) {
    draw.input(shape, {-1, 1});
    if (draw.chance(0.5)) {
      draw.input(slice(shape, 0, 2));
    } else {
      draw.input_tensor(nullptr);
    }
  }
}

}  // namespace

void add_expert_ops(std::vector<Op>& ops) {
  const auto like_input = [](const char* name) { return input(name, types::floating).like(0); };
  const auto bias_of = [](size_t weights) {
    return [=](const Call& call) { return slice(call.input(weights).shape(), 0, 2); };
  };
  ops.push_back({
      .name = "com.microsoft.MoE",
      .family = "Serving",
      .summary =
          "For each token, the sum of fc2(activation(fc1(token))) over the k experts with the "
          "highest "
          "router_probs, weighted by the softmax of those scores over all experts, or with "
          "normalize_routing_weights over the k. swiglu is G · sigmoid(activation_alpha · G) · "
          "(L + activation_beta), with G at most swiglu_limit and L within ± that. G and L "
          "alternate "
          "in fc1 if swiglu_fusion is 1, and are its halves if that is 2.",
      .conventions =
          "gelu is the tanh form. Of two experts that tie for the last place, either may be taken. "
          "A token is not "
          "judged if more do, or if a score is NaN or +∞. An expert without tokens is not read.",
      .allowance =
          "The errors of each layer are carried through the next. Each may store its result.",
      .inputs = {input("input", types::floating), like_input("router_probs"),
                 like_input("fc1_experts_weights"), like_input("fc1_experts_bias").optional(),
                 like_input("fc2_experts_weights"), like_input("fc2_experts_bias").optional()},
      .outputs = {{"output"}},
      .attributes = {attribute("k", 1),
                     choice_attribute("activation_type",
                                      {"relu", "gelu", "silu", "swiglu", "identity"}),
                     flag_attribute("normalize_routing_weights", false),
                     attribute("swiglu_fusion", 0), attribute("activation_alpha", 1.0F),
                     attribute("activation_beta", 0.0F),
                     optional_attribute("swiglu_limit", AttributeKind::real)},
      .constraints =
          {rank_between(0, "input", 2, 3),
           {"router_probs", "router_probs is [tokens, E], and k is from 1 to E", check_router},
           {"swiglu_fusion", "swiglu_fusion is 1 or 2 for swiglu, and else 0", check_fusion},
           {"fc1_experts_weights",
            "the weights are [E, I, H] and [E, H, I], and the first has 2 I for swiglu",
            check_expert_weights},
           has_exact_shape(first_bias, "fc1_experts_bias", "the first two axes of its weights",
                           bias_of(first_weights)),
           has_exact_shape(second_bias, "fc2_experts_bias", "the first two axes of its weights",
                           bias_of(second_weights))},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.input(0).dtype(), call.input(0).shape()}};
          },
      .forward =
          [](const Call& call, Expectation& y) {
            for (int64_t token = 0; token < call.input(router_scores).dim(0); ++token)
              route_token(call, token, y[0]);
          },
      .draw = draw_experts,
  });
}

}  // namespace opconform::serving
