// ONNX's attributes of a sliding window, in oneDNN's terms.
#pragma once

#include "plugins/onednn/descriptors.hpp"

namespace opconform::onednn {

/// One entry for each spatial axis.
struct Window {
  Dims kernel;
  Dims strides;
  /// The gaps between taps: one less than ONNX's dilations.
  Dims gaps;
  Dims pads_before;
  /// As far as the last window reaches, which may be less or more than the call declares.
  Dims pads_after;
  /// Whether `ceil_mode` has added a window that reaches past the declared padding.
  bool overhangs = false;
};

/// For Conv, ConvTranspose and the pools, whose first input and output are images.
Window window_of(const CallView& call, const Dims& kernel);

}  // namespace opconform::onednn
