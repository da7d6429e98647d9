// Ops that language models are served with: a cache update, a convolution with a history, and the
// product with selected experts.
#include "plugins/lowering/ops/activation.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

// ---- TensorScatter

/// Where each batch entry's update starts, as a position in the cache.
Expr write_start(const Context& c) {
  const Tensor& cache = c.input(0);
  return c.input(2).unsqueezed(1, cache.rank() - 1) % cache.dim(axis_of(c.call()));
}

/// `written`, which has the update's shape, where the update goes, and else `kept`.
Expr overlaid(const Context& c, const Tensor& kept, const Tensor& written) {
  const Tensor& update = c.input(1);
  const int64_t axis = axis_of(c.call());
  const Expr step =
      floor_mod(coordinate(axis, update.rank()) - write_start(c), c.input(0).dim(axis));
  const Expr index = position(update.sliced(axis, 0, 1)) + step * update.stride(axis);
  return where(step < update.dim(axis), gather(written, index), kept);
}

void tensor_scatter_backward(Context& c) {
  const Tensor& dy = c.output_gradient(0);
  const int64_t axis = axis_of(c.call());
  c.map(c.input_gradient(0), overlaid(c, dy, {}));
  const Expr slot = (coordinate(axis, dy.rank()) + write_start(c)) % dy.dim(axis);
  c.map(c.input_gradient(1), gather(dy, position(dy.sliced(axis, 0, 1)) + slot * dy.stride(axis)));
}

// ---- CausalConvWithState

int64_t history_length(const CallView& call) {
  return (call.input(1).dim(2) - 1) * call.integer("dilation");
}

/// A loop over [batch, channel, tap, position].
class CausalConv {
 public:
  explicit CausalConv(Context& c)
      : c_(c),
        shape_(c.input(0).shape),
        history_(history_length(c.call())),
        is_activated_(c.call().text("activation") != "none"),
        samples_(c.temporary(with(shape_, 2, history_ + shape_[2]))),
        weights_(c.input(1).reshaped({shape_[1], c.input(1).dim(2), 1})),
        taps_{samples_.buffer,
              samples_.dtype,
              {shape_[0], shape_[1], weights_.dim(1), shape_[2]},
              {samples_.stride(0), samples_.stride(1), c.call().integer("dilation"), 1}} {
    c.map(samples_.sliced(2, 0, history_), c.input(3));
    c.map(samples_.sliced(2, history_, shape_[2]), c.input(0));
  }

  void forward() const {
    const Expr z = convolved();
    c_.map(c_.output(0), is_activated_ ? swish(z, 1) : z);
    c_.map(c_.output(1), samples_.sliced(2, shape_[2], history_));
  }

  void backward() const {
    const Expr dy = c_.output_gradient(0);
    const Tensor dz = c_.evaluate(shape_, is_activated_ ? dy * swish_slope(convolved(), 1) : dy);
    c_.sum(c_.input_gradient(1).reshaped(weights_.shape), taps_.shape, dz.unsqueezed(2) * taps_);
    c_.sum(c_.input_gradient(2).unsqueezed(1), shape_, dz);

    const Dims loop = with(taps_.shape, 3, samples_.dim(2));
    const Expr output = coordinate(3, 4) - coordinate(2, 4) * taps_.stride(2);
    const Expr term = gather(dz, position(dz.sliced(2, 0, 1).unsqueezed(2)) + output) * weights_;
    const Tensor d_samples =
        c_.reduced(with(loop, 2, 1), loop, where(within(output, shape_[2]), term, 0));
    const Tensor d_state = c_.temporary(samples_.shape);
    c_.map(d_state.sliced(2, 0, shape_[2]), 0);
    c_.map(d_state.sliced(2, shape_[2], history_), c_.output_gradient(1));
    const auto write = [&](size_t input, int64_t start, int64_t length) {
      c_.map(c_.input_gradient(input),
             d_samples.at(2, 0).sliced(2, start, length) + d_state.sliced(2, start, length));
    };
    write(3, 0, history_);
    write(0, history_, shape_[2]);
  }

 private:
  Expr convolved() const {
    return c_.reduced(with(taps_.shape, 2, 1), taps_.shape, taps_ * weights_).at(2, 0) +
           c_.input(2).unsqueezed(1);
  }

  Context& c_;
  Dims shape_;
  int64_t history_;
  bool is_activated_;
  /// The history, and then the input.
  Tensor samples_;
  Tensor weights_;
  Tensor taps_;
};

OutputTypes causal_conv_types(const CallView& call) {
  const sdk::TensorView x = call.input(0);
  return {{x.dtype(), x.shape(), {}}, {x.dtype(), with(x.shape(), 2, history_length(call)), {}}};
}

// ---- GroupedMatMul: a loop over [token, selection, depth, column]

struct ExpertLoop {
  explicit ExpertLoop(const Context& c)
      : weights(flag(c.call(), "transB") ? c.input(1).transposed() : c.input(1)),
        shape(join({c.input(2).shape, tail(weights.shape, 1)})),
        token(c.input(0).unsqueezed(1).unsqueezed(3)),
        weight_index(c.input(2).unsqueezed(2, 2) * weights.stride(0) + position(weights.at(0, 0))),
        bias_index(c.input(2).unsqueezed(2) * shape[3] + coordinate(2, 3)) {}

  Tensor weights;
  Dims shape;
  Tensor token;
  Expr weight_index;
  /// Over the output.
  Expr bias_index;
};

void grouped_matmul(Context& c) {
  const ExpertLoop loop(c);
  const Tensor sums = c.reduced(with(loop.shape, 2, 1), loop.shape,
                                loop.token * gather(loop.weights, loop.weight_index));
  c.map(c.output(0), sums.at(2, 0) + gather(c.input(3), loop.bias_index));
}

void grouped_matmul_backward(Context& c) {
  const ExpertLoop loop(c);
  const Tensor& dy = c.output_gradient(0);
  c.sum(c.input_gradient(0).unsqueezed(1).unsqueezed(3), loop.shape,
        dy.unsqueezed(2) * gather(loop.weights, loop.weight_index));
  c.scatter(c.input_gradient(1), 0, {loop.shape, loop.weight_index, {2, 3}},
            loop.token * dy.unsqueezed(2));
  c.scatter(c.input_gradient(3), 0, {dy.shape, loop.bias_index, {2}}, dy);
}

}  // namespace

void add_serving_ops(Catalogue& ops) {
  ops["TensorScatter"] = {
      same_shape, [](Context& c) { c.map(c.output(0), overlaid(c, c.input(0), c.input(1))); },
      tensor_scatter_backward};
  ops["CausalConvWithState"] = {causal_conv_types, [](Context& c) { CausalConv(c).forward(); },
                                [](Context& c) { CausalConv(c).backward(); }};
  ops["GroupedMatMul"] = {[](const CallView& call) {
                            const int64_t width = call.input(1).dim(flag(call, "transB") ? 1 : 2);
                            return shaped(call, join({call.input(2).shape(), {width}}));
                          },
                          grouped_matmul, grouped_matmul_backward};
}

}  // namespace opconform::lowering
