// One step of LSTM, GRU and RNN, forward and backward.
#include "core/ops/recurrent/layer.hpp"

namespace opconform::recurrent {
namespace {

// ONNX's names for the activations of a cell.
enum Role : size_t { f, g, h };

void add_both(const Layer& layer, NoisySum& sum, const Step& step, int64_t row) {
  layer.add_input(sum, step, row);
  layer.add_recurrent(sum, step.before.h, row);
}

// For a cell in which H reaches the next step through R alone.
void retreat_through_r(const Layer& layer, Step& step, State& d) {
  NoisySum sum(layer.call.arithmetic);
  step.d_recurrent = step.d_input;
  for (int64_t j = 0; j < layer.sizes.hidden; ++j) {
    layer.add_transposed(sum, step.d_recurrent, 0, layer.rows / layer.sizes.hidden, j);
    d.h[j] = sum.take();
  }
}

// ---- RNN

void advance_rnn(const Layer& layer, Step& step) {
  NoisySum sum(layer.call.arithmetic);
  for (int64_t j = 0; j < layer.sizes.hidden; ++j) {
    add_both(layer, sum, step, j);
    step.gates[j] = layer.activate(f, sum.take());
    step.after.h.push_back(step.gates[j].value);
  }
}

void retreat_rnn(const Layer& layer, Step& step, State& d) {
  for (int64_t j = 0; j < layer.sizes.hidden; ++j)
    step.d_input[j] = layer.through(f, step.gates[j], d.h[j]);
  retreat_through_r(layer, step, d);
}

// ---- LSTM

// The rows of one unit's gates, in W, R and P.
struct LstmRows {
  LstmRows(const Layer& layer, int64_t unit)
      : input(unit),
        output(input + layer.sizes.hidden),
        forget(output + layer.sizes.hidden),
        cell(forget + layer.sizes.hidden) {}

