#include "plugins/onednn/descriptors.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace opconform::onednn {
namespace {

/// The strides of a dense tensor whose axes lie in this order, the outermost first.
Dims strides_in_order(const Dims& dims, const std::vector<int>& order) {
  Dims strides(dims.size());
  int64_t stride = 1;
  for (const int axis : std::views::reverse(order)) {
    strides[axis] = stride;
    stride *= dims[axis];
  }
  return strides;
}

std::vector<int> all_axes(size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// oneDNN has format tags for only some ranks, so the spatial axes are joined and then split again.
Desc in_blocks_of_four(const TensorView& tensor) {
  using Tag = memory::format_tag;
  const int64_t batch = tensor.dim(0);
  const int64_t channels = tensor.dim(1);
  const int64_t plane = extent(tensor, 2, tensor.rank());
  const Desc joined =
      tensor.layout() == OC_NC4HW4
          ? Desc({batch, channels, plane}, type_of(tensor), Tag::aBc4b)
          : swapped(Desc({channels, batch, plane}, type_of(tensor), Tag::Abc4a), 0, 1);
  return joined.reshape(tensor.shape());
}

}  // namespace

memory::data_type type_of(const TensorView& tensor) {
  if (tensor.dtype() == OC_FLOAT32) return f32;
  if (tensor.dtype() == OC_BFLOAT16) return memory::data_type::bf16;
  sdk::decline_code("dtype", tensor.dtype());
}

Dims dims_of(const TensorView& tensor, int64_t rank) {
  Dims dims = tensor.shape();
  if (rank > tensor.rank()) dims.insert(dims.begin(), rank - tensor.rank(), 1);
  return dims;
}

int64_t extent(const TensorView& tensor, int64_t first, int64_t last) {
  int64_t count = 1;
  for (int64_t axis = first; axis < std::min(last, tensor.rank()); ++axis)
    count *= tensor.dim(axis);
  return count;
}

int64_t axis_of(const CallView& call) {
  const int64_t axis = call.integer("axis");
  return axis < 0 ? axis + call.input(0).rank() : axis;
}

Desc plain(const Dims& dims, memory::data_type type) {
  return {dims, type, strides_in_order(dims, all_axes(dims.size()))};
}

Desc plain(const TensorView& tensor) { return plain(dims_of(tensor), type_of(tensor)); }

Desc stored(const TensorView& tensor) {
  if (tensor.layout() == OC_NCHW) return plain(tensor);
  if (tensor.layout() == OC_NHWC) {
    std::vector<int> order = all_axes(tensor.rank());
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return {tensor.shape(), type_of(tensor), strides_in_order(tensor.shape(), order)};
  }
  if (tensor.layout() != OC_NC4HW4 && tensor.layout() != OC_C4NHW4)
    sdk::decline_code("layout", tensor.layout());
  return in_blocks_of_four(tensor);
}

Desc any_format(const Desc& desc) {
  return {dims_of(desc), type_of(desc), memory::format_tag::any};
}

Desc swapped(const Desc& desc, int a, int b) {
  const int rank = static_cast<int>(dims_of(desc).size());
  std::vector<int> axes = all_axes(rank);
  std::swap(axes[(a + rank) % rank], axes[(b + rank) % rank]);
  return desc.permute_axes(axes);
}

}  // namespace opconform::onednn
