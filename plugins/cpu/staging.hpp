// The copy of an image that turns any convolution into one without padding or strides.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "plugins/cpu/axis.hpp"
#include "plugins/cpu/simd/kernels.hpp"
#include "plugins/lowering/plan.hpp"

namespace opconform::cpu {

using Window = std::array<lowering::WindowAxis, 3>;

/// How a convolution reads one channel: output o and tap t meet at outputs[o] + taps[t].
struct PlaneLayout {
  int64_t size = 0;
  Axis taps;
  Axis output_rows;
  int64_t output_step = 1;  ///< Along a row. It is 1 in a staged plane.
};

/// Whether no tap meets the padding, and a copy would not make the outputs of a row cheaper to
/// read.
bool can_read_in_place(const Window& window);
/// Only if it can.
PlaneLayout layout_in_place(const Window& window);

/// Lays each axis out as one stretch for each phase of its stride, padding included. Every tap then
/// finds its values for consecutive outputs side by side.
class Staging {
 public:
  Staging(const Window& window, int64_t channels);

  const PlaneLayout& layout() const { return layout_; }

  /// Copies consecutive channels. The padding of `staged` is not written: it has to be zero
  /// already.
  void copy(const MatrixKernels& kernels, const float* planes, int64_t channels,
            float* staged) const;
  /// How many of the channels make a copy that is worth a call, and still fits in the L1 cache.
  int64_t channels_at_once() const { return channels_at_once_; }

  /// `count` elements that are a stride apart in the input, and neighbours in the copy.
  struct Run {
    Move first;
    int64_t count = 0;
  };

 private:
  PlaneLayout layout_;
  int64_t input_size_;
  int64_t channels_at_once_ = 1;
  std::vector<Move> rows_;  // Of that many channels.
  std::vector<Run> runs_;   // Of each row.
  int64_t step_;
};

}  // namespace opconform::cpu
