// Ops that put the elements in another order, or zero some of them.
#include <algorithm>
#include <numeric>

#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::movement {
namespace {

// ---- Transpose

AttributeValue reversed_axes(const Call& call) {
  Shape axes(call.input(0).rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return axes;
}

Violation check_permutation(const Call& call) {
  const Shape& perm = call.integers("perm");
  const Shape axes = std::get<Shape>(reversed_axes(call));
  return unless(std::is_permutation(perm.begin(), perm.end(), axes.begin(), axes.end()),
                "it is {}, and the rank is {}", to_string(perm), axes.size());
}

std::vector<TensorType> infer_transpose(const Call& call) {
  Shape shape;
  for (const int64_t axis : call.integers("perm")) shape.push_back(call.input(0).dim(axis));
  return moved_to(call, shape);
}

Sources transpose_sources(const Call& call) {
  const Shape& perm = call.integers("perm");
  const Shape strides = strides_of(call.input(0).shape());
  return sources_by_index(call, [&](const Index& at) {
    int64_t source = 0;
    for (size_t axis = 0; axis < at.size(); ++axis) source += at[axis] * strides[perm[axis]];
    return source;
  });
}

Op transpose() {
  Op op{
      .name = "Transpose",
      .summary = "Axis i of the output is axis perm[i] of data.",
      .inputs = {input("data", types::any_or_small).differentiable()},
      .outputs = {{"transposed"}},
      .attributes = {derived_attribute("perm", AttributeKind::integers, "the axes reversed",
                                       reversed_axes)},
      .constraints = {{"perm", "perm holds each axis from 0 to rank - 1 once", check_permutation}},
      .infer = infer_transpose,
      .draw =
          [](Draw& draw) {
            const Shape shape = draw.shape();
            draw.input(shape);
            if (draw.chance(0.8)) draw.attribute("perm", draw.permutation(std::ssize(shape)));
          },
  };
  return moving_op(std::move(op), transpose_sources);
}

// ---- DepthToSpace and SpaceToDepth

// Its square is max_elements, so no product with a dimension overflows.
constexpr int64_t max_blocksize = int64_t{1} << 14;

Constraint blocksize_in_range() {
  return {"blocksize", fmt::format("blocksize is from 1 to {}", max_blocksize),
          [](const Call& call) {
            const int64_t block = call.integer("blocksize");
            return unless(block >= 1 && block <= max_blocksize, "it is {}", block);
          }};
}

Violation check_channel_blocks(const Call& call) {
  const int64_t block = call.integer("blocksize");
  const int64_t channels = call.input(0).dim(1);
  return unless(channels % (block * block) == 0, "there are {}, and blocksize is {}", channels,
                block);
}

Violation check_space_blocks(const Call& call) {
  const int64_t block = call.integer("blocksize");
  const Tensor& x = call.input(0);
  return unless(x.dim(2) % block == 0 && x.dim(3) % block == 0,
                "they are {} and {}, and blocksize is {}", x.dim(2), x.dim(3), block);
}

Shape spread_shape(const Shape& deep, int64_t block) {
  return {deep[0], deep[1] / (block * block), deep[2] * block, deep[3] * block};
}

Shape deep_shape(const Shape& spread, int64_t block) {
  return {spread[0], spread[1] * block * block, spread[2] / block, spread[3] / block};
}

Sources depth_to_space_sources(const Call& call) {
  const Shape& deep = call.input(0).shape();
  const int64_t block = call.integer("blocksize");
  const int64_t channels = deep[1] / (block * block);
  const bool block_first = call.text("mode") == "DCR";
  return sources_by_index(call, [&](const Index& at) {
    const int64_t cell = at[2] % block * block + at[3] % block;
    const int64_t channel = block_first ? cell * channels + at[1] : at[1] * block * block + cell;
    return ((at[0] * deep[1] + channel) * deep[2] + at[2] / block) * deep[3] + at[3] / block;
  });
}

Sources space_to_depth_sources(const Call& call) {
  const Shape& spread = call.input(0).shape();
  const int64_t block = call.integer("blocksize");
  const bool block_first = !call.has("mode") || call.text("mode") == "DCR";
  return sources_by_index(call, [&](const Index& at) {
    const int64_t cell = block_first ? at[1] / spread[1] : at[1] % (block * block);
    const int64_t channel = block_first ? at[1] % spread[1] : at[1] / (block * block);
    const int64_t row = at[2] * block + cell / block;
    const int64_t column = at[3] * block + cell % block;
    return ((at[0] * spread[1] + channel) * spread[2] + row) * spread[3] + column;
  });
}

void draw_blocks(Draw& draw, bool input_is_deep) {
  const int64_t block = draw.pick<int64_t>({1, 2, 2, 2, 3, 3, 4});
  Shape deep = draw.integers(4, draw.chance(0.05) ? 0 : 1, block < 3 ? 4 : 2);
  deep[1] *= block * block;
  draw.attribute("blocksize", block);
  if (input_is_deep || draw.chance(0.6)) draw.flags_and_choices();
  draw.input(input_is_deep ? deep : spread_shape(deep, block));
}

Op depth_to_space() {
  Op op{
      .name = "DepthToSpace",
      .summary =
          "Moves channels into square blocks: [N, C * b * b, H, W] becomes [N, C, H * b, W * b]. "
          "The channels are read as [b, b, C] in mode DCR, and as [C, b, b] in mode CRD, which is "
          "PyTorch's pixel shuffle.",
      .inputs = {input("input", types::any).differentiable()},
      .outputs = {{"output"}},
      .attributes = {required_attribute("blocksize", AttributeKind::integer),
                     choice_attribute("mode", {"DCR", "CRD"})},
      .constraints = {rank_is(0, "input", 4),
                      blocksize_in_range(),
                      {"blocksize", "the square of blocksize divides the channels",
                       check_channel_blocks}},
      .infer =
          [](const Call& call) {
            return moved_to(call, spread_shape(call.input(0).shape(), call.integer("blocksize")));
          },
      .draw = [](Draw& draw) { draw_blocks(draw, true); },
  };
  return moving_op(std::move(op), depth_to_space_sources);
}

Op space_to_depth() {
  Op op{
      .name = "SpaceToDepth",
      .summary =
          "Moves square blocks into channels, ordered as [b, b, C] in mode DCR or without a mode, "
          "and as [C, b, b] in mode CRD. It undoes DepthToSpace.",
      .inputs = {input("input", types::any).differentiable()},
      .outputs = {{"output"}},
      .attributes = {required_attribute("blocksize", AttributeKind::integer),
                     {.name = "mode", .kind = AttributeKind::text, .choices = {"DCR", "CRD"}}},
      .constraints = {rank_is(0, "input", 4),
                      blocksize_in_range(),
                      {"blocksize", "blocksize divides the height and the width",
                       check_space_blocks}},
      .infer =
          [](const Call& call) {
            return moved_to(call, deep_shape(call.input(0).shape(), call.integer("blocksize")));
          },
      .draw = [](Draw& draw) { draw_blocks(draw, false); },
      .revisions = {{.calls = "mode is given",
                     .applies = [](const Call& call) { return call.has("mode"); }}},
  };
  return moving_op(std::move(op), space_to_depth_sources);
}

// ---- Trilu and MatrixBandPart

// Keeps the elements (i, j) of the last two axes for which keeps(j - i) holds.
Sources diagonal_sources(const Call& call, const std::function<bool(int64_t)>& keeps) {
  const Tensor& x = call.input(0);
  return sources_by_index(call, [&](const Index& at) {
    return keeps(at[x.rank() - 1] - at[x.rank() - 2]) ? flat_index(x.shape(), at) : no_source;
  });
}

Sources triangle_sources(const Call& call) {
  const int64_t k = call.has_input(1) ? call.input(1).integer(0) : 0;
  const bool upper = call.flag("upper");
  return diagonal_sources(call,
                          [=](int64_t diagonal) { return upper ? diagonal >= k : diagonal <= k; });
}

Op trilu() {
  Op op{
      .name = "Trilu",
      .summary =
          "On the last two axes, keeps (i, j) where j - i >= k if upper is set, or else where "
          "j - i <= k, and zeroes the rest. k is 0 if it is left out.",
      .conventions = "An element outside the triangle becomes +0, even if it is NaN or infinite.",
      .inputs = {input("input", types::any).differentiable(), input("k", types::sizes).optional()},
      .outputs = {{"output"}},
      .attributes = {flag_attribute("upper", true)},
      .constraints = {rank_at_least(0, "input", 2), one_element(1, "k")},
      .infer = same_shape,
      .draw =
          [](Draw& draw) {
            draw.flags_and_choices();
            draw.input(draw.shape(2));
            if (draw.chance(0.75)) draw.input({}, {-4, 4});
          },
  };
  return moving_op(std::move(op), triangle_sources);
}

Sources band_sources(const Call& call) {
  const int64_t lower = call.input(1).integer(0);
  const int64_t upper = call.input(2).integer(0);
  return diagonal_sources(call, [=](int64_t diagonal) {
    return (lower < 0 || -diagonal <= lower) && (upper < 0 || diagonal <= upper);
  });
}

Op matrix_band_part() {
  Op op{
      .name = "MatrixBandPart",
      .summary =
          "On the last two axes, keeps (i, j) where i - j <= lower and j - i <= upper, and zeroes "
          "the rest. A negative bound keeps its whole triangle. Not an ONNX op.",
      .conventions = "An element outside the band becomes +0, even if it is NaN or infinite.",
      .inputs = {input("x", types::any).differentiable(), input("lower", types::index),
                 input("upper", types::index)},
      .outputs = {{"y"}},
      .constraints = {rank_at_least(0, "x", 2), one_element(1, "lower"), one_element(2, "upper")},
      .infer = same_shape,
      .draw =
          [](Draw& draw) {
            draw.input(draw.shape(2));
            draw.input({}, {-2, 5});
            draw.input({}, {-2, 5});
          },
  };
  return moving_op(std::move(op), band_sources);
}

// ---- ReverseSequence

Violation check_distinct_axes(const Call& call) {
  return unless(call.axis("batch_axis") != call.axis("time_axis"), "both are axis {}",
                call.axis("time_axis"));
}

Violation check_length_count(const Call& call) {
  const int64_t batch = call.input(0).dim(call.axis("batch_axis"));
  return unless(call.input(1).shape() == Shape{batch}, "its shape is {}, and the batch axis has {}",
                to_string(call.input(1).shape()), batch);
}

Violation check_lengths(const Call& call) {
  const int64_t steps = call.input(0).dim(call.axis("time_axis"));
  for (const int64_t length : call.input(1).integers()) {
    if (length < 0 || length > steps) {
      return fmt::format("length {} does not fit an axis of {}", length, steps);
    }
  }
  return std::nullopt;
}

Sources reversed_sources(const Call& call) {
  const int64_t batch_axis = call.axis("batch_axis");
  const int64_t time_axis = call.axis("time_axis");
  const Shape& shape = call.input(0).shape();
  const int64_t stride = strides_of(shape)[time_axis];
  return sources_by_index(call, [&](const Index& at) {
    const int64_t length = call.input(1).integer(at[batch_axis]);
    const int64_t step = at[time_axis];
    const int64_t source_step = step < length ? length - 1 - step : step;
    return flat_index(shape, at) + (source_step - step) * stride;
  });
}

void draw_reverse_sequence(Draw& draw) {
  const Shape shape = draw.shape(2);
  const int64_t rank = std::ssize(shape);
  const Shape axes = draw.permutation(rank);
  draw.attribute("batch_axis", draw.either_sign(axes[0], rank));
  draw.attribute("time_axis", draw.either_sign(axes[1], rank));
  draw.input(shape);
  draw.input_list(draw.integers(shape[axes[0]], 0, shape[axes[1]]));
}

Op reverse_sequence() {
  Op op{
      .name = "ReverseSequence",
      .summary =
          "For each position b on batch_axis, reverses the first lengths[b] steps on time_axis and "
          "copies the rest. Unlike ONNX's, it takes any two different axes.",
      .conventions = "A length of 0 or 1 leaves its sequence as it is.",
      .inputs = {input("x", types::any).differentiable(), input("lengths", types::index)},
      .outputs = {{"y"}},
      .attributes = {attribute("batch_axis", 1), attribute("time_axis", 0)},
      .constraints = {axis_in_range("batch_axis"),
                      axis_in_range("time_axis"),
                      {"time_axis", "the two axes differ", check_distinct_axes},
                      {"lengths", "lengths has one entry for each batch position",
                       check_length_count},
                      {"lengths", "each length fits the time axis", check_lengths}},
      .infer = same_shape,
      .draw = draw_reverse_sequence,
  };
  return moving_op(std::move(op), reversed_sources);
}

}  // namespace

void add_rearranging_ops(std::vector<Op>& ops) {
  ops.insert(ops.end(), {transpose(), depth_to_space(), space_to_depth(), trilu(),
                         matrix_band_part(), reverse_sequence()});
}

}  // namespace opconform::movement
