#include "core/ops/recurrent/unrolling.hpp"

#include <algorithm>

#include "core/numerics/sum.hpp"

namespace opconform::recurrent {
namespace {

// Whether `clip` holds for the input of LSTM's h too.
enum class CellClip { off, on };

bool has_cell_state(const Cell& cell) { return &cell == &lstm_cell; }

void for_each_layer(const Cell& cell, const Call& call, CellClip cell_clip,
                    const std::function<void(const Layer&)>& visit) {
  const int64_t directions = Sizes(call).directions;
  const int64_t count = function_count(cell);
  std::vector<Activation> functions = activations_of(call, cell.functions, directions);
  for (int64_t direction = 0; direction < directions; ++direction) {
    const auto own = std::span(functions).subspan(direction * count, count);
    if (has_cell_state(cell) && cell_clip == CellClip::off) own.back().clip = infinity;
    visit(Layer(call, direction, own));
  }
}

int64_t length_of(const Layer& layer, int64_t sequence) {
  if (!layer.call.has_input(operand_of::lengths)) return layer.sizes.steps;
  return layer.call.input(operand_of::lengths).integer(sequence);
}

// One sequence's row of a state or of its gradient. Zeros if there is none.
Vector state_row(const Layer& layer, const TensorPtr& state, int64_t sequence) {
  const int64_t start = layer.sizes.state_row(layer.direction, sequence);
  Vector row;
  for (int64_t j = 0; j < layer.sizes.hidden; ++j)
    row.emplace_back(layer.call.read(state ? (*state)[start + j] : 0));
  return row;
}

// Some kernels keep the state of a sequence without steps, and others clear it.
void set_state_row(const Layer& layer, int64_t sequence, const Vector& row, bool is_gradient,
                   Expected& state) {
  const int64_t start = layer.sizes.state_row(layer.direction, sequence);
  for (int64_t j = 0; j < layer.sizes.hidden; ++j) {
    state.set(start + j, is_gradient ? finite_or_waived(row[j].bounded()) : row[j].bounded());
    if (length_of(layer, sequence) == 0) state.also_accept(start + j, 0, 0);
  }
}

// Returns the last state.
State run_sequence(const Cell& cell, const Layer& layer, int64_t sequence,
                   const std::function<void(Step&&)>& visit) {
  const Operands& inputs = layer.call.inputs;
  State state{state_row(layer, inputs[operand_of::initial_h], sequence)};
  if (has_cell_state(cell)) state.c = state_row(layer, inputs[operand_of::initial_c], sequence);
  const bool is_reverse = layer.direction == 1 || layer.call.text("direction") == "reverse";
  const int64_t length = length_of(layer, sequence);
  for (int64_t n = 0; n < length; ++n) {
    Step step{sequence, is_reverse ? length - 1 - n : n, state};
    // H is an output, which the next step may read back.
    for (Noisy& unit : step.before.h) unit = n > 0 ? unit.widened_to(stored(unit.bounded())) : unit;
    step.gates.resize(layer.rows);
    cell.advance(layer, step);
    state = step.after;
    visit(std::move(step));
  }
  return state;
}

void layer_forward(const Cell& cell, const Layer& layer, Expectation& y) {
  for (int64_t sequence = 0; sequence < layer.sizes.batch; ++sequence) {
    const State last = run_sequence(cell, layer, sequence, [&](const Step& step) {
      const int64_t start = layer.sizes.y_row(step.time, layer.direction, sequence);
      for (int64_t j = 0; j < layer.sizes.hidden; ++j)
        y[0].set(start + j, step.after.h[j].bounded());
    });
    set_state_row(layer, sequence, last.h, false, y[1]);
    if (has_cell_state(cell)) set_state_row(layer, sequence, last.c, false, y[2]);
  }
}

// The steps of all sequences, with their gradients. Sets those of the initial states.
std::vector<Step> steps_with_gradients(const Cell& cell, const Layer& layer, const Operands& dy,
                                       Expectation& dx) {
  std::vector<Step> steps;
  for (int64_t sequence = 0; sequence < layer.sizes.batch; ++sequence) {
    const size_t first = steps.size();
    run_sequence(cell, layer, sequence, [&](Step&& step) { steps.push_back(std::move(step)); });
    State d{state_row(layer, dy[1], sequence)};
    if (has_cell_state(cell)) d.c = state_row(layer, dy[2], sequence);
    for (size_t n = steps.size(); n-- > first;) {
      Step& step = steps[n];
      const int64_t start = layer.sizes.y_row(step.time, layer.direction, sequence);
      for (int64_t j = 0; j < layer.sizes.hidden; ++j)
        d.h[j] = d.h[j] + Noisy(layer.call.read((*dy[0])[start + j]));
      step.d_input.assign(layer.rows, Noisy(layer.call.read(0)));
      cell.retreat(layer, step, d);
      step.gates = {};
    }
    if (dx.has(operand_of::initial_h))
      set_state_row(layer, sequence, d.h, true, dx[operand_of::initial_h]);
    if (dx.has(operand_of::initial_c))
      set_state_row(layer, sequence, d.c, true, dx[operand_of::initial_c]);
  }
  return steps;
}

void set_weight_gradients(const Layer& layer, const std::vector<Step>& steps, Expectation& dx) {
  const Sizes& sizes = layer.sizes;
  const Tensor& x = layer.call.input(operand_of::x);
  NoisySum sum(layer.call.arithmetic);
  const auto set = [&](size_t input, int64_t within, const auto& add_term) {
    if (!dx.has(input)) return;
    for (const Step& step : steps) add_term(step);
    dx[input].set(layer.direction * (dx[input].size() / sizes.directions) + within,
                  finite_or_waived(sum.take().bounded()));
  };
  for (int64_t row = 0; row < layer.rows; ++row) {
    const int64_t gate = row / sizes.hidden;
    const bool is_last_gate = row >= layer.rows - sizes.hidden;
    for (int64_t k = 0; k < sizes.inputs; ++k) {
      set(operand_of::w, row * sizes.inputs + k, [&](const Step& step) {
        sum.add(step.d_input[row], x[sizes.x_row(step.time, step.batch) + k]);
      });
    }
    for (int64_t k = 0; k < sizes.hidden; ++k) {
      set(operand_of::r, row * sizes.hidden + k, [&](const Step& step) {
        const bool is_reset = is_last_gate && !step.reset_h.empty();
        sum.add(step.d_recurrent[row], is_reset ? step.reset_h[k] : step.before.h[k]);
      });
    }
    set(operand_of::bias, row, [&](const Step& step) { sum.add(step.d_input[row], 1); });
    set(operand_of::bias, layer.rows + row,
        [&](const Step& step) { sum.add(step.d_recurrent[row], 1); });
    if (is_last_gate) continue;
    // The output gate, which is the second, sees the new cell.
    set(operand_of::peepholes, row, [&](const Step& step) {
      sum.add(step.d_input[row], (gate == 1 ? step.after : step.before).c[row % sizes.hidden]);
    });
  }
}

void add_input_gradient(const Layer& layer, const std::vector<Step>& steps,
                        std::vector<Bounded>& dx) {
  const Tensor& w = layer.call.input(operand_of::w);
  const int64_t inputs = layer.sizes.inputs;
  NoisySum sum(layer.call.arithmetic);
  for (const Step& step : steps) {
    for (int64_t k = 0; k < inputs; ++k) {
      for (int64_t row = 0; row < layer.rows; ++row)
        sum.add(step.d_input[row], w[(layer.direction * layer.rows + row) * inputs + k]);
      const Bounded share = sum.take().bounded();
      Bounded& total = dx[layer.sizes.x_row(step.time, step.batch) + k];
      total = finite_or_waived(layer.direction == 0 ? share : total + share);
    }
  }
}

void accept_other(const Expected& other, Expected& own) {
  for (int64_t i = 0; i < own.size(); ++i) {
    const double value = other.values()[i];
    if (own.waiver(i)) continue;
    if (const std::optional<Waiver> reason = other.waiver(i)) {
      own.set(i, waive(own.values()[i], reason));
    } else {
      // The criterion adds the element's own allowance to each end.
      const double more = std::max(other.allowance(i) - own.allowance(i), 0.0);
      if (more > 0 || !is_same_value(value, own.values()[i]))
        own.also_accept(i, value - more, value + more);
    }
  }
}

// ONNX clips "the input of activations", and ONNX Runtime those of the gates alone. Both pass.
void under_each_clip(const Cell& cell, const Call& call, Expectation& results,
                     const std::function<void(CellClip, Expectation&)>& formula) {
  if (!has_cell_state(cell) || !call.has("clip")) return formula(CellClip::off, results);
  Expectation other = results;
  formula(CellClip::off, results);
  formula(CellClip::on, other);
  for (size_t i = 0; i < results.tensors.size(); ++i) {
    if (results.has(i)) accept_other(other[i], results[i]);
  }
}

}  // namespace

int64_t function_count(const Cell& cell) { return 1 + std::ranges::count(cell.functions, ','); }

void unroll_forward(const Cell& cell, const Call& call, Expectation& y) {
  under_each_clip(cell, call, y, [&](CellClip cell_clip, Expectation& results) {
    for_each_layer(cell, call, cell_clip,
                   [&](const Layer& layer) { layer_forward(cell, layer, results); });
  });
}

void unroll_backward(const Cell& cell, const Call& call, const Operands& dy, Expectation& dx) {
  under_each_clip(cell, call, dx, [&](CellClip cell_clip, Expectation& results) {
    std::vector<Bounded> d_x(call.input(operand_of::x).size());
    for_each_layer(cell, call, cell_clip, [&](const Layer& layer) {
      const std::vector<Step> steps = steps_with_gradients(cell, layer, dy, results);
      set_weight_gradients(layer, steps, results);
      add_input_gradient(layer, steps, d_x);
    });
    results[operand_of::x].set_all(d_x);
  });
}

}  // namespace opconform::recurrent
