// The normalisations. All are y = (x - mean) / deviation * scale + bias, and differ in the axes
// that the statistics and the parameters span.
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

struct Grouping {
  Dims shape;       ///< The input's, perhaps regrouped.
  Dims statistics;  ///< The same, with 1 for each axis that is averaged over.
  /// The shape in which the scale and the bias broadcast to `shape`. None: their own.
  std::optional<Dims> parameters;
  bool is_centred = true;
};

class Normalisation {
 public:
  /// The variance takes a second pass, since E[x^2] - E[x]^2 cancels when the mean is large.
  Normalisation(Context& c, Grouping grouping)
      : c_(&c), grouping_(std::move(grouping)), x_(regrouped(c.input(0))) {
    if (grouping_.is_centred) mean_ = sums(x_) / count();
    variance_ = sums(square(x_ - mean_)) / count();
  }

  /// With given statistics, which are laid out like the parameters.
  Normalisation(Context& c, Grouping grouping, const Tensor& mean, const Tensor& variance)
      : c_(&c),
        grouping_(std::move(grouping)),
        x_(regrouped(c.input(0))),
        mean_(parameter(mean)),
        variance_(parameter(variance)) {}

  const Expr& mean() const { return mean_; }
  const Expr& variance() const { return variance_; }
  Expr inverse_deviation() const { return 1 / sqrt(variance_ + c_->call().real("epsilon")); }
  Expr normalised() const { return (x_ - mean_) * inverse_deviation(); }
  Expr scaled_gradient() const { return dy() * parameter(c_->input(1)); }

  Tensor regrouped(const Tensor& tensor) const { return tensor.reshaped(grouping_.shape); }
  Tensor statistic(const Tensor& tensor) const { return tensor.reshaped(grouping_.statistics); }

  void forward() const {
    const Expr scaled = normalised() * parameter(c_->input(1));
    c_->map(regrouped(c_->output(0)), c_->input(2) ? scaled + parameter(c_->input(2)) : scaled);
  }

  void parameter_gradients() const {
    c_->sum(parameter(c_->input_gradient(1)), grouping_.shape, dy() * normalised());
    c_->sum(parameter(c_->input_gradient(2)), grouping_.shape, dy());
  }

  void backward() const {
    parameter_gradients();
    const Expr z = normalised();
    const Expr h = scaled_gradient();
    const Tensor total = grouping_.is_centred ? c_->temporary(grouping_.statistics) : Tensor();
    const Tensor moment = c_->temporary(grouping_.statistics);
    c_->reduce(grouping_.shape, {{total, h}, {moment, h * z}});
    c_->map(regrouped(c_->input_gradient(0)),
            (h - total / count() - z * (moment / count())) * inverse_deviation());
  }

 private:
  Tensor dy() const { return regrouped(c_->output_gradient(0)); }

  Tensor sums(const Expr& term) const {
    return c_->reduced(grouping_.statistics, grouping_.shape, term);
  }

  Tensor parameter(const Tensor& tensor) const {
    return grouping_.parameters ? tensor.reshaped(*grouping_.parameters) : tensor;
  }

  Expr count() const {
    int64_t terms = 1;
    for (size_t axis = 0; axis < grouping_.shape.size(); ++axis) {
      if (grouping_.statistics[axis] == 1) terms *= grouping_.shape[axis];
    }
    return to_real(terms);
  }

  Context* c_;
  Grouping grouping_;
  Tensor x_;
  Expr mean_ = 0.0;
  Expr variance_ = 0.0;
};

Op simple(Grouping (*grouping)(const CallView&)) {
  return {same_shape, [grouping](Context& c) { Normalisation(c, grouping(c.call())).forward(); },
          [grouping](Context& c) { Normalisation(c, grouping(c.call())).backward(); }};
}

Grouping by_groups(const CallView& call, int64_t groups) {
  const Dims x = call.input(0).shape();
  const int64_t members = groups == 0 ? 0 : x[1] / groups;
  return {
      {x[0], groups, members, product(tail(x, 2))}, {x[0], groups, 1, 1}, Dims{groups, members, 1}};
}

// ---- LayerNormalization and RMSNormalization

