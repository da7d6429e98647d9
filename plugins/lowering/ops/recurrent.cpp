// LSTM, GRU and RNN, unrolled: a few steps of the plan for each step in time. The gradient runs the
// forward pass again.
#include "plugins/lowering/ops/gate_functions.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

enum class Network { rnn, gru, lstm };

int64_t direction_count(const CallView& call) { return call.input(1).dim(0); }

OutputTypes recurrent_types(const CallView& call) {
  const Dims x = call.input(0).shape();
  const int64_t directions = direction_count(call);
  const int64_t hidden = call.input(2).dim(2);
  const bool is_batch_first = flag(call, "layout");
  const Dims y =
      is_batch_first ? Dims{x[0], x[1], directions, hidden} : Dims{x[0], directions, x[1], hidden};
  const Dims state =
      is_batch_first ? Dims{x[0], directions, hidden} : Dims{directions, x[1], hidden};
  const oc_dtype dtype = call.input(0).dtype();
  return {{dtype, y, {}}, {dtype, state, {}}, {dtype, state, {}}};
}

/// One direction. Its tensors are [steps, batch, ...] in the order in which it takes the steps, so
/// that every sequence starts at step 0, and stands still once it has ended.
class RecurrentPass {
 public:
  RecurrentPass(Context& c, Network network, int64_t direction)
      : c_(c),
        network_(network),
        direction_(direction),
        steps_(time_major(c.input(0)).dim(0)),
        batch_(time_major(c.input(0)).dim(1)),
        hidden_(c.input(2).dim(2)),
        rows_(c.input(2).dim(1)),
        is_linear_first_(network == Network::gru && flag(c.call(), "linear_before_reset")),
        is_coupled_(network == Network::lstm && flag(c.call(), "input_forget")),
        functions_(own_functions()),
        time_(times()),
        x_(c.evaluate({steps_, batch_, c.input(0).dim(2)}, reordered(time_major(c.input(0))))),
        // A copy, since a device would pack a constant again for each step.
        r_(c.evaluate({rows_, hidden_}, own(c.input(2)))) {
    run();
  }

  void write_outputs() {
    c_.map(sequence_of(c_.output(0)), reordered(stacked(&Moment::next_h)));
    c_.map(state_of(c_.output(1)), h_);
    c_.map(state_of(c_.output(2)), cell_);
  }

  /// Returns this direction's share of X's gradient, in the order of time.
  Expr write_gradients() {
    const Tensor dy =
        c_.evaluate({steps_, batch_, hidden_}, reordered(sequence_of(c_.output_gradient(0))));
    d_input_ = c_.temporary({steps_, batch_, rows_});
    d_recurrent_ = is_linear_first_ ? c_.temporary(d_input_.shape) : d_input_;
    Tensor dh = unit(state_of(c_.output_gradient(1)));
    d_cell_ = unit(state_of(c_.output_gradient(2)));
    for (now_ = steps_ - 1; now_ >= 0; --now_) {
      const Moment& moment = moments_[now_];
      const Tensor total = unit(dh + dy.at(0, now_));
      dh = if_running(network_ == Network::gru ? undo_gru(moment, total) : undo(moment, total), dh);
    }
    c_.map(state_of(c_.input_gradient(5)), dh);
    c_.map(state_of(c_.input_gradient(6)), d_cell_);
    write_weight_gradients();
    const Tensor dx = c_.temporary(x_.shape);
    c_.matmul(flat(dx), flat(d_input_), own(c_.input(1)));
    return reordered(dx);
  }

 private:
  struct Gate {
    Tensor argument;
    Tensor value;
  };

  /// What one step leaves for the gradient.
  struct Moment {
    Tensor h, cell, next_h, next_cell;
    /// GRU's r * H, or with linear_before_reset what r multiplies.
    Tensor reset;
    /// In the order of the rows. LSTM's fifth is h(C).
    std::array<Gate, 5> gates;
  };

  // ---- Operands

