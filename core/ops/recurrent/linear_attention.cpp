// Attention as a recurrence on a matrix, with decay and the delta rule.
#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/recurrent/noisy.hpp"

namespace opconform::recurrent {
namespace {

namespace attending {
enum Operand : size_t { query, key, value, past, decay, beta };
}

struct HeadCounts {
  explicit HeadCounts(const Call& call)
      : batch(call.input(attending::query).dim(0)),
        tokens(call.input(attending::query).dim(1)),
        queries(call.integer("q_num_heads")),
        keys(call.integer("kv_num_heads")),
        states(call.integer("v_num_heads") > 0 ? call.integer("v_num_heads") : keys),
        outputs(std::max(queries, states)),
        key_size(call.input(attending::query).dim(2) / queries),
        value_size(call.input(attending::value).dim(2) / states) {}

  Shape state_shape() const { return {batch, states, key_size, value_size}; }
  Shape sequence_shape(int64_t width) const { return {batch, tokens, width}; }

  int64_t batch;
  int64_t tokens;
  int64_t queries;
  int64_t keys;
  int64_t states;
  int64_t outputs;
  int64_t key_size;
  int64_t value_size;
};

using Matrix = std::vector<Noisy>;

// What one token does to a state.
struct Update {
  std::vector<Noisy> retained;
  Matrix decayed;
  /// The value less what the state recalls for the key, and that times beta.
  std::vector<Noisy> surprise;
  std::vector<Noisy> written;
  Matrix state;
};

// Several heads may add to one element of a gradient.
using GradientTerms = std::array<std::vector<std::pair<int64_t, Bounded>>, attending::beta + 1>;

// One state head of one batch entry.
class StateHead {
 public:
  StateHead(const Call& call, int64_t index)
      : call_(call),
        n_(call),
        batch_(index / n_.states),
        head_(index % n_.states),
        sum_(call.arithmetic) {}

  void forward(Expectation& y) {
    Matrix state = matrix_at(call_.inputs[attending::past], state_start());
    for (int64_t t = 0; t < n_.tokens; ++t) {
      state = updated(state, t).state;
      for (int64_t out = first_output(); out < last_output(); ++out) {
        for (int64_t j = 0; j < n_.value_size; ++j) {
          const Noisy total = column_times(state, j, attending::query, query_start(t, out));
          y[0].set(output_start(t, out) + j, (total * scale()).bounded());
        }
      }
      for (int64_t i = 0; call_.wants_output(2) && i < area(); ++i)
        y[2].set(snapshot_start(t) + i, state[i].bounded());
    }
    for (int64_t i = 0; i < area(); ++i) y[1].set(state_start() + i, state[i].bounded());
  }

  void backward(const Operands& dy, GradientTerms& terms) {
    const Matrix first = matrix_at(call_.inputs[attending::past], state_start());
    std::vector<Update> updates;
    for (int64_t t = 0; t < n_.tokens; ++t)
      updates.push_back(updated(t == 0 ? first : updates.back().state, t));
    Matrix d = matrix_at(dy[1], state_start());
    for (int64_t t = n_.tokens - 1; t >= 0; --t) {
      add_outputs(dy, t, updates[t].state, d, terms);
      undo_write(t, updates[t], d, terms);
      if (call_.has_input(attending::decay)) undo_decay(t, updates[t], d, terms);
    }
    for (int64_t i = 0; i < area(); ++i)
      terms[attending::past].emplace_back(state_start() + i, d[i].bounded());
  }

 private:
  int64_t area() const { return n_.key_size * n_.value_size; }
  int64_t token(int64_t t) const { return batch_ * n_.tokens + t; }
  int64_t first_output() const { return head_ * (n_.outputs / n_.states); }
  int64_t last_output() const { return first_output() + n_.outputs / n_.states; }
  int64_t state_start() const { return (batch_ * n_.states + head_) * area(); }
  int64_t snapshot_start(int64_t t) const { return (token(t) * n_.states + head_) * area(); }
  int64_t value_start(int64_t t) const { return (token(t) * n_.states + head_) * n_.value_size; }
  int64_t output_start(int64_t t, int64_t out) const {
    return (token(t) * n_.outputs + out) * n_.value_size;
  }
  int64_t query_start(int64_t t, int64_t out) const {
    return (token(t) * n_.queries + out / (n_.outputs / n_.queries)) * n_.key_size;
  }
  int64_t key_start(int64_t t) const {
    return (token(t) * n_.keys + head_ / (n_.states / n_.keys)) * n_.key_size;
  }
  int64_t decay_at(int64_t t, int64_t i) const {
    const int64_t of_head = token(t) * n_.states + head_;
    return call_.input(attending::decay).dim(2) == n_.states ? of_head : of_head * n_.key_size + i;
  }
  int64_t beta_at(int64_t t) const {
    return call_.input(attending::beta).dim(2) == 1 ? token(t) : token(t) * n_.states + head_;
  }

