// Conv and ConvTranspose.
#include "plugins/onednn/ops.hpp"
#include "plugins/onednn/window.hpp"

namespace opconform::onednn {
namespace {

struct Direct {
  using Forward = dnnl::convolution_forward;
  using BackwardData = dnnl::convolution_backward_data;
  using BackwardWeights = dnnl::convolution_backward_weights;
  // Not `auto`, which may choose a larger Winograd transform than a plugin can declare.
  static constexpr algorithm kind = algorithm::convolution_direct;
};

struct Transposed {
  using Forward = dnnl::deconvolution_forward;
  using BackwardData = dnnl::deconvolution_backward_data;
  using BackwardWeights = dnnl::deconvolution_backward_weights;
  static constexpr algorithm kind = algorithm::deconvolution_direct;
};

/// [groups, outputs, inputs, ...], without the first axis if there is one group.
Desc filter_view(const CallView& call) {
  const int64_t groups = call.integer("group");
  Dims dims = call.input(1).shape();
  dims[0] /= groups;
  if (groups > 1) dims.insert(dims.begin(), groups);
  const Desc view = plain(dims, type_of(call.input(1)));
  const int first = groups > 1 ? 1 : 0;
  return call.op() == "Conv" ? view : swapped(view, first, first + 1);
}

Dims kernel_of(const TensorView& filters) {
  const Dims shape = filters.shape();
  return {shape.begin() + 2, shape.end()};
}

template <typename Family>
class Convolution {
 public:
  Convolution(Pipeline& pipeline, const CallView& call)
      : p_(pipeline),
        call_(call),
        window_(window_of(call, kernel_of(call.input(1)))),
        filters_(filter_view(call)),
        x_(image(call.input(0))),
        y_(image(call.output(0))),
        bias_(call.input(2) ? plain(call.input(2).shape()) : Desc()) {}

  void build() {
    if (!call_.is_backward()) return forward();
    if (call_.input_gradient(0)) backward_data();
    if (call_.input_gradient(1) || call_.input_gradient(2)) backward_weights();
  }

 private:
  // oneDNN has fast kernels for nhwc itself, so such an image is never worth a reorder.
  Desc image(const TensorView& tensor) const {
    const oc_layout layout = call_.input(0).layout();
    const bool stays = layout == OC_NHWC || (layout == OC_NCHW && !p_.chooses_formats());
    return stays ? stored(tensor) : any_format(plain(tensor));
  }

  typename Family::Forward::primitive_desc describe_forward(prop_kind purpose) const {
    return describe<typename Family::Forward>(
        p_.engine(), purpose, Family::kind, x_, any_format(filters_), bias_, y_, window_.strides,
        window_.gaps, window_.pads_before, window_.pads_after);
  }

  void forward() {
    const auto primitive = describe_forward(prop_kind::forward_inference);
    Arguments arguments{
        {DNNL_ARG_SRC, p_.read(call_.input(0), primitive.src_desc())},
        {DNNL_ARG_WEIGHTS, p_.read(call_.input(1), filters_, primitive.weights_desc())},
        {DNNL_ARG_DST, p_.write(call_.output(0), primitive.dst_desc())}};
    if (call_.input(2)) arguments[DNNL_ARG_BIAS] = p_.read(call_.input(2), bias_);
    p_.add(primitive, arguments);
  }

  void backward_data() {
    const auto primitive = describe_with<typename Family::BackwardData>(
        p_.engine(), describe_forward(prop_kind::forward_training), Family::kind, x_,
        any_format(filters_), y_, window_.strides, window_.gaps, window_.pads_before,
        window_.pads_after);
    p_.add(primitive,
           {{DNNL_ARG_DIFF_DST, p_.read(call_.output_gradient(0), primitive.diff_dst_desc())},
            {DNNL_ARG_WEIGHTS, p_.read(call_.input(1), filters_, primitive.weights_desc())},
            {DNNL_ARG_DIFF_SRC, p_.write(call_.input_gradient(0), primitive.diff_src_desc())}});
  }

  void backward_weights() {
    const auto primitive = describe_with<typename Family::BackwardWeights>(
        p_.engine(), describe_forward(prop_kind::forward_training), Family::kind, x_,
        any_format(filters_), bias_, y_, window_.strides, window_.gaps, window_.pads_before,
        window_.pads_after);
    Arguments arguments{
        {DNNL_ARG_SRC, p_.read(call_.input(0), primitive.src_desc())},
        {DNNL_ARG_DIFF_DST, p_.read(call_.output_gradient(0), primitive.diff_dst_desc())},
        {DNNL_ARG_DIFF_WEIGHTS,
         p_.write(call_.input_gradient(1), filters_, primitive.diff_weights_desc())}};
    if (call_.input(2)) arguments[DNNL_ARG_DIFF_BIAS] = p_.write(call_.input_gradient(2), bias_);
    p_.add(primitive, arguments);
  }

  Pipeline& p_;
  const CallView& call_;
  Window window_;
  Desc filters_;
  Desc x_;
  Desc y_;
  Desc bias_;
};

}  // namespace

void add_convolutions(Ops& ops) {
  ops["Conv"] = [](Pipeline& p, const CallView& call) { Convolution<Direct>(p, call).build(); };
  ops["ConvTranspose"] = [](Pipeline& p, const CallView& call) {
    const sdk::Dims surplus = call.integers("output_padding");
    const sdk::Dims strides = call.integers("strides");
    if (!std::ranges::equal(surplus, strides, std::less()))
      throw sdk::Unsupported("oneDNN takes only an output_padding below the stride");
    Convolution<Transposed>(p, call).build();
  };
}

}  // namespace opconform::onednn
