// LinearAttention, one token at a time.
#include <algorithm>
#include <cmath>

#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// Each token is a loop over [batch, key head, value head of that, query head of that, key element,
/// value element]. An operand has an extent of 1 along the axes that it lacks.
struct TokenAxes {
  explicit TokenAxes(const CallView& call)
      : batch(call.input(0).dim(0)),
        tokens(call.input(0).dim(1)),
        keys(call.integer("kv_num_heads")),
        values(std::max<int64_t>(call.integer("v_num_heads") / keys, 1)),
        queries(call.integer("q_num_heads") / keys),
        key_size(call.input(1).dim(2) / keys),
        value_size(call.input(2).dim(2) / (keys * values)) {}

  Dims state() const { return {batch, keys, values, 1, key_size, value_size}; }
  Dims row() const { return with(state(), 4, 1); }
  Dims loop() const { return with(state(), 3, queries); }

  // These have the tokens on axis 1.
  Tensor over_tokens(const Tensor& x, const Dims& rest) const {
    return x.reshaped(join({{batch, tokens}, rest}));
  }
  Tensor query(const Tensor& x) const { return over_tokens(x, {keys, 1, queries, key_size, 1}); }
  Tensor key(const Tensor& x) const { return over_tokens(x, {keys, 1, 1, key_size, 1}); }
  Tensor value(const Tensor& x) const { return over_tokens(x, tail(row(), 1)); }
  Tensor output(const Tensor& x) const { return over_tokens(x, tail(with(loop(), 4, 1), 1)); }
  Tensor states(const Tensor& x) const { return over_tokens(x, tail(state(), 1)); }
  /// A decay or a beta.
  Tensor gate(const Tensor& x) const {
    if (!x || x.dim(2) == 1) return over_tokens(x, Dims(5, 1));
    return over_tokens(x, {keys, values, 1, x.dim(2) / (keys * values), 1});
  }

  int64_t batch, tokens, keys, values, queries, key_size, value_size;
};

OutputTypes linear_attention_types(const CallView& call) {
  const TokenAxes n(call);
  const oc_dtype dtype = call.input(0).dtype();
  const oc_dtype state = call.input(3) ? call.input(3).dtype() : dtype;
  const Dims matrices{n.keys * n.values, n.key_size, n.value_size};
  return {{dtype, {n.batch, n.tokens, n.keys * n.values * n.queries * n.value_size}, {}},
          {state, join({{n.batch}, matrices}), {}},
          {state, join({{n.batch, n.tokens}, matrices}), {}}};
}

/// One token's operands, and what it makes of a state.
struct TokenStep {
  TokenStep(Context& c, const TokenAxes& n, int64_t t, const Tensor& before, const Tensor& after)
      : query(n.query(c.input(0)).at(1, t)),
        key(n.key(c.input(1)).at(1, t)),
        beta(n.gate(c.input(5)).at(1, t)),
        decay(n.gate(c.input(4)).at(1, t)),
        decayed(decay ? before * exp(decay) : before),
        surprise(n.value(c.input(2)).at(1, t)),
        written(surprise),
        state(after) {
    if (beta) {
      surprise = surprise - c.reduced(n.row(), n.state(), decayed * key);
      written = c.evaluate(n.row(), beta * surprise);
    }
    c.map(state, decayed + key * written);
  }

  Tensor query, key, beta, decay;
  Expr decayed, surprise, written;
  Tensor state;
};

double attention_scale(const Context& c, const TokenAxes& n) {
  const double given = c.call().real("scale");
  return given != 0 ? given : 1 / std::sqrt(static_cast<double>(n.key_size));
}

void linear_attention(Context& c) {
  const TokenAxes n(c.call());
  Tensor state = c.evaluate(n.state(), to_real(c.input(3).reshaped(n.state())));
  Tensor spare = c.temporary(n.state());
  const Tensor sums = c.temporary(linear_attention_types(c.call())[0].shape);
  for (int64_t t = 0; t < n.tokens; ++t) {
    const TokenStep step(c, n, t, state, spare);
    std::swap(state, spare);
    c.sum(n.output(sums).at(1, t), n.loop(), step.query * state);
    c.map(n.states(c.output(2)).at(1, t), state);
  }
  c.map(c.output(0), sums * attention_scale(c, n));
  c.map(c.output(1).reshaped(n.state()), state);
}

void linear_attention_backward(Context& c) {
  const TokenAxes n(c.call());
  const Tensor first = c.evaluate(n.state(), to_real(c.input(3).reshaped(n.state())));
  std::vector<TokenStep> steps;
  for (int64_t t = 0; t < n.tokens; ++t) {
    const Tensor before = t == 0 ? first : steps.back().state;
    steps.emplace_back(c, n, t, before, c.temporary(n.state()));
  }
  const Tensor dy = n.output(c.evaluate(linear_attention_types(c.call())[0].shape,
                                        c.output_gradient(0) * attention_scale(c, n)));
  Expr d_before = c.output_gradient(1).reshaped(n.state());
  for (int64_t t = n.tokens - 1; t >= 0; --t) {
    const TokenStep& step = steps[t];
    c.sum(n.query(c.input_gradient(0)).at(1, t), n.loop(), step.state * dy.at(1, t));
    const Tensor d =
        c.evaluate(n.state(), d_before + n.states(c.output_gradient(2)).at(1, t) +
                                  c.reduced(n.state(), n.loop(), step.query * dy.at(1, t)));
    const Tensor d_written = c.reduced(n.row(), n.state(), d * step.key);
    const Tensor d_value = step.beta ? c.evaluate(n.row(), d_written * step.beta) : d_written;
    c.map(n.value(c.input_gradient(2)).at(1, t), d_value);
    c.sum(n.gate(c.input_gradient(5)).at(1, t), n.row(), d_written * step.surprise);
    c.sum(n.key(c.input_gradient(1)).at(1, t), n.state(),
          step.beta ? d * step.written - step.decayed * d_value : d * step.written);
    const Tensor d_decayed = step.beta ? c.evaluate(n.state(), d - step.key * d_value) : d;
    c.sum(n.gate(c.input_gradient(4)).at(1, t), n.state(), d_decayed * step.decayed);
    d_before = step.decay ? d_decayed * exp(step.decay) : d_decayed;
  }
  c.map(c.input_gradient(3).reshaped(n.state()), d_before);
}

}  // namespace

void add_linear_attention_ops(Catalogue& ops) {
  ops["LinearAttention"] = {linear_attention_types, linear_attention, linear_attention_backward};
}

}  // namespace opconform::lowering
