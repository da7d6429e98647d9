#include "core/ops/recurrent/layer.hpp"

namespace opconform::recurrent {

Sizes::Sizes(const Call& call)
    : is_batch_first(call.flag("layout")),
      steps(call.input(0).dim(is_batch_first ? 1 : 0)),
      batch(call.input(0).dim(is_batch_first ? 0 : 1)),
      inputs(call.input(0).dim(2)),
      hidden(call.integer("hidden_size")),
      directions(call.text("direction") == "bidirectional" ? 2 : 1) {}

Shape Sizes::y_shape() const {
  return is_batch_first ? Shape{batch, steps, directions, hidden}
                        : Shape{steps, directions, batch, hidden};
}

Shape Sizes::state_shape() const {
  return is_batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
}

int64_t Sizes::x_row(int64_t time, int64_t sequence) const {
  return (is_batch_first ? sequence * steps + time : time * batch + sequence) * inputs;
}

int64_t Sizes::y_row(int64_t time, int64_t direction, int64_t sequence) const {
  return hidden * (is_batch_first ? (sequence * steps + time) * directions + direction
                                  : (time * directions + direction) * batch + sequence);
}

int64_t Sizes::state_row(int64_t direction, int64_t sequence) const {
  return hidden *
         (is_batch_first ? sequence * directions + direction : direction * batch + sequence);
}

Layer::Layer(const Call& whole, int64_t index, std::span<const Activation> functions)
    : call(whole),
      sizes(whole),
      direction(index),
      rows(whole.input(operand_of::w).dim(1)),
      functions_(functions) {}

void Layer::add_input(NoisySum& sum, const Step& step, int64_t row) const {
  const double* x = call.input(operand_of::x).reals().data() + sizes.x_row(step.time, step.batch);
  const double* w =
      call.input(operand_of::w).reals().data() + (direction * rows + row) * sizes.inputs;
  for (int64_t k = 0; k < sizes.inputs; ++k) sum.add(x[k] * w[k]);
  if (call.has_input(operand_of::bias))
    sum.add(call.input(operand_of::bias)[2 * direction * rows + row]);
  sum.end_part();
}

void Layer::add_recurrent(NoisySum& sum, const Vector& h, int64_t row) const {
  const double* r =
      call.input(operand_of::r).reals().data() + (direction * rows + row) * sizes.hidden;
  for (int64_t k = 0; k < sizes.hidden; ++k) sum.add(h[k], r[k]);
  if (call.has_input(operand_of::bias))
    sum.add(call.input(operand_of::bias)[(2 * direction + 1) * rows + row]);
  sum.end_part();
}

void Layer::add_transposed(NoisySum& sum, const Vector& d, int64_t first, int64_t last,
                           int64_t unit) const {
  const std::vector<double>& r = call.input(operand_of::r).reals();
  for (int64_t row = first * sizes.hidden; row < last * sizes.hidden; ++row)
    sum.add(d[row], r[(direction * rows + row) * sizes.hidden + unit]);
  sum.end_part();
}

double Layer::peephole(int64_t row) const {
  const Tensor& weights = call.input(operand_of::peepholes);
  return weights[direction * weights.dim(1) + row];
}

Gate Layer::activate(size_t function, const Noisy& argument) const {
  return {argument, functions_[function].value(argument)};
}

Noisy Layer::through(size_t function, const Gate& gate, const Noisy& d) const {
  return d * functions_[function].slope(gate.argument);
}

}  // namespace opconform::recurrent
