// Ops that carry a state from step to step.
#include <cctype>
#include <cmath>

#include "plugins/lowering/checks/rules.hpp"

namespace opconform::lowering::checks {
namespace {

struct ActivationNeeds {
  std::string_view name;
  int parameters = 0;  ///< Alpha, or alpha and beta.
  bool has_defaults = true;
};

constexpr ActivationNeeds activation_needs[] = {
    {"relu"},
    {"tanh"},
    {"sigmoid"},
    {"softsign"},
    {"softplus"},
    {"thresholdedrelu", 1},
    {"leakyrelu", 1},
    {"elu", 1},
    {"hardsigmoid", 2},
    {"affine", 2, false},
    {"scaledtanh", 2, false},
};

const ActivationNeeds& needs_of(Call c, std::string_view word) {
  std::string name;
  for (const unsigned char letter : word) {
    if (letter != ' ') name += static_cast<char>(std::tolower(letter));
  }
  for (const ActivationNeeds& needs : activation_needs) {
    if (needs.name == name) return needs;
  }
  c.fail("there is no activation " + name);
}

void activation_parameter(Call c, std::string_view list, size_t position, bool has_default) {
  const std::vector<float> numbers = c.has(list) ? c.reals(list) : std::vector<float>();
  c.require(position < numbers.size() ? std::isfinite(numbers[position]) : has_default,
            "an activation lacks a finite alpha or beta");
}

void activations(Call c, int64_t wanted) {
  if (!c.has("activations")) return;
  int64_t count = 0;
  size_t alphas = 0;
  size_t betas = 0;
  for (Words names(c.text("activations"), ','); names; ++count) {
    const ActivationNeeds& needs = needs_of(c, names.next());
    if (needs.parameters > 0)
      activation_parameter(c, "activation_alpha", alphas++, needs.has_defaults);
    if (needs.parameters > 1)
      activation_parameter(c, "activation_beta", betas++, needs.has_defaults);
  }
  c.require(count == wanted, "activations names too many or too few");
}

void network(Call c, int64_t gates, int64_t functions) {
  c.rank_is(0, 3);
  c.rank_is(2, 3);
  c.choice("direction", "forward reverse bidirectional");
  c.flags("layout input_forget linear_before_reset");
  c.require(!c.has("clip") || c.real("clip") > 0, "clip is not above 0");
  const int64_t directions = c.text("direction") == "bidirectional" ? 2 : 1;
  const int64_t hidden = c.dim(2, 2);
  c.require(hidden > 0, "the state is empty");
  c.integer_in("hidden_size", hidden, hidden);
  c.shape_is(1, {directions, gates * hidden, c.dim(0, 2)});
  c.shape_is(2, {directions, gates * hidden, hidden});
  c.shape_is(3, {directions, 2 * gates * hidden});
  const int64_t time_axis = c.integer("layout");
  const int64_t batch = c.dim(0, 1 - time_axis);
  c.shape_is(4, {batch});
  c.known_entries_in(4, 0, c.dim(0, time_axis));
  const Dims state = with({batch, batch, hidden}, time_axis, directions);
  c.shape_is(5, state);
  c.shape_is(6, state);
  c.shape_is(7, {directions, 3 * hidden});
  activations(c, directions * functions);
}

void lstm(Call c) { network(c, 4, 3); }
void gru(Call c) { network(c, 3, 2); }
void rnn(Call c) { network(c, 1, 1); }

/// The size of each head of an input [batch, tokens, heads * size].
int64_t size_of_heads(Call c, size_t i, int64_t heads) {
  c.shape_is(i, {c.dim(0, 0), c.dim(0, 1), any_length});
  c.require(c.dim(i, 2) > 0 && c.dim(i, 2) % heads == 0, "an input is not whole heads");
  return c.dim(i, 2) / heads;
}

void update_gate(Call c, size_t i, std::string_view rule, int64_t width, int64_t other_width) {
  c.require(c.given(i) == (c.text("update_rule").find(rule) != std::string_view::npos),
            "decay and beta are not those that update_rule takes");
  if (!c.given(i)) return;
  c.shape_is(i, {c.dim(0, 0), c.dim(0, 1), c.dim(i, 2) == other_width ? other_width : width});
}

void linear_attention(Call c) {
  c.choice("update_rule", "gated_delta linear gated delta");
  c.integer_in("q_num_heads kv_num_heads", 1);
  c.integer_in("v_num_heads", 0);
  const int64_t queries = c.integer("q_num_heads");
  const int64_t keys = c.integer("kv_num_heads");
  const bool has_value_heads = c.integer("v_num_heads") > 0;
  const int64_t states = has_value_heads ? c.integer("v_num_heads") : keys;
  c.require(has_value_heads ? queries == keys && states % keys == 0 : queries % keys == 0,
            "the heads cannot share keys");
  const int64_t key_size = size_of_heads(c, 0, queries);
  c.require(size_of_heads(c, 1, keys) == key_size, "query and key differ in head size");
  c.shape_is(3, {c.dim(0, 0), states, key_size, size_of_heads(c, 2, states)});
  update_gate(c, 4, "gated", states, states * key_size);
  update_gate(c, 5, "delta", states, 1);
}

void ssm_scan(Call c) {
  c.rank_is(1, 4);
  const Dims x = c.shape(1);
  const int64_t heads = x[2];
  c.shape_is(4, {x[0], x[1], any_length, any_length});
  c.shape_is(5, c.shape(4));
  c.require(c.dim(4, 2) > 0 && heads % c.dim(4, 2) == 0, "the groups do not divide the heads");
  const int64_t size = c.dim(4, 3);
  c.shape_is(0, {any_length, heads, x[3], size});
  c.shape_is(2, part(x, 0, 3));
  c.shape_is(3, {heads, c.dim(3, 1) == 1 ? 1 : size});
  c.shape_is(6, {x[0]});
  c.known_entries_in(6, 0, c.dim(0, 0) - 1);
}

constexpr Rule recurrent_table[] = {
    {"LSTM", "float 0 0 0? i32? 0? 0? 0?", lstm},
    {"GRU", "float 0 0 0? i32? 0?", gru},
    {"RNN", "float 0 0 0? i32? 0?", rnn},
    {"LinearAttention", "float 0 0 float? 0? 0?", linear_attention},
    {"ggml.ssm_scan", "float 0 0 0 0 0 i32", ssm_scan},
};

}  // namespace

Rules recurrent_rules() { return recurrent_table; }

}  // namespace opconform::lowering::checks
