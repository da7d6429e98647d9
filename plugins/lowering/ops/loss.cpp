// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is the same after a LogSoftmax.
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/softmax.hpp"

namespace opconform::lowering {
namespace {

/// Also the type of SoftmaxCrossEntropyLoss's log probabilities.
OutputTypes loss_type(const CallView& call) {
  const bool is_reduced = call.text("reduction") != "none";
  return {shaped(call, is_reduced ? Dims() : call.input(1).shape())[0], same_shape(call)[0]};
}

/// Works over [batch, class, position]; labels and losses have 1 for the class.
class Likelihood {
 public:
  explicit Likelihood(Context& c)
      : c_(&c),
        shape_(around(c.input(0).shape, 1)),
        labels_(c.input(1).reshaped(with(shape_, 1, 1))),
        reduction_(c.call().text("reduction")) {}

  Tensor by_class(const Tensor& tensor) const { return tensor.reshaped(shape_); }

  void write_loss(const Tensor& log_probabilities) const {
    const Expr loss = where(counts(), -(picked(log_probabilities) * weight()), 0);
    const Tensor y = per_label(c_->output(0));
    if (reduction_ != "mean") return c_->sum(y, labels_.shape, loss);
    const Tensor total = c_->reduced({}, labels_.shape, loss);
    c_->map(y, total / total_weight());
  }

  /// The gradient of the log probabilities.
  Expr gradient() const {
    return where(counts() & (labels_ == coordinate(1, 3)), -(share() * weight()), 0);
  }

 private:
  Tensor per_label(const Tensor& loss) const {
    return reduction_ == "none" ? loss.reshaped(labels_.shape) : loss;
  }

  Expr counts() const {
    const CallView& call = c_->call();
    return call.has("ignore_index") ? labels_ != call.integer("ignore_index") : Expr(1);
  }

  Expr picked(const Tensor& values) const {
    return gather(values, affine(0, {shape_[1] * shape_[2], 0, 1}) + labels_ * shape_[2]);
  }

  Expr weight() const { return c_->input(2) ? gather(c_->input(2), labels_) : 1.0; }

  Tensor total_weight() const {
    return c_->reduced({}, labels_.shape, where(counts(), weight(), 0));
  }

  /// The gradient of one label's loss.
  Expr share() const {
    const Expr dy = per_label(c_->output_gradient(0));
    return reduction_ == "mean" ? dy / total_weight() : dy;
  }

  Context* c_;
  Dims shape_;
  Tensor labels_;
  std::string_view reduction_;
};

void likelihood_backward(Context& c) {
  const Likelihood loss(c);
  c.map(loss.by_class(c.input_gradient(0)), loss.gradient());
}

Tensor log_probabilities(Context& c, const Likelihood& loss) {
  const Tensor scores = loss.by_class(c.input(0));
  return c.evaluate(scores.shape, log_softmax(c, scores, 1));
}

void cross_entropy(Context& c) {
  const Likelihood loss(c);
  const Tensor logs = log_probabilities(c, loss);
  loss.write_loss(logs);
  c.map(loss.by_class(c.output(1)), logs);
}

void cross_entropy_backward(Context& c) {
  const Likelihood loss(c);
  const Tensor logs = log_probabilities(c, loss);
  const Expr of_logs = loss.gradient() + loss.by_class(c.output_gradient(1));
  c.map(loss.by_class(c.input_gradient(0)), log_softmax_gradient(c, logs.shape, logs, of_logs, 1));
}

}  // namespace

void add_loss_ops(Catalogue& ops) {
  ops["NegativeLogLikelihoodLoss"] = {
      loss_type, [](Context& c) { Likelihood(c).write_loss(c.input(0)); }, likelihood_backward};
  ops["SoftmaxCrossEntropyLoss"] = {loss_type, cross_entropy, cross_entropy_backward};
}

}  // namespace opconform::lowering
