// Ops that keep the order of the elements.
#include <algorithm>

#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::movement {
namespace {

// ---- ConvertLayout

Layout target_layout(const Call& call) {
  return *std::find_if(all_layouts.begin(), all_layouts.end(),
                       [&](Layout layout) { return name_of(layout) == call.text("to"); });
}

Op convert_layout() {
  AttributeSpec to = required_attribute("to", AttributeKind::text);
  for (const Layout layout : all_layouts) to.choices.emplace_back(name_of(layout));
  Op op{
      .name = "ConvertLayout",
      .summary = "The same logical tensor, with its LoD, in another layout.",
      .conventions = "The filler lanes of a packed output must be zero.",
      .inputs = {input("x", types::any).differentiable()},
      .outputs = {{"y"}},
      .attributes = {to},
      .constraints = {{"to", "x has rank 2 or more, unless to is nchw",
                       [](const Call& call) {
                         const Shape& shape = call.input(0).shape();
                         return unless(fits_layout(shape, target_layout(call)), "its shape is {}",
                                       to_string(shape));
                       }}},
      .infer =
          [](const Call& call) {
            TensorType type = call.input(0).type();
            type.layout = target_layout(call);
            return std::vector{type};
          },
      .draw =
          [](Draw& draw) {
            draw.input(draw.shape(2));
            draw.flags_and_choices();
          },
      .converts_layout = true,
  };
  return moving_op(std::move(op), same_order);
}

// ---- Reshape

constexpr int64_t inferred_dim = -1;

bool copies_dim(const Call& call, int64_t entry) { return entry == 0 && !call.flag("allowzero"); }

// The output's shape, with 1 for the dimension that is to be inferred.
Shape stated_dims(const Call& call) {
  Shape dims = call.input(1).integers();
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    dims[axis] = copies_dim(call, dims[axis]) ? call.input(0).dim(axis) : std::abs(dims[axis]);
  }
  return dims;
}

int64_t count_inferred(const Call& call) {
  const Shape& entries = call.input(1).integers();
  return std::count(entries.begin(), entries.end(), inferred_dim);
}

Violation check_one_inferred(const Call& call) {
  return unless(count_inferred(call) <= 1, "it is {}", to_string(call.input(1).integers()));
}

Violation check_copied_dims(const Call& call) {
  const Shape& entries = call.input(1).integers();
  for (int64_t axis = call.input(0).rank(); axis < std::ssize(entries); ++axis) {
    if (copies_dim(call, entries[axis])) {
      return fmt::format("entry {} is 0, and data has rank {}", axis, call.input(0).rank());
    }
  }
  return std::nullopt;
}

Violation check_element_count(const Call& call) {
  const Shape dims = stated_dims(call);
  if (auto problem = shape_problem(dims)) return problem;
  const int64_t stated = element_count(dims);
  const int64_t size = call.input(0).size();
  return unless(count_inferred(call) == 0 ? stated == size : stated != 0 && size % stated == 0,
                "data is {}, with {} elements, and shape is {}", to_string(call.input(0).shape()),
                size, to_string(call.input(1).integers()));
}

std::vector<TensorType> infer_reshape(const Call& call) {
  Shape dims = stated_dims(call);
  const int64_t stated = element_count(dims);
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (call.input(1).integer(axis) == inferred_dim) dims[axis] = call.input(0).size() / stated;
  }
  return moved_to(call, dims);
}

// Another shape with as many elements: the same factors, dealt out afresh.
Shape draw_regrouped(Draw& draw, const Shape& shape) {
  Shape dims(draw.integer(element_count(shape) == 1 ? 0 : 1, draw.chance(0.2) ? 8 : 4), 1);
  for (int64_t dim : shape) {
    if (dim > 2 && dim % 2 == 0 && !dims.empty()) {
      dims[draw.integer(0, std::ssize(dims) - 1)] *= 2;
      dim /= 2;
    }
    if (dim != 1) dims[draw.integer(0, std::ssize(dims) - 1)] *= dim;
  }
  return dims;
}

void draw_reshape(Draw& draw) {
  const Shape shape = draw.shape();
  Shape entries = draw_regrouped(draw, shape);
  const bool empty = element_count(shape) == 0;
  const bool allow_zero = empty || draw.chance(0.2);
  for (size_t axis = 0; axis < std::min(shape.size(), entries.size()); ++axis) {
    if (!allow_zero && entries[axis] == shape[axis] && draw.chance(0.7)) entries[axis] = 0;
  }
  if (!empty && !entries.empty() && draw.chance(0.5)) {
    entries[draw.integer(0, std::ssize(entries) - 1)] = inferred_dim;
  }
  draw.attribute("allowzero", int64_t{allow_zero ? 1 : 0});
  draw.input(shape);
  draw.input_list(entries);
}

Op reshape() {
  Op op{
      .name = "Reshape",
      .summary =
          "The same elements in row-major order, in another shape. An entry of -1 takes what is "
          "left. An entry of 0 copies that dimension of data, unless allowzero is set.",
      .conventions = "A -1 beside a dimension of 0 could be anything, and is refused.",
      .inputs = {input("data", types::any_or_small).differentiable(),
                 input("shape", types::sizes).geometry()},
      .outputs = {{"reshaped"}},
      .attributes = {flag_attribute("allowzero", false)},
      .constraints = {rank_is(1, "shape", 1),
                      entries_at_least(1, "shape", inferred_dim),
                      {"shape", "at most one entry is -1", check_one_inferred},
                      {"shape", "a 0 that copies has a dimension to copy", check_copied_dims},
                      {"shape", "shape gives one way to hold the elements of data",
                       check_element_count}},
      .infer = infer_reshape,
      .draw = draw_reshape,
  };
  return moving_op(std::move(op), same_order);
}

