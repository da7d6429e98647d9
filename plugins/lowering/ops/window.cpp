#include "plugins/lowering/ops/window.hpp"

#include <algorithm>

namespace opconform::lowering {
namespace {

/// Entry `index` of a list attribute that may be absent.
int64_t entry(const sdk::CallView& call, std::string_view name, size_t index, int64_t fallback) {
  const Dims list = call.has(name) ? call.integers(name) : Dims();
  return index < list.size() ? list[index] : fallback;
}

int64_t span(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

std::string_view auto_pad(const sdk::CallView& call) {
  return call.has("auto_pad") ? call.text("auto_pad") : "NOTSET";
}

bool pads_to_same(const sdk::CallView& call) { return auto_pad(call).starts_with("SAME"); }

/// The kernel, strides, dilations and explicit pads, without the sizes of input and output.
Window declared_window(const sdk::CallView& call, const Dims& kernel) {
  const bool has_pads = auto_pad(call) == "NOTSET";
  Window window;
  for (size_t i = 0; i < kernel.size(); ++i) {
    window.axes.push_back({.kernel = kernel[i],
                           .stride = entry(call, "strides", i, 1),
                           .dilation = entry(call, "dilations", i, 1),
                           .pad = has_pads ? entry(call, "pads", i, 0) : 0});
    window.end_pads.push_back(has_pads ? entry(call, "pads", kernel.size() + i, 0) : 0);
  }
  return window;
}

/// An odd unit goes to the end for SAME_UPPER, and else to the start.
void share_padding(const sdk::CallView& call, int64_t total, int64_t& start, int64_t& end) {
  const int64_t half = floor_div(total, 2);
  start = call.text("auto_pad") == "SAME_UPPER" ? half : total - half;
  end = total - start;
}

}  // namespace

Window Window::sliding(const sdk::CallView& call, const Dims& kernel) {
  return sliding(call, kernel, tail(call.input(0).shape(), 2));
}

Window Window::sliding(const sdk::CallView& call, const Dims& kernel, const Dims& image) {
  const bool rounds_up =
      call.has("ceil_mode") && call.integer("ceil_mode") != 0 && call.text("auto_pad") == "NOTSET";
  Window window = declared_window(call, kernel);
  for (int64_t i = 0; i < window.rank(); ++i) {
    WindowAxis& axis = window.axes[i];
    axis.input = image[i];
    if (pads_to_same(call)) {
      axis.output = ceil_div(axis.input, axis.stride);
      const int64_t total = (axis.output - 1) * axis.stride + span(axis) - axis.input;
      share_padding(call, std::max<int64_t>(total, 0), axis.pad, window.end_pads[i]);
      continue;
    }
    const int64_t room = axis.input + axis.pad + window.end_pads[i] - span(axis);
    axis.output = 1 + (rounds_up ? ceil_div(room, axis.stride) : floor_div(room, axis.stride));
    // A last window that would start in the padding is dropped.
    if (rounds_up && (axis.output - 1) * axis.stride >= axis.input + axis.pad) --axis.output;
  }
  return window;
}

Window Window::transposed(const sdk::CallView& call, const Dims& kernel) {
  Window window = declared_window(call, kernel);
  const Dims requested = call.has("output_shape") ? call.integers("output_shape") : Dims();
  for (int64_t i = 0; i < window.rank(); ++i) {
    WindowAxis& axis = window.axes[i];
    axis.output = call.input(0).dim(2 + i);
    const int64_t unpadded =
        (axis.output - 1) * axis.stride + span(axis) + entry(call, "output_padding", i, 0);
    if (requested.empty() && !pads_to_same(call)) {
      axis.input = unpadded - axis.pad - window.end_pads[i];
      continue;
    }
    axis.input = requested.empty() ? axis.output * axis.stride
                                   : requested[requested.size() - window.rank() + i];
    // An output longer than the kernel reaches is extended at its end.
    const int64_t total = std::max<int64_t>(unpadded - axis.input, 0);
    share_padding(call, total, axis.pad, window.end_pads[i]);
  }
  return window;
}

Dims Window::each(int64_t WindowAxis::*member) const {
  Dims values;
  for (const WindowAxis& axis : axes) values.push_back(axis.*member);
  return values;
}

Indexing Window::taps(const Dims& planes) const {
  const int64_t first_tap = std::ssize(planes);
  const int64_t first_output = first_tap + rank();
  const Tensor image = Tensor::whole(0, OC_FLOAT32, join({planes, each(&WindowAxis::input)}));
  Dims strides = join({part(image.strides, 0, first_tap), Dims(2 * rank())});
  int64_t offset = 0;
  for (int64_t i = 0; i < rank(); ++i) {
    const int64_t step = image.stride(first_tap + i);
    strides[first_tap + i] = axes[i].dilation * step;
    strides[first_output + i] = axes[i].stride * step;
    offset -= axes[i].pad * step;
  }
  Expr index = affine(offset, strides);
  for (int64_t i = 0; i < rank(); ++i) {
    const WindowAxis& axis = axes[i];
    if (axis.pad == 0 && (axis.output - 1) * axis.stride + span(axis) <= axis.input) continue;
    const Dims steps = with(with(Dims(2 * rank()), i, axis.dilation), rank() + i, axis.stride);
    index = where(within(affine(-axis.pad, steps), axis.input), index, nowhere);
  }
  return {join({planes, each(&WindowAxis::kernel), each(&WindowAxis::output)}), index,
          sequence(0, first_tap)};
}

}  // namespace opconform::lowering
