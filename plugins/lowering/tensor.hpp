// Strided windows on a plan's buffers. Making one moves no data.
#pragma once

#include "plugins/lowering/dims.hpp"
#include "plugins/lowering/plan.hpp"

namespace opconform::lowering {

/// An operand that was left out, or a result that nobody wants, is an absent tensor. Every view of
/// it is absent too, it reads as zero, and writes to it are dropped. So an op needs no branch for a
/// missing bias or an unwanted gradient.
struct Tensor {
  BufferId buffer = no_buffer;
  oc_dtype dtype = OC_FLOAT32;
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  /// The whole of a buffer, row-major.
  static Tensor whole(BufferId buffer, oc_dtype dtype, const Dims& shape);

  explicit operator bool() const { return buffer != no_buffer; }
  int64_t rank() const { return std::ssize(shape); }
  int64_t count() const { return product(shape); }
  /// Here and below, a negative axis counts from the end.
  int64_t dim(int64_t axis) const { return shape.at(wrap_axis(axis, rank())); }
  int64_t stride(int64_t axis) const { return strides.at(wrap_axis(axis, rank())); }
  bool is_dense() const;

  /// Only for a dense tensor.
  Tensor reshaped(const Dims& new_shape) const;
  /// Axis i of the result is axis order[i] of this.
  Tensor permuted(const Dims& order) const;
  /// With the last two axes swapped.
  Tensor transposed() const;
  Tensor sliced(int64_t axis, int64_t start, int64_t length, int64_t step = 1) const;
  /// One entry of an axis, without that axis.
  Tensor at(int64_t axis, int64_t index) const;
  /// One axis replaced by several, whose extents multiply to its own.
  Tensor split(int64_t axis, const Dims& extents) const;
  /// With `added` axes of extent 1 inserted, the first of them at `axis` of the result.
  Tensor unsqueezed(int64_t axis, int64_t added = 1) const;

  /// For a step of `step_rank` axes: aligned to the right, with stride 0 where the extent is 1.
  View view(int64_t step_rank) const;
};

}  // namespace opconform::lowering