  int64_t input;
  int64_t output;
  int64_t forget;
  int64_t cell;
};

void advance_lstm(const Layer& layer, Step& step) {
  NoisySum sum(layer.call.arithmetic);
  const bool is_coupled = layer.call.flag("input_forget");
  const auto gate = [&](Role role, int64_t row, const Noisy* peeped) -> const Noisy& {
    add_both(layer, sum, step, row);
    if (peeped != nullptr && layer.call.has_input(operand_of::peepholes))
      sum.add(*peeped, layer.peephole(row));
    return (step.gates[row] = layer.activate(role, sum.take())).value;
  };
  for (int64_t j = 0; j < layer.sizes.hidden; ++j) {
    const LstmRows row(layer, j);
    const Noisy& old = step.before.c[j];
    const Noisy& input = gate(f, row.input, &old);
    if (is_coupled) step.gates[row.forget].value = Noisy(1) - input;
    const Noisy& forget = is_coupled ? step.gates[row.forget].value : gate(f, row.forget, &old);
    const Noisy cell = forget * old + input * gate(g, row.cell, nullptr);
    step.squashed_cell.push_back(layer.activate(h, cell));
    step.after.h.push_back(gate(f, row.output, &cell) * step.squashed_cell[j].value);
    step.after.c.push_back(cell);
  }
}

void retreat_lstm(const Layer& layer, Step& step, State& d) {
  const bool is_coupled = layer.call.flag("input_forget");
  const auto value = [&](int64_t row) -> const Noisy& { return step.gates[row].value; };
  const auto set = [&](Role role, int64_t row, const Noisy& d_value) {
    step.d_input[row] = layer.through(role, step.gates[row], d_value);
  };
  const auto with_peephole = [&](const Noisy& d_cell, int64_t row) {
    if (!layer.call.has_input(operand_of::peepholes)) return d_cell;
    return d_cell + step.d_input[row] * Noisy(layer.call.read(layer.peephole(row)));
  };
  for (int64_t j = 0; j < layer.sizes.hidden; ++j) {
    const LstmRows row(layer, j);
    const Gate& squashed = step.squashed_cell[j];
    set(f, row.output, d.h[j] * squashed.value);
    const Noisy d_cell =
        with_peephole(d.c[j] + layer.through(h, squashed, d.h[j] * value(row.output)), row.output);
    const Noisy d_forget = d_cell * step.before.c[j];
    const Noisy d_input = d_cell * value(row.cell);
    set(f, row.input, is_coupled ? d_input - d_forget : d_input);
    if (!is_coupled) set(f, row.forget, d_forget);
    set(g, row.cell, d_cell * value(row.input));
    d.c[j] = with_peephole(with_peephole(d_cell * value(row.forget), row.input), row.forget);
  }
  retreat_through_r(layer, step, d);
}

// ---- GRU: the rows are those of the update gate, the reset gate and the candidate

// A kernel may compute candidate + update · (old - candidate).
Noisy blended(const Noisy& update, const Noisy& old, const Noisy& candidate) {
  Noisy blend = (Noisy(1) - update) * candidate + update * old;
  if (std::isnan(blend.value())) return blend;
  const double change = std::abs(update.value() * (old.value() - candidate.value()));
  if (!std::isfinite(change)) return blend.widened_to(waive(blend.bounded(), Waiver::non_finite));
  return blend.widened_to(widened(blend.bounded(), 2 * blend.bounded().arithmetic->u() * change));
}

void advance_gru(const Layer& layer, Step& step) {
  NoisySum sum(layer.call.arithmetic);
  const int64_t hidden = layer.sizes.hidden;
  const bool is_linear_first = layer.call.flag("linear_before_reset");
  for (int64_t row = 0; row < 2 * hidden; ++row) {
    add_both(layer, sum, step, row);
    step.gates[row] = layer.activate(f, sum.take());
  }
  for (int64_t j = 0; j < hidden && !is_linear_first; ++j)
    step.reset_h.push_back(step.gates[hidden + j].value * step.before.h[j]);
  for (int64_t j = 0; j < hidden; ++j) {
    const int64_t row = 2 * hidden + j;
    layer.add_recurrent(sum, is_linear_first ? step.before.h : step.reset_h, row);
    if (is_linear_first) {
      step.linear.push_back(sum.take());
      sum.add(step.gates[hidden + j].value, step.linear[j]);
    }
    layer.add_input(sum, step, row);
    step.gates[row] = layer.activate(g, sum.take());
    step.after.h.push_back(blended(step.gates[j].value, step.before.h[j], step.gates[row].value));
  }
}

void retreat_gru(const Layer& layer, Step& step, State& d) {
  NoisySum sum(layer.call.arithmetic);
  const int64_t hidden = layer.sizes.hidden;
  const bool is_linear_first = layer.call.flag("linear_before_reset");
  for (int64_t j = 0; j < hidden; ++j) {
    const Gate& update = step.gates[j];
    const Gate& candidate = step.gates[2 * hidden + j];
    step.d_input[j] =
        layer.through(f, update, d.h[j] * step.before.h[j] - d.h[j] * candidate.value);
    step.d_input[2 * hidden + j] = layer.through(g, candidate, d.h[j] - d.h[j] * update.value);
    d.h[j] = d.h[j] * update.value;
  }
  step.d_recurrent = step.d_input;
  for (int64_t j = 0; j < hidden; ++j) {
    const Gate& reset = step.gates[hidden + j];
    Noisy d_reset;
    if (is_linear_first) {
      const Noisy& d_candidate = step.d_input[2 * hidden + j];
      step.d_recurrent[2 * hidden + j] = d_candidate * reset.value;
      d_reset = d_candidate * step.linear[j];
    } else {
      layer.add_transposed(sum, step.d_input, 2, 3, j);
      const Noisy d_reset_h = sum.take();
      d.h[j] = d.h[j] + d_reset_h * reset.value;
      d_reset = d_reset_h * step.before.h[j];
    }
    step.d_recurrent[hidden + j] = step.d_input[hidden + j] = layer.through(f, reset, d_reset);
  }
  for (int64_t j = 0; j < hidden; ++j) {
    layer.add_transposed(sum, step.d_recurrent, 0, is_linear_first ? 3 : 2, j);
    sum.add(d.h[j], 1);
    d.h[j] = sum.take();
  }
}

}  // namespace

const Cell lstm_cell{4, "Sigmoid,Tanh,Tanh", advance_lstm, retreat_lstm};
const Cell gru_cell{3, "Sigmoid,Tanh", advance_gru, retreat_gru};
const Cell rnn_cell{1, "Tanh", advance_rnn, retreat_rnn};

}  // namespace opconform::recurrent
