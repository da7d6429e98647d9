// Conv and ConvTranspose. Each is the other's gradient, so three routines serve both.
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/window.hpp"

namespace opconform::lowering {
namespace {

/// Relates an image [batch, groups * in, input...] to features [batch, groups * out, output...]
/// through weights [groups * out, in, kernel...].
class Convolution {
 public:
  Convolution(Context& c, Window window)
      : c_(&c),
        window_(std::move(window)),
        batch_(c.input(0).dim(0)),
        groups_(c.call().integer("group")),
        in_(c.input(1).dim(1)),
        out_(c.input(1).dim(0) / groups_),
        depth_(product(tail(c.input(1).shape, 1))),
        area_(product(window_.each(&WindowAxis::output))) {}

  void to_features(const Tensor& features, const Tensor& image, const Tensor& bias) const {
    if (image.count() == 0) return c_->map(features, per_channel(bias));
    c_->plain_step(features, [&](BufferId y) {
      Conv step{batch_, groups_, in_, out_};
      std::copy(window_.axes.begin(), window_.axes.end(), step.axes.end() - window_.rank());
      step.x = c_->plain_input(image);
      step.weights = c_->plain_input(c_->input(1));
      step.bias = c_->plain_input(bias);
      step.y = y;
      return step;
    });
  }

  /// Computes what each tap contributes, and adds that to the image.
  void to_image(const Tensor& image, const Tensor& features, const Tensor& bias) const {
    const Indexing taps = window_.taps({batch_, groups_ * in_});
    const Tensor columns = c_->temporary({batch_, groups_, depth_, area_});
    c_->matmul(columns, c_->input(1).reshaped({groups_, out_, depth_}).transposed(),
               features.reshaped({batch_, groups_, out_, area_}));
    c_->scatter(image, per_channel(bias), taps, columns.reshaped(taps.shape));
  }

  /// One product for each group, summing over the batch and the output positions at once.
  void to_weights(const Tensor& weights, const Tensor& image, const Tensor& features) const {
    const Indexing taps = window_.taps({batch_, groups_ * in_});
    const int64_t rank = window_.rank();
    const Dims channel_and_kernel = part(taps.shape, 1, 2 + rank);
    const Tensor columns =
        c_->temporary(join({channel_and_kernel, {batch_}, tail(taps.shape, 2 + rank)}));
    const Dims batch_first = join({{1 + rank}, other_axes(2 + 2 * rank, {1 + rank})});
    c_->map(columns.permuted(batch_first), gather(image, taps.index));
    const Tensor rows =
        c_->dense(features.reshaped({batch_, groups_ * out_, area_}).permuted({1, 0, 2}));
    c_->matmul(weights.reshaped({groups_, out_, depth_}),
               rows.reshaped({groups_, out_, batch_ * area_}),
               columns.reshaped({groups_, depth_, batch_ * area_}).transposed());
  }

  void to_bias(const Tensor& bias, const Tensor& gradient) const {
    c_->sum(per_channel(bias), gradient.shape, gradient);
  }

 private:
  Tensor per_channel(const Tensor& values) const { return values.unsqueezed(1, window_.rank()); }

  Context* c_;
  Window window_;
  int64_t batch_;
  int64_t groups_;
  int64_t in_;
  int64_t out_;
  int64_t depth_;  ///< Terms of one feature.
  int64_t area_;   ///< Output positions.
};

Window conv_window(const CallView& call) {
  return Window::sliding(call, tail(call.input(1).shape(), 2));
}

OutputTypes conv_type(const CallView& call) {
  const Dims planes{call.input(0).dim(0), call.input(1).dim(0)};
  return shaped(call, join({planes, conv_window(call).each(&WindowAxis::output)}));
}

void conv(Context& c) {
  Convolution(c, conv_window(c.call())).to_features(c.output(0), c.input(0), c.input(2));
}

void conv_backward(Context& c) {
  const Convolution convolution(c, conv_window(c.call()));
  const Tensor& dy = c.output_gradient(0);
  convolution.to_image(c.input_gradient(0), dy, {});
  convolution.to_weights(c.input_gradient(1), c.input(0), dy);
  convolution.to_bias(c.input_gradient(2), dy);
}

Window transposed_window(const CallView& call) {
  return Window::transposed(call, tail(call.input(1).shape(), 2));
}

OutputTypes conv_transpose_type(const CallView& call) {
  const Dims planes{call.input(0).dim(0), call.input(1).dim(1) * call.integer("group")};
  return shaped(call, join({planes, transposed_window(call).each(&WindowAxis::input)}));
}

void conv_transpose(Context& c) {
  Convolution(c, transposed_window(c.call())).to_image(c.output(0), c.input(0), c.input(2));
}

void conv_transpose_backward(Context& c) {
  const Convolution convolution(c, transposed_window(c.call()));
  const Tensor& dy = c.output_gradient(0);
  convolution.to_features(c.input_gradient(0), dy, {});
  convolution.to_weights(c.input_gradient(1), dy, c.input(0));
  convolution.to_bias(c.input_gradient(2), dy);
}

}  // namespace

void add_convolution_ops(Catalogue& ops) {
  ops["Conv"] = {conv_type, conv, conv_backward};
  ops["ConvTranspose"] = {conv_transpose_type, conv_transpose, conv_transpose_backward};
}

}  // namespace opconform::lowering
