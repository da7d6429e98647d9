// One direction of LSTM, GRU or RNN: its operands, and what a cell reads and writes at each step.
#pragma once

#include <span>
#include <vector>

#include "core/ops/recurrent/activations.hpp"

namespace opconform::recurrent {

namespace operand_of {
enum Position : size_t { x, w, r, bias, lengths, initial_h, initial_c, peepholes };
}

using Vector = std::vector<Noisy>;

struct State {
  Vector h;
  /// Empty but for LSTM.
  Vector c;
};

struct Gate {
  Noisy argument;
  Noisy value;
};

/// One time step of one sequence. Gates and gradients are in the order of W's rows.
struct Step {
  int64_t batch = 0;
  int64_t time = 0;
  State before;
  State after;
  std::vector<Gate> gates;
  /// LSTM's h(C).
  std::vector<Gate> squashed_cell;
  /// What GRU's reset gate multiplies, if that is R · H.
  Vector linear;
  /// What the last gate's rows of R multiply, if that is not H.
  Vector reset_h;
  /// The gradients of W · X and of R · H.
  Vector d_input;
  Vector d_recurrent;
};

/// The sizes of a call, and where its rows start under either `layout`.
struct Sizes {
  explicit Sizes(const Call& call);

  Shape y_shape() const;
  Shape state_shape() const;
  int64_t x_row(int64_t time, int64_t sequence) const;
  int64_t y_row(int64_t time, int64_t direction, int64_t sequence) const;
  int64_t state_row(int64_t direction, int64_t sequence) const;

  bool is_batch_first;
  int64_t steps;
  int64_t batch;
  int64_t inputs;
  int64_t hidden;
  int64_t directions;
};

class Layer {
 public:
  Layer(const Call& whole, int64_t index, std::span<const Activation> functions);

  /// Adds that row of W · X and its bias.
  void add_input(NoisySum& sum, const Step& step, int64_t row) const;
  /// Adds that row of R · h and its bias.
  void add_recurrent(NoisySum& sum, const Vector& h, int64_t row) const;
  /// Adds Σ d[row] · R[row, unit] over the gates from `first` up to, but without, `last`.
  void add_transposed(NoisySum& sum, const Vector& d, int64_t first, int64_t last,
                      int64_t unit) const;
  double peephole(int64_t row) const;

  Gate activate(size_t function, const Noisy& argument) const;
  /// The gradient of the gate's argument, from that of its value.
  Noisy through(size_t function, const Gate& gate, const Noisy& d) const;

  const Call& call;
  Sizes sizes;
  int64_t direction;
  /// Of W and R, in one direction.
  int64_t rows;

 private:
  std::span<const Activation> functions_;
};

struct Cell {
  int64_t gates = 0;
  /// The default of `activations`, for one direction.
  std::string_view functions;
  /// Completes a step from its `before`.
  void (*advance)(const Layer&, Step&) = nullptr;
  /// Sets the step's gradients, and turns `d` from the gradient of `after` into that of `before`.
  void (*retreat)(const Layer&, Step&, State& d) = nullptr;
};

extern const Cell lstm_cell;
extern const Cell gru_cell;
extern const Cell rnn_cell;

}  // namespace opconform::recurrent
