// The normalisations. Batch and layer normalisation have primitives in every version of oneDNN. The
// others are the latter without its scale and shift, and then broadcast arithmetic in fp32.
#include "plugins/onednn/ops.hpp"

namespace opconform::onednn {
namespace {

using Flags = dnnl::normalization_flags;

prop_kind purpose_of(bool keeps_statistics) {
  return keeps_statistics ? prop_kind::forward_training : prop_kind::forward_inference;
}

/// The arguments of a backward primitive that has its own scale and shift.
Arguments with_gradients(Pipeline& p, const CallView& call, Arguments arguments) {
  const Desc data = arguments.at(DNNL_ARG_SRC).get_desc();
  const Desc scale = arguments.at(DNNL_ARG_SCALE).get_desc();
  arguments.erase(DNNL_ARG_DST);
  arguments[DNNL_ARG_DIFF_DST] = p.read(call.output_gradient(0), data);
  arguments[DNNL_ARG_DIFF_SRC] = p.write(call.input_gradient(0), data);
  arguments[DNNL_ARG_DIFF_SCALE] = p.write(call.input_gradient(1), scale);
  arguments[DNNL_ARG_DIFF_SHIFT] = p.write(call.input_gradient(2), scale);
  return arguments;
}

/// The first output, or in a backward call somewhere to put it while statistics are computed again.
memory result_of(Pipeline& p, const CallView& call, const Desc& desc) {
  return call.is_backward() ? p.temporary(desc) : p.write(call.output(0), desc);
}

// ---- BatchNormalization

void update_running(Pipeline& p, const CallView& call, size_t output, const memory& of_batch) {
  if (!call.output(output)) return;
  const Desc desc = of_batch.get_desc();
  const float momentum = call.real("momentum");
  p.add(describe_sum(p.engine(), desc, {momentum, 1 - momentum}),
        {{DNNL_ARG_MULTIPLE_SRC, p.read(call.input(output + 2), desc)},
         {DNNL_ARG_MULTIPLE_SRC + 1, of_batch},
         {DNNL_ARG_DST, p.write(call.output(output), desc)}});
}

void batch_norm(Pipeline& p, const CallView& call) {
  const TensorView x = call.input(0);
  const bool trains = call.integer("training_mode") != 0;
  const float epsilon = call.real("epsilon");
  const Desc channels = plain({extent(x, 1, 2)});
  const Desc data = x.layout() == OC_NHWC && x.rank() <= 5
                        ? stored(x)
                        : plain({x.dim(0), extent(x, 1, 2), 1, extent(x, 2, x.rank())}, type_of(x));
  const Flags flags =
      Flags::use_scale | Flags::use_shift | (trains ? Flags::none : Flags::use_global_stats);
  const auto forward = describe<dnnl::batch_normalization_forward>(
      p.engine(), purpose_of(trains || call.is_backward()), data, Repeated{data}, epsilon, flags);
  const auto statistic = [&](size_t i) {
    return trains ? p.temporary(channels) : p.read(call.input(i), channels);
  };
  const Arguments arguments{{DNNL_ARG_SRC, p.read(x, data)},
                            {DNNL_ARG_SCALE, p.read(call.input(1), channels)},
                            {DNNL_ARG_SHIFT, p.read(call.input(2), channels)},
                            {DNNL_ARG_MEAN, statistic(3)},
                            {DNNL_ARG_VARIANCE, statistic(4)},
                            {DNNL_ARG_DST, result_of(p, call, data)}};
  if (trains || !call.is_backward()) p.add(forward, arguments);
  if (call.is_backward()) {
    return p.add(
        describe_with<dnnl::batch_normalization_backward>(
            p.engine(), forward, prop_kind::backward, data, Repeated{data}, data, epsilon, flags),
        with_gradients(p, call, arguments));
  }
  update_running(p, call, 1, arguments.at(DNNL_ARG_MEAN));
  update_running(p, call, 2, arguments.at(DNNL_ARG_VARIANCE));
}

// ---- Normalising the rows of a matrix

class RowNorm {
 public:
  /// Each row is `length` consecutive elements of the first input.
  RowNorm(Pipeline& pipeline, const CallView& call, int64_t length, memory::data_type type,
          Flags flags)
      : data(plain({call.input(0).element_count() / length, length}, type)),
        mean(pipeline.temporary(plain({dims_of(data)[0]}))),
        variance(pipeline.temporary(mean.get_desc())),
        p_(pipeline),
        epsilon_(call.real("epsilon")),
        flags_(flags),
        forward_(describe<dnnl::layer_normalization_forward>(
            pipeline.engine(), prop_kind::forward_training, data, Repeated{data}, mean.get_desc(),
            epsilon_, flags)) {}

