// The max and average pools.
#include "plugins/onednn/ops.hpp"
#include "plugins/onednn/window.hpp"

namespace opconform::onednn {
namespace {

void pool(Pipeline& p, const CallView& call, algorithm kind, const Window& window, const Desc& x,
          const Desc& y) {
  const prop_kind purpose =
      call.is_backward() ? prop_kind::forward_training : prop_kind::forward_inference;
  const auto forward =
      describe<PoolingForward>(p.engine(), purpose, kind, x, y, window.strides, window.kernel,
                               window.gaps, window.pads_before, window.pads_after);
  if (!call.is_backward()) {
    return p.add(forward, {{DNNL_ARG_SRC, p.read(call.input(0), x)},
                           {DNNL_ARG_DST, p.write(call.output(0), y)}});
  }
  Arguments arguments{{DNNL_ARG_DIFF_DST, p.read(call.output_gradient(0), y)},
                      {DNNL_ARG_DIFF_SRC, p.write(call.input_gradient(0), x)}};
  if (kind == algorithm::pooling_max) {  // Only a forward pass can say where the maxima were.
    const memory positions = p.temporary(forward.workspace_desc());
    p.add(forward, {{DNNL_ARG_SRC, p.read(call.input(0), x)},
                    {DNNL_ARG_DST, p.temporary(y)},
                    {DNNL_ARG_WORKSPACE, positions}});
    arguments[DNNL_ARG_WORKSPACE] = positions;
  }
  p.add(
      describe_with<PoolingBackward>(p.engine(), forward, kind, x, y, window.strides, window.kernel,
                                     window.gaps, window.pads_before, window.pads_after),
      arguments);
}

void sliding_pool(Pipeline& p, const CallView& call, algorithm kind) {
  if (call.output(1)) throw sdk::Unsupported("oneDNN does not give the indices of maxima");
  if (call.input(0).rank() > 5) throw sdk::Unsupported("oneDNN pools over 1 to 3 axes");
  const Window window = window_of(call, call.integers("kernel_shape"));
  if (kind == algorithm::pooling_avg_include_padding && window.overhangs) {
    throw sdk::Unsupported("oneDNN counts all of a window or none of its padding");
  }
  const auto image = [&](const TensorView& tensor) {
    return call.input(0).layout() == OC_NHWC ? stored(tensor) : plain(tensor);
  };
  pool(p, call, kind, window, image(call.input(0)), image(call.output(0)));
}

void global_pool(Pipeline& p, const CallView& call, algorithm kind) {
  const TensorView x = call.input(0);
  const int64_t plane = extent(x, 2, x.rank());
  const Window whole{{plane}, {1}, {0}, {0}, {0}};
  pool(p, call, kind, whole, plain({x.dim(0), x.dim(1), plane}, type_of(x)),
       plain({x.dim(0), x.dim(1), 1}, type_of(x)));
}

}  // namespace

void add_pools(Ops& ops) {
  ops["MaxPool"] = [](Pipeline& p, const CallView& call) {
    sliding_pool(p, call, algorithm::pooling_max);
  };
  ops["AveragePool"] = [](Pipeline& p, const CallView& call) {
    sliding_pool(p, call,
                 call.integer("count_include_pad") != 0 ? algorithm::pooling_avg_include_padding
                                                        : algorithm::pooling_avg_exclude_padding);
  };
  ops["GlobalMaxPool"] = [](Pipeline& p, const CallView& call) {
    global_pool(p, call, algorithm::pooling_max);
  };
  ops["GlobalAveragePool"] = [](Pipeline& p, const CallView& call) {
    global_pool(p, call, algorithm::pooling_avg_exclude_padding);
  };
}

}  // namespace opconform::onednn
