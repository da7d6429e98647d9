// The short depthwise convolution of state-space models, which keeps its history between calls.
#include "core/numerics/sum.hpp"
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/common/softmax_row.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/elementwise/sigmoids.hpp"
#include "core/ops/families.hpp"
#include "core/ops/recurrent/noisy.hpp"

namespace opconform::recurrent {
namespace {

// A row is one channel of one batch entry. Its samples are the history, and then the input.
class CausalRows {
 public:
  enum Operand : size_t { x, weight, bias, past };

  explicit CausalRows(const Call& call)
      : channels(call.input(x).dim(1)),
        length(call.input(x).dim(2)),
        kernel(call.input(weight).dim(2)),
        dilation(call.integer("dilation")),
        history((kernel - 1) * dilation),
        call_(call) {}

  Shape state_shape() const { return {call_.input(x).dim(0), channels, history}; }
  bool is_activated() const { return call_.text("activation") != "none"; }

  /// The input and the element that hold a sample.
  std::pair<size_t, int64_t> place(int64_t row, int64_t position) const {
    if (position < history) return {past, row * history + position};
    return {x, row * length + position - history};
  }

  /// What a sample adds to a sum when it is multiplied by `factor`.
  Bounded times(std::pair<size_t, int64_t> sample, const Bounded& factor) const {
    if (!call_.has_input(sample.first)) return padding_times(factor.value);
    return product(factor, call_.input(sample.first)[sample.second]);
  }

  /// The sample and the weight that meet in tap j of output element i.
  std::pair<size_t, int64_t> sample_of(int64_t i, int64_t j) const {
    return place(i / length, i % length + j * dilation);
  }
  int64_t channel_of(int64_t i) const { return i / length % channels; }
  int64_t weight_of(int64_t i, int64_t j) const { return channel_of(i) * kernel + j; }

  Bounded convolved(int64_t i) const {
    const auto term = [&](int64_t j) {
      if (j == kernel) return Bounded(call_.input(bias)[channel_of(i)]);
      return times(sample_of(i, j), call_.input(weight)[weight_of(i, j)]);
    };
    const Arithmetic& arithmetic = call_.arithmetic;
    if (!call_.has_input(bias)) return sum(arithmetic, kernel, term);
    const Bounded total = sum(arithmetic, kernel + 1, term);
    if (!arithmetic.bias_after_store && !arithmetic.evaluation) return total;
    const Bounded held = stored({sum(arithmetic, kernel, term).value, 0, &arithmetic});
    return held.is_waived() ? waive(total, held.reason) : widened(total, held.error);
  }

  static Bounded product(const Bounded& a, double b) {
    if (a.error != 0) return weighted(a, b);
    // A gradient that did not come in is zero too, and no kernel multiplies by that.
    return a.value == 0 ? padding_times(b) : Bounded(a.value * b);
  }

  int64_t channels;
  int64_t length;
  int64_t kernel;
  int64_t dilation;
  int64_t history;