  void forward(const Arguments& arguments) const { p_.add(forward_, with_statistics(arguments)); }

  /// After `forward`, which leaves the statistics.
  void backward(const Arguments& arguments) const {
    const prop_kind kind = flags_ == Flags::none ? prop_kind::backward_data : prop_kind::backward;
    p_.add(describe_with<dnnl::layer_normalization_backward>(p_.engine(), forward_, kind, data,
                                                             Repeated{data}, data, mean.get_desc(),
                                                             epsilon_, flags_),
           with_statistics(arguments));
  }

  /// The optional outputs of LayerNormalization.
  void write_statistics(const CallView& call) const {
    if (call.is_backward()) return;
    const Desc desc = mean.get_desc();
    if (call.output(1)) p_.reduce(algorithm::reduction_sum, mean, p_.write(call.output(1), desc));
    if (!call.output(2)) return;
    const memory result = p_.write(call.output(2), desc);
    p_.eltwise(algorithm::eltwise_linear, 1, epsilon_, variance, result);
    p_.eltwise(algorithm::eltwise_pow, 1, -0.5F, result, result);
  }

  const Desc data;
  const memory mean;
  const memory variance;

 private:
  Arguments with_statistics(Arguments arguments) const {
    arguments.insert({{DNNL_ARG_MEAN, mean}, {DNNL_ARG_VARIANCE, variance}});
    return arguments;
  }

  Pipeline& p_;
  float epsilon_;
  Flags flags_;
  dnnl::layer_normalization_forward::primitive_desc forward_;
};

/// The scale and the bias of a call, applied to standardised values by broadcasting.
class Affine {
 public:
  /// `dims` is a view of the first input, to which the other two broadcast.
  Affine(Pipeline& pipeline, const CallView& call, const Dims& dims, const Dims& scale_dims,
         const Dims& bias_dims)
      : p_(pipeline),
        call_(call),
        data_(plain(dims)),
        bias_(plain(bias_dims)),
        scale_(pipeline.read(call.input(1), plain(scale_dims))) {}

  /// `z` is a temporary.
  void forward(const memory& z) const {
    const memory y = p_.write(call_.output(0), data_);
    p_.binary(algorithm::binary_mul, p_.alias(z, data_), scale_, y);
    if (call_.input(2)) p_.binary(algorithm::binary_add, y, p_.read(call_.input(2), bias_), y);
  }

  /// Writes the gradients of the scale and the bias, and returns that of `z`.
  memory backward(const memory& z) const {
    const memory dy = p_.read(call_.output_gradient(0), data_);
    const memory product = p_.temporary(data_);
    if (const TensorView of_scale = call_.input_gradient(1)) {
      p_.binary(algorithm::binary_mul, dy, p_.alias(z, data_), product);
      p_.reduce(algorithm::reduction_sum, product, p_.write(of_scale, scale_.get_desc()));
    }
    if (const TensorView of_bias = call_.input_gradient(2)) {
      p_.reduce(algorithm::reduction_sum, dy, p_.write(of_bias, bias_));
    }
    return p_.alias(p_.binary(algorithm::binary_mul, dy, scale_, product), z.get_desc());
  }

