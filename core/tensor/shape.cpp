#include "core/tensor/shape.hpp"

#include <algorithm>

namespace opconform {

std::optional<std::string> shape_problem(const Shape& shape, int64_t limit) {
  if (std::ssize(shape) > max_rank) {
    return "rank " + std::to_string(shape.size()) + " is over the limit of " +
           std::to_string(max_rank);
  }
  // An empty tensor is held to the limit too, so that no product of its axes can overflow.
  int64_t count = 1;
  for (const int64_t dim : shape) {
    if (dim < 0) return "shape " + to_string(shape) + " has a negative dimension";
    if (dim > limit / count) {
      return "shape " + to_string(shape) + " is over the limit of " + std::to_string(limit) +
             " elements in one tensor";
    }
    count *= std::max<int64_t>(dim, 1);
  }
  return std::nullopt;
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) count *= dim;
  return count;
}

Shape slice(const Shape& shape, int64_t first, int64_t last) {
  return {shape.begin() + first, shape.begin() + last};
}

Shape concatenate(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const int64_t dim : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(dim);
  }
  return text + "]";
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (int64_t axis = std::ssize(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

int64_t flat_index(const Shape& shape, const Index& at) {
  int64_t flat = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) flat = flat * shape[axis] + at[axis];
  return flat;
}

Index coordinates(const Shape& shape, int64_t flat) {
  Index at(shape.size());
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    at[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return at;
}

void advance(const Shape& shape, Index& at) {
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (++at[axis] < shape[axis]) return;
    at[axis] = 0;
  }
}

AxisSplit::AxisSplit(const Shape& shape, int64_t axis)
    : outer(element_count(slice(shape, 0, axis))),
      length(shape.at(axis)),
      inner(element_count(slice(shape, axis + 1, std::ssize(shape)))) {}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t back = 1; back <= shorter.size(); ++back) {
    int64_t& dim = result[result.size() - back];
    const int64_t other = shorter[shorter.size() - back];
    if (dim == 1) dim = other;
    if (other != 1 && other != dim) return std::nullopt;
  }
  return result;
}

BroadcastIndex::BroadcastIndex(const Shape& from, const Shape& to)
    : same_(from == to), to_(to), strides_(to.size(), 0) {
  const Shape own = strides_of(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1) strides_[to.size() - from.size() + axis] = own[axis];
  }
}

int64_t BroadcastIndex::operator()(int64_t flat) const {
  if (same_) return flat;
  int64_t source = 0;
  for (int64_t axis = std::ssize(to_) - 1; axis >= 0; --axis) {
    source += flat % to_[axis] * strides_[axis];
    flat /= to_[axis];
  }
  return source;
}

}  // namespace opconform