  Noisy read(size_t input, int64_t i) const { return Noisy(call_.read(call_.input(input)[i])); }

  Noisy scale() const {
    if (call_.real("scale") != 0) return Noisy(call_.read(call_.real("scale")));
    return Noisy(1 / sqrt(call_.read(static_cast<double>(n_.key_size))));
  }

  Matrix matrix_at(const TensorPtr& tensor, int64_t start) const {
    Matrix matrix;
    for (int64_t i = 0; i < area(); ++i)
      matrix.emplace_back(call_.read(tensor ? (*tensor)[start + i] : 0));
    return matrix;
  }

  Noisy column_times(const Matrix& matrix, int64_t j, size_t input, int64_t start) {
    for (int64_t i = 0; i < n_.key_size; ++i)
      sum_.add(matrix[i * n_.value_size + j], call_.input(input)[start + i]);
    return sum_.take();
  }

  void add_row_times(const Matrix& matrix, int64_t i, const std::vector<Noisy>& vector) {
    for (int64_t j = 0; j < n_.value_size; ++j) sum_.add(matrix[i * n_.value_size + j], vector[j]);
    sum_.end_part();
  }

  // matrix += key ⊗ vector
  void add_outer(Matrix& matrix, int64_t t, const std::vector<Noisy>& vector) {
    for (int64_t i = 0; i < area(); ++i) {
      const double key = call_.input(attending::key)[key_start(t) + i / n_.value_size];
      sum_.add(matrix[i], 1);
      sum_.add(vector[i % n_.value_size], key);
      matrix[i] = sum_.take();
    }
  }

  Update updated(const Matrix& before, int64_t t) {
    Update update{.decayed = before};
    for (int64_t i = 0; call_.has_input(attending::decay) && i < n_.key_size; ++i) {
      update.retained.emplace_back(exp(call_.read(call_.input(attending::decay)[decay_at(t, i)])));
      for (int64_t at = i * n_.value_size; at < (i + 1) * n_.value_size; ++at)
        update.decayed[at] = before[at] * update.retained[i];
    }
    for (int64_t j = 0; j < n_.value_size; ++j) {
      Noisy written = read(attending::value, value_start(t) + j);
      if (call_.has_input(attending::beta)) {
        update.surprise.push_back(written -
                                  column_times(update.decayed, j, attending::key, key_start(t)));
        written = read(attending::beta, beta_at(t)) * update.surprise[j];
      }
      update.written.push_back(written);
    }
    update.state = update.decayed;
    add_outer(update.state, t, update.written);
    return update;
  }

  // Adds to the state's gradient what the token's outputs send back.
  void add_outputs(const Operands& dy, int64_t t, const Matrix& state, Matrix& d,
                   GradientTerms& terms) {
    std::vector<std::vector<Noisy>> scaled;
    for (int64_t out = first_output(); out < last_output(); ++out) {
      std::vector<Noisy>& incoming = scaled.emplace_back();
      for (int64_t j = 0; j < n_.value_size; ++j)
        incoming.push_back(Noisy(call_.read((*dy[0])[output_start(t, out) + j])) * scale());
      for (int64_t i = 0; i < n_.key_size; ++i) {
        add_row_times(state, i, incoming);
        terms[attending::query].emplace_back(query_start(t, out) + i, sum_.take().bounded());
      }
    }
    for (int64_t i = 0; i < area(); ++i) {
      for (int64_t out = first_output(); out < last_output(); ++out) {
        sum_.add(scaled[out - first_output()][i % n_.value_size],
                 call_.input(attending::query)[query_start(t, out) + i / n_.value_size]);
      }
      sum_.end_part();
      sum_.add(d[i], 1);
      if (call_.wants_output(2)) sum_.add((*dy[2])[snapshot_start(t) + i]);
      d[i] = sum_.take();
    }
  }

  void undo_write(int64_t t, const Update& update, Matrix& d, GradientTerms& terms) {
    const bool is_delta = call_.has_input(attending::beta);
    std::vector<Noisy> d_recalled;
    for (int64_t j = 0; j < n_.value_size; ++j) {
      Noisy d_value = column_times(d, j, attending::key, key_start(t));
      if (is_delta) {
        terms[attending::beta].emplace_back(beta_at(t), (d_value * update.surprise[j]).bounded());
        d_value = d_value * read(attending::beta, beta_at(t));
        d_recalled.push_back(Noisy(-1) * d_value);
      }
      terms[attending::value].emplace_back(value_start(t) + j, d_value.bounded());
    }
    for (int64_t i = 0; i < n_.key_size; ++i) {
      add_row_times(d, i, update.written);
      if (is_delta) add_row_times(update.decayed, i, d_recalled);
      terms[attending::key].emplace_back(key_start(t) + i, sum_.take().bounded());
    }
    if (is_delta) add_outer(d, t, d_recalled);
  }