 private:
  Pipeline& p_;
  const CallView& call_;
  Desc data_;
  Desc bias_;
  memory scale_;
};

void standardise_then(Pipeline& p, const CallView& call, int64_t length, const Affine& affine) {
  const RowNorm rows(p, call, length, f32, Flags::none);
  const memory x = p.read(call.input(0), rows.data);
  const memory z = p.temporary(rows.data);
  rows.forward({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, z}});
  rows.write_statistics(call);
  if (!call.is_backward()) return affine.forward(z);
  rows.backward({{DNNL_ARG_SRC, x},
                 {DNNL_ARG_DIFF_DST, affine.backward(z)},
                 {DNNL_ARG_DIFF_SRC, p.write(call.input_gradient(0), rows.data)}});
}

void group_norm(Pipeline& p, const CallView& call, int64_t groups) {
  const TensorView x = call.input(0);
  const Dims channels{1, x.dim(1), 1};
  const Dims planes{x.dim(0), x.dim(1), extent(x, 2, x.rank())};
  standardise_then(p, call, extent(x, 1, x.rank()) / groups,
                   Affine(p, call, planes, channels, channels));
}

/// For an op whose scale and bias broadcast from the last axis.
Affine trailing_affine(Pipeline& p, const CallView& call) {
  const int64_t rank = call.input(0).rank();
  const TensorView bias = call.input(2) ? call.input(2) : call.input(1);
  return {p, call, call.input(0).shape(), dims_of(call.input(1), rank), dims_of(bias, rank)};
}

void layer_norm(Pipeline& p, const CallView& call) {
  const TensorView x = call.input(0);
  const int64_t length = extent(x, axis_of(call), x.rank());
  Dims row = x.shape();
  std::fill_n(row.begin(), axis_of(call), 1);
  const auto is_row = [&](const TensorView& t) { return !t || dims_of(t, x.rank()) == row; };
  if (!is_row(call.input(1)) || !is_row(call.input(2))) {
    return standardise_then(p, call, length, trailing_affine(p, call));
  }
  const RowNorm rows(p, call, length, type_of(x), Flags::use_scale | Flags::use_shift);
  const Desc weights = plain({length});
  const Arguments arguments{
      {DNNL_ARG_SRC, p.read(x, rows.data)},
      {DNNL_ARG_SCALE, p.read(call.input(1), weights)},
      {DNNL_ARG_SHIFT, call.input(2) ? p.read(call.input(2), weights) : p.temporary(weights)},
      {DNNL_ARG_DST, result_of(p, call, rows.data)}};
  rows.forward(arguments);
  rows.write_statistics(call);
  if (call.is_backward()) rows.backward(with_gradients(p, call, arguments));
}

// Layer normalisation with given statistics: a mean of zero, and the mean square as the variance.
void rms_norm(Pipeline& p, const CallView& call) {
  const int64_t length = extent(call.input(0), axis_of(call), call.input(0).rank());
  const RowNorm rows(p, call, length, f32, Flags::use_global_stats);
  const Desc column = plain({dims_of(rows.data)[0], 1});
  const Affine affine = trailing_affine(p, call);
  const memory x = p.read(call.input(0), rows.data);
  const memory z = p.temporary(rows.data);
  p.reduce(algorithm::reduction_mean, p.binary(algorithm::binary_mul, x, x, z),
           p.alias(rows.variance, column));
  rows.forward({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, z}});
  if (!call.is_backward()) return affine.forward(z);

  // dx = (dz - z · mean(dz · z)) / rms
  const memory dz = affine.backward(z);
  const memory product = p.binary(algorithm::binary_mul, dz, z, p.temporary(rows.data));
  const memory mean = p.reduce(algorithm::reduction_mean, product, p.temporary(column));
  p.binary(algorithm::binary_sub, dz, p.binary(algorithm::binary_mul, z, mean, product), dz);
  rows.forward({{DNNL_ARG_SRC, dz}, {DNNL_ARG_DST, p.write(call.input_gradient(0), rows.data)}});
}

}  // namespace

void add_normalisations(Ops& ops) {
  ops["BatchNormalization"] = batch_norm;
  ops["LayerNormalization"] = layer_norm;
  ops["RMSNormalization"] = rms_norm;
  ops["InstanceNormalization"] = [](Pipeline& p, const CallView& call) {
    group_norm(p, call, call.input(0).dim(1));
  };
  ops["GroupNormalization"] = [](Pipeline& p, const CallView& call) {
    group_norm(p, call, call.integer("num_groups"));
  };
}

}  // namespace opconform::onednn