  Tensor time_major(const Tensor& x) const {
    return flag(c_.call(), "layout") ? x.permuted({1, 0, 2}) : x;
  }
  Tensor sequence_of(const Tensor& y) const {
    return time_major(y.at(flag(c_.call(), "layout") ? 2 : 1, direction_));
  }
  Tensor state_of(const Tensor& state) const { return time_major(state).at(0, direction_); }
  Tensor own(const Tensor& weights) const { return weights.at(0, direction_); }
  Tensor bias_half(const Tensor& bias, int64_t half) const {
    return own(bias).sliced(0, half * rows_, rows_);
  }
  /// The rows of some gates, along the last axis.
  Tensor gates(const Tensor& all, int64_t first, int64_t count = 1) const {
    return all.sliced(-1, first * hidden_, count * hidden_);
  }
  Tensor flat(const Tensor& sequence) const {
    return sequence.reshaped({steps_ * batch_, sequence.dim(2)});
  }

  std::vector<GateFunction> own_functions() const {
    const auto count = static_cast<int64_t>(network_) + 1;
    const std::string usual = std::array{"tanh", "sigmoid,tanh", "sigmoid,tanh,tanh"}.at(count - 1);
    const std::vector<GateFunction> all = gate_functions(c_.call(), usual + "," + usual);
    return {all.begin() + direction_ * count, all.begin() + (direction_ + 1) * count};
  }

  /// The time of each step, which is also the step of each time. Negative past the end.
  Tensor times() {
    const Expr length = c_.input(4) ? Expr(c_.input(4).unsqueezed(1)) : Expr(steps_);
    const Expr step = coordinate(0, 3);
    const bool is_reverse = direction_ == 1 || c_.call().text("direction") == "reverse";
    return c_.evaluate({steps_, batch_, 1},
                       where(step < length, is_reverse ? length - 1 - step : step, -1));
  }

  /// From the order of time to that of the steps, or back.
  Expr reordered(const Tensor& sequence) const {
    if (!sequence) return 0.0;
    const Expr index = position(sequence.sliced(0, 0, 1)) + time_ * sequence.stride(0);
    return where(time_ < 0, 0, gather(sequence, index));
  }

  // ---- Parts of a step

  Tensor unit(const Expr& value) { return c_.evaluate({batch_, hidden_}, to_real(value)); }
  Expr has_ended() const { return time_.at(0, now_) < 0; }
  Tensor if_running(const Expr& next, const Tensor& old) {
    return unit(where(has_ended(), old, next));
  }
  float clip() const {
    return c_.call().has("clip") ? c_.call().real("clip") : static_cast<float>(infinity);
  }

  Gate activate(size_t function, const Expr& argument, float limit) {
    const Tensor x = unit(argument);
    return {x, unit(functions_[function].value(clamp(x, -limit, limit)))};
  }

  Tensor through(size_t function, const Gate& gate, const Expr& d_value, float limit) {
    const Expr slope = functions_[function].slope(gate.argument);
    return unit(unit(d_value) * where(abs(gate.argument) > limit, 0, slope));
  }

  /// Stores the gradient of a gate's argument, and returns it.
  Tensor record(const Tensor& all, int64_t gate, const Expr& d_argument) {
    Tensor slot = gates(all.at(0, now_), gate);
    c_.map(slot, where(has_ended(), 0, d_argument));
    return slot;
  }

  /// R * h and its bias, for some gates.
  Tensor recur(const Tensor& h, int64_t first, int64_t count) {
    Tensor product = c_.temporary({batch_, count * hidden_});
    c_.matmul(product, h, gates(r_.transposed(), first, count),
              {.bias = gates(bias_half(c_.input(3), 1), first, count)});
    return product;
  }

  /// The gradient of h in that product.
  Tensor undo_recur(int64_t first, int64_t count) {
    Tensor dh = c_.temporary({batch_, hidden_});
    c_.matmul(dh, gates(d_recurrent_.at(0, now_), first, count),
              gates(r_.transposed(), first, count).transposed());
    return dh;
  }