  void undo_decay(int64_t t, const Update& update, Matrix& d, GradientTerms& terms) {
    for (int64_t i = 0; i < n_.key_size; ++i) {
      for (int64_t at = i * n_.value_size; at < (i + 1) * n_.value_size; ++at) {
        sum_.add(d[at], update.decayed[at]);
        d[at] = d[at] * update.retained[i];
      }
      if (i + 1 == n_.key_size || decay_at(t, i + 1) != decay_at(t, i))
        terms[attending::decay].emplace_back(decay_at(t, i), sum_.take().bounded());
    }
  }

  const Call& call_;
  HeadCounts n_;
  int64_t batch_;
  int64_t head_;
  NoisySum sum_;
};

int64_t state_head_count(const Call& call) {
  const HeadCounts n(call);
  return n.batch * n.states;
}

void linear_attention_backward(const Call& call, const Operands& dy, Expectation& dx) {
  GradientTerms terms;
  for (int64_t head = 0; head < state_head_count(call); ++head)
    StateHead(call, head).backward(dy, terms);
  for (size_t input = 0; input < terms.size(); ++input) {
    if (!dx.has(input)) continue;
    std::vector<Bounded> totals = sums(call.arithmetic, dx[input].size(), [&](const auto& add) {
      for (const auto& [element, term] : terms.at(input)) add(element, term);
    });
    std::ranges::transform(totals, totals.begin(), finite_or_waived);
    dx[input].set_all(totals);
  }
}

std::vector<TensorType> infer_linear_attention(const Call& call) {
  const HeadCounts n(call);
  const DType dtype = call.input(attending::query).dtype();
  const DType state = call.has_input(attending::past) ? call.input(attending::past).dtype() : dtype;
  std::vector<TensorType> types{{dtype, n.sequence_shape(n.outputs * n.value_size)},
                                {state, n.state_shape()}};
  // At real sizes it is larger than a tensor may be.
  if (call.wants_output(2))
    types.push_back({state, {n.batch, n.tokens, n.states, n.key_size, n.value_size}});
  return types;
}

Violation check_head_grouping(const Call& call) {
  const HeadCounts n(call);
  const bool holds = call.integer("v_num_heads") == 0
                         ? n.queries % n.keys == 0
                         : n.queries == n.keys && n.states % n.keys == 0;
  return unless(holds, "there are {} query, {} key and {} value heads", n.queries, n.keys,
                n.states);
}

// A gate that the rule needs, in one of its two widths, and no other.
Constraint gate_follows_rule(size_t input, const std::string& name, const std::string& rule,
                             const std::string& widths, int64_t (*other_width)(const HeadCounts&)) {
  return {name,
          fmt::format("{} is given just if update_rule has {}, as [batch, tokens, {}]", name, rule,
                      widths),
          [=](const Call& call) -> Violation {
            const std::string& given = call.text("update_rule");
            if (call.has_input(input) != (given.find(rule) != std::string::npos))
              return fmt::format("update_rule is {}", given);
            if (!call.has_input(input)) return std::nullopt;
            const HeadCounts n(call);
            const Shape& shape = call.input(input).shape();
            return unless(
                shape == n.sequence_shape(n.states) || shape == n.sequence_shape(other_width(n)),
                "its shape is {}", to_string(shape));
          }};
}

Constraint packs_heads(size_t input, const std::string& name, const std::string& words,
                       int64_t HeadCounts::*heads, int64_t HeadCounts::*size) {
  return has_exact_shape(input, name, fmt::format("[batch, tokens, {}]", words),
                         [=](const Call& call) {
                           const HeadCounts n(call);
                           return n.sequence_shape(n.*heads * std::max<int64_t>(n.*size, 1));
                         });
}

std::vector<Constraint> linear_attention_constraints() {
  using enum attending::Operand;
  using N = HeadCounts;
  return {
      rank_is(query, "query", 3),
      rank_is(value, "value", 3),
      at_least("q_num_heads", 1),
      at_least("kv_num_heads", 1),
      at_least("v_num_heads", 0),
      {"kv_num_heads", "either the query heads or the value heads are a multiple of the key heads",
       check_head_grouping},
      packs_heads(query, "query", "query heads · key size", &N::queries, &N::key_size),
      packs_heads(key, "key", "key heads · key size", &N::keys, &N::key_size),
      packs_heads(value, "value", "value heads · value size", &N::states, &N::value_size),
      has_exact_shape(past, "past_state", "[batch, value heads, key size, value size]",
                      [](const Call& call) { return N(call).state_shape(); }),
      gate_follows_rule(decay, "decay", "gated", "value heads, or those · key size",
                        [](const N& n) { return n.states * n.key_size; }),
      gate_follows_rule(beta, "beta", "delta", "value heads, or 1",
                        [](const N& /*n*/) { return int64_t{1}; })};
}

void draw_linear_attention(Draw& draw) {
  const int64_t batch = draw.integer(1, 2);
  const int64_t tokens = draw.chance(0.1) ? draw.pick({0, 9}) : draw.integer(1, 4);
  const int64_t keys = draw.integer(1, 2);
  const int64_t group = draw.integer(1, 2);
  const bool groups_values = draw.chance(0.3);
  const int64_t queries = groups_values ? keys : keys * group;
  const int64_t states = groups_values ? keys * group : keys;
  const int64_t key_size = draw.integer(1, 4);
  const int64_t value_size = draw.integer(1, 4);
  const std::string rule = draw.pick({"linear", "gated", "delta", "gated_delta", "gated_delta"});
  draw.attribute("q_num_heads", queries);
  draw.attribute("kv_num_heads", keys);
  draw.attribute("update_rule", rule);
  if (groups_values) draw.attribute("v_num_heads", states);
  if (draw.chance(0.3)) draw.attribute("scale", draw.real(0.1, 1.5));
  if (draw.chance(0.3)) draw.attribute("chunk_size", draw.integer(1, 4));
  const auto given_if = [&](bool is_given, const Shape& shape, Range range) {
    is_given ? draw.input(shape, range) : draw.input_tensor(nullptr);
  };
  // The delta rule is stable for keys of a length up to the root of 2.
  const double reach = std::sqrt(2.0 / static_cast<double>(key_size));
  draw.input({batch, tokens, queries * key_size});
  draw.input({batch, tokens, keys * key_size}, {-reach, reach});
  draw.input({batch, tokens, states * value_size});
  given_if(draw.chance(0.6), {batch, states, key_size, value_size}, {-1, 1});
  given_if(rule.starts_with("gated"), {batch, tokens, states * draw.pick<int64_t>({1, key_size})},
           {-1, 0});
  given_if(rule.ends_with("delta"), {batch, tokens, draw.pick<int64_t>({1, states})}, {0, 1});
  if (draw.chance(0.25)) draw.outputs(3);
}

}  // namespace

void add_linear_attention_ops(std::vector<Op>& ops) {
  const auto operand = [](const char* name) {
    return input(name, types::floating).differentiable();
  };
  ops.push_back({
      .name = "LinearAttention",
      .family = "Recurrent",
      .summary = "For each token and value head, D = exp(decay) · S, u = beta · (value - Dᵀ × key) "
                 "and S = D + key ⊗ u. The output is scale · Sᵀ × query. Without decay D is S, and "
                 "without beta u is the value. Adjacent heads share a key. states holds S after "
                 "each token.",
      .conventions = "A scale of 0 is 1 / sqrt(key size). The states have the dtype of past_state. "
                     "chunk_size changes nothing. A gradient that is not finite is not judged.",
      .allowance = "Each token's roundings are carried on as noise, as for LSTM. S is not stored "
                   "between tokens.",
      .inputs = {operand("query").factor(), operand("key").like(0).factor(),
                 operand("value").like(0).factor(), operand("past_state").optional(),
                 operand("decay").like(0).optional(), operand("beta").like(0).optional()},
      .outputs = {{"output"}, {"present_state"}, {.name = "states", .is_optional = true}},
      .attributes = {attribute("chunk_size", 64),
                     required_attribute("kv_num_heads", AttributeKind::integer),
                     required_attribute("q_num_heads", AttributeKind::integer),
                     attribute("scale", 0.0F),
                     choice_attribute("update_rule", {"gated_delta", "linear", "gated", "delta"}),
                     attribute("v_num_heads", 0)},
      .constraints = linear_attention_constraints(),
      .infer = infer_linear_attention,
      .forward =
          [](const Call& call, Expectation& y) {
            for (int64_t head = 0; head < state_head_count(call); ++head)
              StateHead(call, head).forward(y);
          },
      .backward = linear_attention_backward,
      .draw = draw_linear_attention,
  });
}

}  // namespace opconform::recurrent
