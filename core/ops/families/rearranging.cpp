// Ops that put the elements in another order, or zero some of them.
#include <algorithm>
#include <numeric>

#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families/families.hpp"
#include "core/ops/families/moving.hpp"

namespace opconform {
namespace {

std::vector<TensorType> same_shape(const Call& call) {
  return {{call.input(0).dtype(), call.input(0).shape()}};
}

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
  return {{call.input(0).dtype(), shape}};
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
      .inputs = {input("data", types::any).differentiable()},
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

// ---- MatrixBandPart

Sources band_sources(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t lower = call.input(1).integer(0);
  const int64_t upper = call.input(2).integer(0);
  return sources_by_index(call, [&](const Index& at) {
    const int64_t i = at[x.rank() - 2];
    const int64_t j = at[x.rank() - 1];
    const bool kept = (lower < 0 || i - j <= lower) && (upper < 0 || j - i <= upper);
    return kept ? flat_index(x.shape(), at) : no_source;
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
  return sources_by_index(call, [&](Index at) {
    const int64_t length = call.input(1).integer(at[batch_axis]);
    if (at[time_axis] < length) at[time_axis] = length - 1 - at[time_axis];
    return flat_index(call.input(0).shape(), at);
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
  ops.push_back(transpose());
  ops.push_back(matrix_band_part());
  ops.push_back(reverse_sequence());
}

}  // namespace opconform