  Expr with_peephole(const Expr& sum, int64_t gate, const Tensor& factor) const {
    return c_.input(7) ? sum + gates(own(c_.input(7)), gate) * factor : sum;
  }

  // ---- Forward

  void run() {
    const Tensor projected = c_.temporary({steps_, batch_, rows_});
    c_.matmul(flat(projected), flat(x_), own(c_.input(1)).transposed(),
              {.bias = bias_half(c_.input(3), 0)});
    h_ = unit(state_of(c_.input(5)));
    cell_ = unit(state_of(c_.input(6)));
    for (now_ = 0; now_ < steps_; ++now_) {
      Moment& moment = moments_.emplace_back(Moment{.h = h_, .cell = cell_});
      const Tensor input = projected.at(0, now_);
      const Expr next = network_ == Network::lstm  ? lstm(moment, input)
                        : network_ == Network::gru ? gru(moment, input)
                                                   : rnn(moment, input);
      h_ = moment.next_h = if_running(next, h_);
    }
  }

  Expr rnn(Moment& m, const Tensor& input) {
    m.gates[0] = activate(0, input + recur(m.h, 0, 1), clip());
    return m.gates[0].value;
  }

  Expr gru(Moment& m, const Tensor& input) {
    const Tensor product = recur(m.h, 0, is_linear_first_ ? 3 : 2);
    Gate& update = m.gates[0];
    Gate& reset = m.gates[1];
    Gate& candidate = m.gates[2];
    update = activate(0, gates(input, 0) + gates(product, 0), clip());
    reset = activate(0, gates(input, 1) + gates(product, 1), clip());
    m.reset = is_linear_first_ ? gates(product, 2) : unit(reset.value * m.h);
    const Expr recalled = is_linear_first_ ? reset.value * m.reset : Expr(recur(m.reset, 2, 1));
    candidate = activate(1, gates(input, 2) + recalled, clip());
    return (1 - update.value) * candidate.value + update.value * m.h;
  }

  Expr lstm(Moment& m, const Tensor& input) {
    const Tensor product = recur(m.h, 0, 4);
    const auto sum = [&](int64_t gate) { return gates(input, gate) + gates(product, gate); };
    auto& [in, out, forget, fresh, squashed] = m.gates;
    in = activate(0, with_peephole(sum(0), 0, m.cell), clip());
    forget = is_coupled_ ? Gate{.value = unit(1 - in.value)}
                         : activate(0, with_peephole(sum(2), 2, m.cell), clip());
    fresh = activate(1, sum(3), clip());
    cell_ = m.next_cell = if_running(forget.value * m.cell + in.value * fresh.value, m.cell);
    out = activate(0, with_peephole(sum(1), 1, cell_), clip());
    squashed = activate(2, cell_, infinity);
    return out.value * squashed.value;
  }

  // ---- Backward. Each returns the gradient of the H before the step.

  Expr undo(const Moment& m, const Tensor& dh) {
    if (network_ == Network::lstm) {
      undo_lstm_gates(m, dh);
    } else {
      record(d_input_, 0, through(0, m.gates[0], dh, clip()));
    }
    return undo_recur(0, rows_ / hidden_);
  }

  void undo_lstm_gates(const Moment& m, const Tensor& dh) {
    const auto& [in, out, forget, fresh, squashed] = m.gates;
    const Tensor d_out = record(d_input_, 1, through(0, out, dh * squashed.value, clip()));
    const Tensor dc =
        unit(with_peephole(d_cell_ + through(2, squashed, dh * out.value, infinity), 1, d_out));
    const Expr d_gate = is_coupled_ ? dc * fresh.value - dc * m.cell : dc * fresh.value;
    const Tensor d_in = record(d_input_, 0, through(0, in, d_gate, clip()));
    const Tensor d_forget =
        record(d_input_, 2, is_coupled_ ? Expr(0.0) : through(0, forget, dc * m.cell, clip()));
    record(d_input_, 3, through(1, fresh, dc * in.value, clip()));
    d_cell_ =
        if_running(with_peephole(with_peephole(dc * forget.value, 0, d_in), 2, d_forget), d_cell_);
  }

