// The geometry of sliding windows, for convolution and pooling.
#pragma once

#include <vector>

#include "plugins/lowering/builder.hpp"

namespace opconform::lowering {

struct Window {
  std::vector<WindowAxis> axes;
  Dims end_pads;

  /// The window of a convolution or pooling over the first input, with `auto_pad` resolved.
  static Window sliding(const sdk::CallView& call, const Dims& kernel);
  /// The same over an image of this size.
  static Window sliding(const sdk::CallView& call, const Dims& kernel, const Dims& image);
  /// The window of the convolution whose transpose the call is: its input is the call's output.
  static Window transposed(const sdk::CallView& call, const Dims& kernel);

  int64_t rank() const { return std::ssize(axes); }
  /// One member of every axis, as in `each(&WindowAxis::output)`.
  Dims each(int64_t WindowAxis::*member) const;

  /// Over [planes..., kernel..., output...]: the element of a dense [planes..., input...] tensor
  /// under each tap. It is negative for taps on the padding.
  Indexing taps(const Dims& planes) const;
};

}  // namespace opconform::lowering