Grouping by_layer(const CallView& call) {
  const Dims x = call.input(0).shape();
  const int64_t axis = axis_of(call);
  return {x, join({part(x, 0, axis), Dims(x.size() - axis, 1)})};
}

Grouping by_uncentred_layer(const CallView& call) {
  Grouping grouping = by_layer(call);
  grouping.is_centred = false;
  return grouping;
}

OutputTypes layer_type(const CallView& call) {
  const sdk::OutputType statistic{call.dtype("stash_type"), by_layer(call).statistics, {}};
  return {same_shape(call)[0], statistic, statistic};
}

/// Whether the fused step can take the operands as they are, with one scale and bias for all rows.
bool fits_fused_layer(const Context& c, const Dims& row) {
  const auto spans_a_row = [&](const Tensor& parameter) {
    return !parameter || (parameter.count() == product(row) &&
                          product(broadcast(parameter.shape, row)) == product(row));
  };
  const auto is_wide = [](const Tensor& output) { return !output || output.dtype == OC_FLOAT32; };
  return c.fusions().layer_norm && c.output(0) && c.input(0).count() > 0 &&
         spans_a_row(c.input(1)) && spans_a_row(c.input(2)) && is_wide(c.output(1)) &&
         is_wide(c.output(2));
}

void layer(Context& c) {
  const Tensor& x = c.input(0);
  const Dims row = tail(x.shape, axis_of(c.call()));
  if (fits_fused_layer(c, row)) {
    return c.plain_step(c.output(0), [&](BufferId y) {
      return LayerNorm{.rows = x.count() / product(row),
                       .length = product(row),
                       .epsilon = c.call().real("epsilon"),
                       .x = c.plain_input(x),
                       .scale = c.plain_input(c.input(1)),
                       .bias = c.plain_input(c.input(2)),
                       .y = y,
                       .mean = c.output(1).buffer,
                       .inverse_deviation = c.output(2).buffer};
    });
  }
  const Normalisation n(c, by_layer(c.call()));
  n.forward();
  c.map({{c.output(1), n.mean()}, {c.output(2), n.inverse_deviation()}});
}

// ---- BatchNormalization

Grouping by_channel(const CallView& call) {
  const Dims x = call.input(0).shape();
  const Dims shape = x.size() == 1 ? Dims{x[0], 1, 1} : around(x, 1);
  return {shape, {1, shape[1], 1}, Dims{shape[1], 1}};
}

OutputTypes batch_type(const CallView& call) {
  const sdk::OutputType running{call.input(3).dtype(), call.input(3).shape(), {}};
  return {same_shape(call)[0], running, running};
}

void batch(Context& c) {
  if (!flag(c.call(), "training_mode")) {
    return Normalisation(c, by_channel(c.call()), c.input(3), c.input(4)).forward();
  }
  const Normalisation n(c, by_channel(c.call()));
  n.forward();
  const double momentum = c.call().real("momentum");
  const auto running = [&](const Tensor& old, const Expr& current) {
    return n.statistic(old) * momentum + current * (1 - momentum);
  };
  c.map({{n.statistic(c.output(1)), running(c.input(3), n.mean())},
         {n.statistic(c.output(2)), running(c.input(4), n.variance())}});
}

void batch_backward(Context& c) {
  if (flag(c.call(), "training_mode")) return Normalisation(c, by_channel(c.call())).backward();
  const Normalisation n(c, by_channel(c.call()), c.input(3), c.input(4));
  n.parameter_gradients();
  c.map(n.regrouped(c.input_gradient(0)), n.scaled_gradient() * n.inverse_deviation());
}

}  // namespace

void add_normalisation_ops(Catalogue& ops) {
  ops["BatchNormalization"] = {batch_type, batch, batch_backward};
  ops["LayerNormalization"] = {layer_type, layer, simple(by_layer).backward};
  ops["RMSNormalization"] = simple(by_uncentred_layer);
  ops["RMSNormalization"].infer = [](const CallView& call) {
    return OutputTypes{{call.input(1).dtype(), call.input(0).shape(), {}}};
  };
  ops["InstanceNormalization"] =
      simple([](const CallView& call) { return by_groups(call, call.input(0).dim(1)); });
  ops["GroupNormalization"] =
      simple([](const CallView& call) { return by_groups(call, call.integer("num_groups")); });
}

}  // namespace opconform::lowering
