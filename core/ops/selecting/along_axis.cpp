#include "core/ops/selecting/along_axis.hpp"

#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"

namespace opconform::selecting {

AxisSplit split_of(const Call& call) {
  const Tensor& x = call.input(0);
  return call.has("axis") ? AxisSplit(x.shape(), call.axis()) : AxisSplit({x.size()}, 0);
}

Shape shape_of_slices(const Call& call, int64_t count) {
  if (!call.has("axis")) return {count};
  Shape shape = call.input(0).shape();
  shape[call.axis()] = count;
  return shape;
}

Sources sources_of_slices(const Call& call, const std::vector<int64_t>& slices) {
  const AxisSplit split = split_of(call);
  Sources sources;
  for (int64_t before = 0; before < split.outer && split.inner > 0; ++before) {
    for (const int64_t slice : slices) {
      for (int64_t after = 0; after < split.inner; ++after)
        sources.push_back(split.flat(before, slice, after));
    }
  }
  return sources;
}

Constraint axis_in_range_if_given() {
  Constraint constraint = axis_in_range();
  constraint.check = [check = constraint.check](const Call& call) {
    return call.has("axis") ? check(call) : std::nullopt;
  };
  return constraint;
}

int64_t draw_slicing(Draw& draw, const Shape& shape) {
  if (shape.empty() || draw.chance(0.35)) return element_count(shape);
  const int64_t axis = draw.axis(std::ssize(shape));
  draw.attribute("axis", axis);
  return shape[from_end(axis, std::ssize(shape))];
}

void waive_all(const Call& call, Waiver reason, Expectation& y) {
  for (size_t k = 0; k < y.tensors.size(); ++k) {
    const Tensor* given = call.given_output(k);
    if (given != nullptr && given->shape() != y[k].shape())
      y.tensors[k].emplace(TensorType{y[k].values().dtype(), given->shape()});
    for (int64_t i = 0; i < y[k].size(); ++i) y[k].waive(i, reason);
  }
}

}  // namespace opconform::selecting
