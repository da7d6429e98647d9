#include "plugins/lowering/tensor.hpp"

#include <stdexcept>
#include <utility>

namespace opconform::lowering {
namespace {

Dims row_major_strides(const Dims& shape, int64_t innermost) {
  Dims strides(shape.size());
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = innermost;
    innermost *= shape[i];
  }
  return strides;
}

}  // namespace

Tensor Tensor::whole(BufferId buffer, oc_dtype dtype, const Dims& shape) {
  return {buffer, dtype, shape, row_major_strides(shape, 1), 0};
}

bool Tensor::is_dense() const {
  int64_t expected = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] != 1 && strides[i] != expected) return count() == 0;
    expected *= shape[i];
  }
  return true;
}

Tensor Tensor::reshaped(const Dims& new_shape) const {
  if (!*this) return {};
  if (!is_dense() || product(new_shape) != count()) {
    throw std::logic_error("lowering: a reshape needs a dense tensor of the same size");
  }
  return {buffer, dtype, new_shape, row_major_strides(new_shape, 1), offset};
}

Tensor Tensor::permuted(const Dims& order) const {
  if (!*this) return {};
  Tensor result{buffer, dtype, {}, {}, offset};
  for (const int64_t axis : order) {
    result.shape.push_back(dim(axis));
    result.strides.push_back(stride(axis));
  }
  return result;
}

Tensor Tensor::transposed() const {
  if (!*this) return {};
  return permuted(join({sequence(0, rank() - 2), {-1, -2}}));
}

Tensor Tensor::sliced(int64_t axis, int64_t start, int64_t length, int64_t step) const {
  if (!*this) return {};
  axis = wrap_axis(axis, rank());
  Tensor result = *this;
  result.offset += start * stride(axis);
  result.shape[axis] = length;
  // A step that is never taken may be large enough to overflow.
  if (length > 1) result.strides[axis] *= step;
  return result;
}

Tensor Tensor::at(int64_t axis, int64_t index) const {
  return sliced(axis, index, 1).split(axis, {});
}

Tensor Tensor::split(int64_t axis, const Dims& extents) const {
  if (!*this) return {};
  axis = wrap_axis(axis, rank());
  const Dims steps = row_major_strides(extents, stride(axis));
  return {buffer, dtype, join({part(shape, 0, axis), extents, tail(shape, axis + 1)}),
          join({part(strides, 0, axis), steps, tail(strides, axis + 1)}), offset};
}

Tensor Tensor::unsqueezed(int64_t axis, int64_t added) const {
  if (!*this) return {};
  axis = wrap_axis(axis, rank() + 1);
  Tensor result = *this;
  result.shape.insert(result.shape.begin() + axis, added, 1);
  result.strides.insert(result.strides.begin() + axis, added, 0);
  return result;
}

View Tensor::view(int64_t step_rank) const {
  View result{buffer, offset, Dims(step_rank, 0)};
  for (int64_t i = 0; i < rank(); ++i) {
    if (shape[i] != 1) result.strides.at(step_rank - rank() + i) = strides[i];
  }
  return result;
}

}  // namespace opconform::lowering
