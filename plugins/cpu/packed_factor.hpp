// Factors of a product, copied into the order in which the GEMM kernel reads them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "plugins/cpu/aligned_buffer.hpp"
#include "plugins/cpu/product.hpp"

namespace opconform::cpu {

/// The depth is cut into slices of at most this, so that a strip of one stays in the L1 cache.
inline constexpr int64_t max_slice_depth = 384;

struct Range {
  int64_t first = 0;
  int64_t count = 0;
};

/// Writes some lines and depths of one matrix of `factor` as [panel][depth][panel_width].
void pack_panels(const MatrixKernels& kernels, const Factor& factor, const float* matrix,
                 Range lines, Range depths, float* panels);

/// A whole factor, as [matrix][slice][panel][depth][width]. A left factor has panels as wide as a
/// strip. Matrices that the batch repeats are held once.
class PackedFactor {
 public:
  enum class Side : uint8_t { left, right };

  /// `factor` must outlive it.
  PackedFactor(const Factor& factor, Side side, int64_t slice_depth, Device& device);

  void pack(const float* elements);

  /// The element of `line` at the first of `depths`, which is a slice.
  const float* at(int64_t batch, Range depths, int64_t line) const {
    const int64_t lane = side_ == Side::left ? line % strip_rows : 0;
    return data_.data() + starts_[batch] + depths.first * padded_lines_ +
           (line - lane) * depths.count + lane;
  }

 private:
  void pack_strips(const float* matrix, Range depths, float* strips) const;

  const Factor& factor_;
  Side side_;
  int64_t slice_depth_;
  Device& device_;
  int64_t padded_lines_;
  std::vector<Move> matrices_;
  std::vector<int64_t> starts_;  // Of each matrix of the batch.
  AlignedBuffer<float> data_;
};

}  // namespace opconform::cpu
