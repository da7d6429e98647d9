// Ops that read or write at positions given by a tensor.
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families/families.hpp"
#include "core/ops/families/moving.hpp"

namespace opconform {
namespace {

Violation check_indices(const Call& call) {
  const int64_t length = call.input(0).dim(call.axis());
  for (const int64_t index : call.input(1).integers()) {
    if (!is_axis(index, length)) {
      return fmt::format("index {} does not fit an axis of {}", index, length);
    }
  }
  return std::nullopt;
}

// ---- Gather

std::vector<TensorType> infer_gather(const Call& call) {
  const Tensor& data = call.input(0);
  const Shape front = concatenate(slice(data.shape(), 0, call.axis()), call.input(1).shape());
  return {{data.dtype(), concatenate(front, slice(data.shape(), call.axis() + 1, data.rank()))}};
}

Sources gather_sources(const Call& call) {
  const AxisSplit data(call.input(0).shape(), call.axis());
  Sources sources;
  for (int64_t before = 0; before < data.outer; ++before) {
    for (const int64_t index : call.input(1).integers()) {
      for (int64_t after = 0; after < data.inner; ++after) {
        sources.push_back(data.flat(before, from_end(index, data.length), after));
      }
    }
  }
  return sources;
}

void draw_gather(Draw& draw) {
  const Shape shape = draw.shape(1, 6, 1);
  const int64_t axis = draw.axis(std::ssize(shape));
  const auto length = static_cast<double>(shape[from_end(axis, std::ssize(shape))]);
  draw.attribute("axis", axis);
  draw.input(shape);
  draw.input(draw.integers(draw.integer(0, 2), draw.chance(0.1) ? 0 : 1, 4), {-length, length - 1});
}

Op gather() {
  Op op{
      .name = "Gather",
      .summary = "Picks slices of data along axis. The shape of indices replaces that axis.",
      .conventions = "A negative index counts from the end. Repeated indices add their gradients.",
      .inputs = {input("data", types::any).differentiable(), input("indices", types::index)},
      .outputs = {{"output"}},
      .attributes = {attribute("axis", 0)},
      .constraints = {axis_in_range(),
                      {"indices", "each index is in [-length, length) of the axis", check_indices}},
      .infer = infer_gather,
      .draw = draw_gather,
  };
  return moving_op(std::move(op), gather_sources);
}

}  // namespace

void add_indexing_ops(std::vector<Op>& ops) { ops.push_back(gather()); }

}  // namespace opconform
