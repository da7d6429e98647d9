// CenterCropPad: a new size around the same centre.
#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::movement {
namespace {

Shape centred_axes(const Call& call) {
  if (call.has("axes")) return call.integers("axes");
  Shape axes;
  for (int64_t axis = 0; axis < call.input(0).rank(); ++axis) axes.push_back(axis);
  return axes;
}

std::vector<TensorType> infer_centred(const Call& call) {
  Shape shape = call.input(0).shape();
  const Shape axes = centred_axes(call);
  for (int64_t i = 0; i < std::ssize(axes); ++i)
    shape[from_end(axes[i], std::ssize(shape))] = call.input(1).integer(i);
  return moved_to(call, shape);
}

Sources centred_sources(const Call& call) {
  return sources_by_axis(call, [&](int64_t axis, int64_t at) {
    const int64_t from = call.input(0).dim(axis);
    const int64_t to = call.output_types[0].shape[axis];
    const int64_t source = from > to ? at + (from - to) / 2 : at - (to - from) / 2;
    return source >= 0 && source < from ? source : no_source;
  });
}

void draw_centred(Draw& draw) {
  const Shape shape = draw.shape(1, 5);
  const int64_t rank = std::ssize(shape);
  Shape sizes = shape;
  if (draw.chance(0.6)) {
    const Shape axes = draw_axes(draw, draw.integer(1, rank), rank);
    draw.attribute("axes", axes);
    sizes.clear();
    for (const int64_t axis : axes) sizes.push_back(shape[from_end(axis, rank)]);
  }
  for (int64_t& size : sizes) size = std::max<int64_t>(size + draw.integer(-3, 3), 1);
  draw.input(shape);
  draw.input_list(sizes);
}

}  // namespace

void add_center_crop_pad_ops(std::vector<Op>& ops) {
  const auto distinct_axes = [](const Call& call) {
    return check_axes(centred_axes(call), call.input(0).rank());
  };
  const auto size_per_axis = [](const Call& call) {
    const int64_t axes = std::ssize(centred_axes(call));
    return unless(call.input(1).shape() == Shape{axes}, "its shape is {}, for {} axes",
                  to_string(call.input(1).shape()), axes);
  };
  ops.push_back(moving_op(
      {.name = "CenterCropPad",
       .summary = "Crops each of axes, or pads it with zeros, to the length that shape gives and "
                  "equally on both sides. Without axes, shape covers them all.",
       .conventions = "An odd element is cropped from the end, or added there.",
       .inputs = {input("input_data", types::any).differentiable(),
                  input("shape", types::index).geometry()},
       .outputs = {{"output_data"}},
       .attributes = {optional_attribute("axes", AttributeKind::integers)},
       .constraints = {{"axes", "the axes are distinct and in [-rank, rank)", distinct_axes},
                       {"shape", "shape is a list with an entry for each of axes", size_per_axis},
                       entries_at_least(1, "shape", 0)},
       .infer = infer_centred,
       .draw = draw_centred},
      centred_sources));
}

}  // namespace opconform::movement