  Expr undo_gru(const Moment& m, const Tensor& dh) {
    const Gate& update = m.gates[0];
    const Gate& reset = m.gates[1];
    const Gate& candidate = m.gates[2];
    const Tensor d_update =
        record(d_input_, 0, through(0, update, dh * (m.h - candidate.value), clip()));
    const Tensor d_candidate =
        record(d_input_, 2, through(1, candidate, dh * (1 - update.value), clip()));
    if (!is_linear_first_) {
      const Tensor d_product = undo_recur(2, 1);
      record(d_input_, 1, through(0, reset, d_product * m.h, clip()));
      return dh * update.value + d_product * reset.value + undo_recur(0, 2);
    }
    record(d_recurrent_, 0, d_update);
    record(d_recurrent_, 1, record(d_input_, 1, through(0, reset, d_candidate * m.reset, clip())));
    record(d_recurrent_, 2, d_candidate * reset.value);
    return dh * update.value + undo_recur(0, 3);
  }

  /// One member of all moments, with zeros where a sequence has ended.
  Tensor stacked(Tensor Moment::*member) {
    Tensor all = c_.temporary({steps_, batch_, hidden_});
    for (now_ = 0; now_ < steps_; ++now_)
      c_.map(all.at(0, now_), where(has_ended(), 0, moments_[now_].*member));
    return all;
  }

  void write_weight_gradients() {
    c_.matmul(own(c_.input_gradient(1)), flat(d_input_).transposed(), flat(x_));
    const auto write_r = [&](int64_t first, int64_t count, Tensor Moment::*factor) {
      c_.matmul(gates(own(c_.input_gradient(2)).transposed(), first, count).transposed(),
                gates(flat(d_recurrent_), first, count).transposed(), flat(stacked(factor)));
    };
    const bool has_reset_h = network_ == Network::gru && !is_linear_first_;
    write_r(0, has_reset_h ? 2 : rows_ / hidden_, &Moment::h);
    if (has_reset_h) write_r(2, 1, &Moment::reset);
    c_.sum(bias_half(c_.input_gradient(3), 0), d_input_.shape, d_input_);
    c_.sum(bias_half(c_.input_gradient(3), 1), d_input_.shape, d_recurrent_);
    for (int64_t gate = 0; c_.input_gradient(7) && gate < 3; ++gate) {
      const Tensor seen = stacked(gate == 1 ? &Moment::next_cell : &Moment::cell);
      c_.sum(gates(own(c_.input_gradient(7)), gate), seen.shape, gates(d_input_, gate) * seen);
    }
  }

  Context& c_;
  Network network_;
  int64_t direction_;
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  int64_t rows_;
  bool is_linear_first_;
  bool is_coupled_;
  std::vector<GateFunction> functions_;
  Tensor time_;
  Tensor x_;
  Tensor r_;

  int64_t now_ = 0;
  std::vector<Moment> moments_;
  Tensor h_;
  Tensor cell_;
  Tensor d_cell_;
  /// The gradients of W * X and of R * H.
  Tensor d_input_;
  Tensor d_recurrent_;
};

Op recurrent_op(Network network) {
  return {recurrent_types,
          [network](Context& c) {
            for (int64_t d = 0; d < direction_count(c.call()); ++d)
              RecurrentPass(c, network, d).write_outputs();
          },
          [network](Context& c) {
            Expr dx = RecurrentPass(c, network, 0).write_gradients();
            if (direction_count(c.call()) == 2)
              dx = dx + RecurrentPass(c, network, 1).write_gradients();
            const Tensor& to = c.input_gradient(0);
            c.map(flag(c.call(), "layout") ? to.permuted({1, 0, 2}) : to, dx);
          }};
}

}  // namespace

void add_recurrent_ops(Catalogue& ops) {
  ops["RNN"] = recurrent_op(Network::rnn);
  ops["GRU"] = recurrent_op(Network::gru);
  ops["LSTM"] = recurrent_op(Network::lstm);
}

}  // namespace opconform::lowering