 private:
  const Call& call_;
};

void causal_conv_forward(const Call& call, Expectation& y) {
  const CausalRows rows(call);
  for (int64_t i = 0; i < y[0].size(); ++i) {
    const Bounded z = rows.convolved(i);
    y[0].set(i,
             rows.is_activated() ? elementwise::gated_input(z, elementwise::sigmoid_gate(z)) : z);
  }
  for (int64_t i = 0; i < y[1].size(); ++i) {
    const auto [input, element] = rows.place(i / rows.history, rows.length + i % rows.history);
    if (call.has_input(input)) y[1].copy(i, call.input(input), element);
  }
}

// The gradient before the activation.
std::vector<Bounded> convolved_gradient(const Call& call, const CausalRows& rows,
                                        const Tensor& dy) {
  std::vector<Bounded> dz(dy.reals().begin(), dy.reals().end());
  for (int64_t i = 0; rows.is_activated() && i < dy.size(); ++i) {
    const Bounded z = rows.convolved(i);
    const Bounded s = elementwise::sigmoid_gate(z);
    dz[i] = finite_or_waived(call.read(dy[i]) * (s * (1 + z * (1 - s))));
  }
  return dz;
}

void causal_conv_backward(const Call& call, const Operands& dy, Expectation& dx) {
  using enum CausalRows::Operand;
  const CausalRows rows(call);
  const std::vector<Bounded> dz = convolved_gradient(call, rows, *dy[0]);
  const auto set = [&](size_t input, const auto& add_tap, const auto& add_rest) {
    if (!dx.has(input)) return;
    dx[input].set_all(sums(call.arithmetic, dx[input].size(), [&](const auto& add) {
      for (int64_t i = 0; i < std::ssize(dz); ++i) {
        for (int64_t j = 0; j < rows.kernel; ++j) add_tap(add, i, j);
      }
      for (int64_t i = 0; i < dy[1]->size(); ++i) add_rest(add, i);
    }));
  };
  for (const size_t input : {x, past}) {
    set(
        input,
        [&](const auto& add, int64_t i, int64_t j) {
          const auto sample = rows.sample_of(i, j);
          if (sample.first != input) return;
          add(sample.second, CausalRows::product(dz[i], call.input(weight)[rows.weight_of(i, j)]));
        },
        [&](const auto& add, int64_t i) {
          const auto sample = rows.place(i / rows.history, rows.length + i % rows.history);
          if (sample.first == input) add(sample.second, Bounded((*dy[1])[i]));
        });
  }
  const auto nothing = [](const auto& /*add*/, int64_t /*i*/) {};
  set(
      weight,
      [&](const auto& add, int64_t i, int64_t j) {
        add(rows.weight_of(i, j), waive(rows.times(rows.sample_of(i, j), dz[i]), dz[i].waiver()));
      },
      nothing);
  set(
      bias,
      [&](const auto& add, int64_t i, int64_t j) {
        if (j == 0) add(rows.channel_of(i), dz[i]);
      },
      nothing);
}

void draw_causal_conv(Draw& draw) {
  const int64_t batch = draw.integer(1, 2);
  const int64_t channels = draw.extent(1);
  const int64_t kernel = draw.integer(1, 4);
  const int64_t dilation = draw.pick({1, 1, 2, 3});
  draw.attribute("dilation", dilation);
  draw.flags_and_choices();
  draw.input({batch, channels, draw.extent()});
  draw.input({channels, 1, kernel}, {-1, 1});
  draw.chance(0.5) ? draw.input({channels}) : draw.input_tensor(nullptr);
  if (draw.chance(0.6)) draw.input({batch, channels, (kernel - 1) * dilation});
}

}  // namespace

void add_causal_conv_ops(std::vector<Op>& ops) {
  const auto operand = [](const char* name) {
    return input(name, types::floating).like(0).differentiable();
  };
  ops.push_back({
      .name = "CausalConvWithState",
      .family = "Recurrent",
      .summary = "The depthwise Conv of past_state (default: zeros) followed by input [batch, "
                 "channels, length], and then Swish unless activation is none. present_state holds "
                 "the last (kernel - 1) · dilation of those samples.",
      .conventions = "An infinity or a NaN under a weight of 0, an incoming gradient of 0 or a "
                     "history that is left out is not judged.",
      .allowance = "A sum of products and a Swish, and likewise for the gradients. The state is "
                   "copied.",
      .leniencies = {Leniency::sigmoid_tail},
      .inputs = {input("input", types::floating).differentiable().factor(),
                 operand("weight").factor(), operand("bias").optional(),
                 operand("past_state").optional().factor()},
      .outputs = {{"output"}, {"present_state"}},
      .attributes = {choice_attribute("activation", {"none", "silu", "swish"}),
                     attribute("dilation", 1)},
      .constraints =
          {rank_is(0, "input", 3), rank_is(1, "weight", 3), at_least("dilation", 1),
           has_exact_shape(
               1, "weight", "[channels, 1, kernel], with a kernel of 1 or more",
               [](const Call& call) {
                 return Shape{call.input(0).dim(1), 1, std::max<int64_t>(call.input(1).dim(2), 1)};
               }),
           has_exact_shape(2, "bias", "[channels]",
                           [](const Call& call) { return Shape{call.input(0).dim(1)}; }),
           has_exact_shape(3, "past_state", "[batch, channels, (kernel - 1) · dilation]",
                           [](const Call& call) { return CausalRows(call).state_shape(); })},
      .infer =
          [](const Call& call) {
            const Tensor& x = call.input(0);
            return std::vector<TensorType>{{x.dtype(), x.shape()},
                                           {x.dtype(), CausalRows(call).state_shape()}};
          },
      .forward = causal_conv_forward,
      .backward = causal_conv_backward,
      .draw = draw_causal_conv,
  });
}

}  // namespace opconform::recurrent