// ---- Flatten

Violation check_flatten_axis(const Call& call) {
  const int64_t axis = call.integer("axis");
  const int64_t rank = call.input(0).rank();
  return unless(axis == rank || is_axis(axis, rank), "it is {}, and the rank is {}", axis, rank);
}

std::vector<TensorType> infer_flatten(const Call& call) {
  const Tensor& x = call.input(0);
  return moved_to(call, {element_count(slice(x.shape(), 0, call.axis())),
                         element_count(slice(x.shape(), call.axis(), x.rank()))});
}

Op flatten() {
  Op op{
      .name = "Flatten",
      .summary = "A matrix whose rows run over the axes before axis, and columns over the rest.",
      .conventions = "No axes at all make a dimension of 1.",
      .inputs = {input("input", types::any_or_small).differentiable()},
      .outputs = {{"output"}},
      .attributes = {attribute("axis", 1)},
      .constraints = {{"axis", "axis is in [-rank, rank]", check_flatten_axis}},
      .infer = infer_flatten,
      .draw =
          [](Draw& draw) {
            const Shape shape = draw.shape();
            draw.attribute("axis", draw.integer(-std::ssize(shape), std::ssize(shape)));
            draw.input(shape);
          },
  };
  return moving_op(std::move(op), same_order);
}

// ---- Squeeze and Unsqueeze

// For each of `rank` axes, whether `axes` names it.
std::vector<bool> named_axes(const Shape& axes, int64_t rank) {
  std::vector<bool> named(rank);
  for (const int64_t axis : axes) named[from_end(axis, rank)] = true;
  return named;
}

Shape without_axes(const Shape& shape, const Shape& axes) {
  const std::vector<bool> dropped = named_axes(axes, std::ssize(shape));
  Shape dims;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!dropped[axis]) dims.push_back(shape[axis]);
  }
  return dims;
}

Shape squeezed_axes(const Call& call) {
  if (call.has_input(1)) return call.input(1).integers();
  Shape axes;
  for (int64_t axis = 0; axis < call.input(0).rank(); ++axis) {
    if (call.input(0).dim(axis) == 1) axes.push_back(axis);
  }
  return axes;
}

Violation check_squeezed_axes(const Call& call) {
  return check_axes(squeezed_axes(call), call.input(0).rank());
}

Violation check_unit_axes(const Call& call) {
  for (const int64_t axis : squeezed_axes(call)) {
    const int64_t length = call.input(0).dim(axis);
    if (length != 1) return fmt::format("axis {} has length {}", axis, length);
  }
  return std::nullopt;
}

// A shape, and some of its axes, which have length 1.
std::pair<Shape, Shape> draw_unit_axes(Draw& draw) {
  Shape shape = draw.shape(1);
  const int64_t rank = std::ssize(shape);
  const Shape axes =
      draw_axes(draw, draw.integer(1, draw.chance(0.7) ? (rank + 1) / 2 : rank), rank);
  for (const int64_t axis : axes) shape[from_end(axis, rank)] = 1;
  return {shape, axes};
}

Op squeeze() {
  Op op{
      .name = "Squeeze",
      .summary = "Drops the given axes, or every axis of length 1 if axes is left out.",
      .conventions = "An empty list of axes drops none.",
      .inputs = {input("data", types::any_or_small).differentiable(),
                 input("axes", types::sizes).optional().geometry()},
      .outputs = {{"squeezed"}},
      .constraints = {rank_between(1, "axes", 0, 1),
                      {"axes", "axes holds different axes of data", check_squeezed_axes},
                      {"axes", "each of the axes has length 1", check_unit_axes}},
      .infer =
          [](const Call& call) {
            return moved_to(call, without_axes(call.input(0).shape(), squeezed_axes(call)));
          },
      .draw =
          [](Draw& draw) {
            const auto [shape, axes] = draw_unit_axes(draw);
            draw.input(shape);
            if (draw.chance(0.75)) draw.input_list(axes);
          },
  };
  return moving_op(std::move(op), same_order);
}

int64_t unsqueezed_rank(const Call& call) { return call.input(0).rank() + call.input(1).size(); }

Violation check_unsqueezed_axes(const Call& call) {
  return check_axes(call.input(1).integers(), unsqueezed_rank(call));
}

std::vector<TensorType> infer_unsqueeze(const Call& call) {
  Shape dims;
  int64_t next = 0;
  for (const bool added : named_axes(call.input(1).integers(), unsqueezed_rank(call))) {
    dims.push_back(added ? 1 : call.input(0).dim(next++));
  }
  return moved_to(call, dims);
}

Op unsqueeze() {
  Op op{
      .name = "Unsqueeze",
      .summary = "Inserts axes of length 1, at the given positions of the output, in any order.",
      .inputs = {input("data", types::any_or_small).differentiable(),
                 input("axes", types::sizes).geometry()},
      .outputs = {{"expanded"}},
      .constraints = {rank_between(1, "axes", 0, 1),
                      {"axes", "axes holds different axes of the output", check_unsqueezed_axes}},
      .infer = infer_unsqueeze,
      .draw =
          [](Draw& draw) {
            const auto [shape, axes] = draw_unit_axes(draw);
            draw.input(without_axes(shape, axes));
            draw.input_list(axes);
          },
  };
  return moving_op(std::move(op), same_order);
}

}  // namespace

void add_reshaping_ops(std::vector<Op>& ops) {
  ops.insert(ops.end(), {convert_layout(), reshape(), flatten(), squeeze(), unsqueeze()});
}

}  // namespace opconform::movement
