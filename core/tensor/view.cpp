#include "core/tensor/view.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "core/tensor/packing.hpp"

namespace opconform {
namespace {

// Those along which there is somewhere to step.
Shape long_axes(const Shape& shape) {
  Shape axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

// Whether each axis steps over all that those with smaller strides reach, as in most views.
bool is_nested(const View& view, const Shape& shape) {
  Shape axes = long_axes(shape);
  std::ranges::sort(axes, {}, [&](int64_t axis) { return std::abs(view.strides[axis]); });
  int64_t reach = 0;
  for (const int64_t axis : axes) {
    if (std::abs(view.strides[axis]) <= reach) return false;
    reach += std::abs(view.strides[axis]) * (shape[axis] - 1);
  }
  return true;
}

// Dense, with the axes in this order from the outermost.
View permuted_view(const Shape& shape, const Shape& order) {
  View view{Shape(shape.size())};
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); stride *= shape[*axis++])
    view.strides[*axis] = stride;
  return view;
}

View transposed_view(const Shape& shape, const Shape& axes, bool is_column_major) {
  Shape order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (is_column_major) {
    std::ranges::reverse(order);
  } else {
    std::swap(order[axes.back()], order[axes.end()[-2]]);
  }
  return permuted_view(shape, order);
}

// A window on a larger tensor, which takes every `step`-th element of its rows.
View window_view(const Shape& shape, const Shape& axes, int64_t step, int64_t margin) {
  Shape larger = shape;
  larger[axes.front()] += 1;
  if (axes.size() > 2) larger[axes[1]] += 1;
  larger[axes.back()] = shape[axes.back()] * step + margin;
  View view{strides_of(larger)};
  view.strides[axes.back()] *= step;
  return view;
}

View reversed_view(const Shape& shape, const Shape& axes) {
  View view{strides_of(shape)};
  for (const int64_t axis : axes) {
    view.offset += (shape[axis] - 1) * view.strides[axis];
    view.strides[axis] *= -1;
  }
  return view;
}

View broadcast_view(Shape shape, int64_t axis) {
  shape[axis] = 1;
  View view{strides_of(shape)};
  view.strides[axis] = 0;
  return view;
}

// The last position of the axis is past 2^31 elements and past 4 GiB.
View far_view(const TensorType& type, int64_t axis) {
  const int64_t distance = int64_t{1} << (bits_of(type.dtype) == 8 ? 32 : 31);
  View view{strides_of(type.shape)};
  view.strides[axis] += (distance / (type.shape[axis] - 1) / 64 + 1) * 64;
  return view;
}

}  // namespace

std::string to_string(const View& view) {
  return "strides " + to_string(view.strides) +
         (view.offset != 0 ? " and offset " + std::to_string(view.offset) : "");
}

std::optional<std::string> view_problem(const View& view, const Shape& shape, bool is_output) {
  if (view.strides.size() != shape.size()) {
    return std::to_string(view.strides.size()) + " strides given, but the shape " +
           to_string(shape) + " has " + std::to_string(shape.size()) + " axes";
  }
  if (auto problem = shape_problem(shape)) return problem;
  // In doubles, which cannot overflow.
  double back = 0;
  auto onward = static_cast<double>(view.offset);
  for (const int64_t axis : long_axes(shape)) {
    const double reach =
        static_cast<double>(view.strides[axis]) * static_cast<double>(shape[axis] - 1);
    (reach < 0 ? back : onward) += std::abs(reach);
    if (is_output && reach <= 0) return "the strides of an output must be positive";
  }
  if (std::max(back, onward) > static_cast<double>(max_packed_elements))
    return "the view is over the limit of " + std::to_string(max_packed_elements) + " elements";
  if (static_cast<double>(view.offset) < back) {
    return "the view starts before its memory; the offset must be at least " +
           std::to_string(static_cast<int64_t>(back));
  }
  if (is_output && has_shared_elements(view, shape))
    return "with these strides, two elements of the output lie at one place";
  return std::nullopt;
}

std::vector<int64_t> element_offsets(const View& view, const Shape& shape) {
  if (element_count(shape) == 0) return {};
  std::vector<int64_t> offsets{view.offset};
  offsets.reserve(element_count(shape));
  for (size_t axis = shape.size(); axis-- > 0;) {
    const size_t inner = offsets.size();
    for (size_t i = inner; i < inner * shape[axis]; ++i)
      offsets.push_back(offsets[i - inner] + view.strides[axis]);
  }
  return offsets;
}

std::vector<int64_t> first_sharers(const View& view, const Shape& shape) {
  std::vector<int64_t> firsts = element_offsets(view, shape);
  std::unordered_map<int64_t, int64_t> by_offset;
  for (int64_t i = 0; i < std::ssize(firsts); ++i)
    firsts[i] = by_offset.emplace(firsts[i], i).first->second;
  return firsts;
}

bool has_shared_elements(const View& view, const Shape& shape) {
  if (is_nested(view, shape)) return false;
  std::vector<int64_t> offsets = element_offsets(view, shape);
  std::ranges::sort(offsets);
  return std::ranges::adjacent_find(offsets) != offsets.end();
}

Tensor read_densely(const Tensor& tensor, const View& view) {
  Tensor seen =
      unpack(tensor.type(), Bytes(byte_size(tensor.type()), poisons_of(tensor.dtype())[0]));
  const std::vector<int64_t> offsets = element_offsets({view.strides}, tensor.shape());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (offsets[i] >= 0 && offsets[i] < seen.size()) seen.copy(offsets[i], tensor, i);
  }
  return seen;
}

std::optional<View> view_in(ViewForm form, const TensorType& type, size_t position,
                            bool is_output) {
  using enum ViewForm;
  const Shape& shape = type.shape;
  const Shape axes = long_axes(shape);
  const bool takes_form =
      form == misaligned || form == far || is_output == (form == strided_output);
  const size_t least_axes = form == transposed || form == sliced ? 2 : 1;
  if (!takes_form || !can_have_view(type) || element_count(shape) == 0) return std::nullopt;
  if (form == misaligned) return View{strides_of(shape), position % 2 == 0 ? 1 : 3};
  if (axes.size() < least_axes) return std::nullopt;
  const bool is_even = position % 2 == 0;
  switch (form) {
    case transposed:
      return transposed_view(shape, axes, is_even);
    case sliced:
      return window_view(shape, axes, 1, is_even ? 3 : 8);
    case broadcast:
      return broadcast_view(shape, is_even ? axes.front() : axes.back());
    case reversed:
      return reversed_view(shape, is_even ? axes : Shape{axes.back()});
    case far:
      return far_view(type, axes.front());
    default:
      return window_view(shape, axes, is_even ? 2 : 3, 1);
  }
}

}  // namespace opconform
