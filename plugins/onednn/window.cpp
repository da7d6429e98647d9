#include "plugins/onednn/window.hpp"

#include <algorithm>

namespace opconform::onednn {

Window window_of(const CallView& call, const Dims& kernel) {
  const size_t rank = kernel.size();
  const auto list = [&](const char* name, size_t size, int64_t fallback) {
    const Dims given = call.has(name) ? call.integers(name) : Dims();
    return given.empty() ? Dims(size, fallback) : given;
  };
  const bool is_transposed = call.op() == "ConvTranspose";
  const TensorView image = is_transposed ? call.output(0) : call.input(0);
  const TensorView positions = is_transposed ? call.input(0) : call.output(0);
  const std::string_view auto_pad = call.text("auto_pad");
  const bool derives_pads = auto_pad.starts_with("SAME") || call.has("output_shape");
  const Dims pads = list("pads", 2 * rank, 0);
  const Dims dilations = list("dilations", rank, 1);
  const Dims output_padding = list("output_padding", rank, 0);

  Window window{.kernel = kernel, .strides = list("strides", rank, 1)};
  for (size_t i = 0; i < rank; ++i) {
    const auto axis = static_cast<int64_t>(i) + 2;
    const int64_t reach =
        (positions.dim(axis) - 1) * window.strides[i] + (kernel[i] - 1) * dilations[i] + 1;
    const int64_t excess = reach - image.dim(axis);
    const int64_t total = std::max<int64_t>(excess + output_padding[i], 0);
    const int64_t derived = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    const int64_t before = derives_pads ? derived : pads[i];
    const int64_t after = excess - before;
    window.gaps.push_back(dilations[i] - 1);
    window.pads_before.push_back(before);
    // A negative pad is how oneDNN lengthens the output of a transposed convolution.
    window.pads_after.push_back(is_transposed ? after : std::max<int64_t>(after, 0));
    window.overhangs = window.overhangs || (!derives_pads && after > pads[rank + i]);
  }
  return window;
}

}  // namespace opconform::onednn
