// NonZero and Compress.
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/selecting/along_axis.hpp"

namespace opconform::selecting {
namespace {

std::vector<int64_t> non_zero_positions(const Tensor& x) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x[i] != 0) positions.push_back(i);
  }
  return positions;
}

void non_zero_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const std::vector<int64_t> positions = non_zero_positions(x);
  const int64_t count = std::ssize(positions);
  for (int64_t k = 0; k < count; ++k) {
    const Index at = coordinates(x.shape(), positions[k]);
    for (int64_t axis = 0; axis < x.rank(); ++axis) y[0].set_integer(axis * count + k, at[axis]);
  }
}

void draw_non_zero(Draw& draw) {
  const Shape shape = draw.shape();
  const double share = draw.pick({0.1, 0.5, 0.5, 0.9});
  std::vector<int64_t> values(element_count(shape));
  for (int64_t& value : values) value = draw.chance(share) ? 1 : 0;
  draw.input_of(shape, values);
}

Op non_zero() {
  Op op{.name = "NonZero",
        .family = family,
        .summary =
            "The coordinates of the elements that are not zero, in row-major order, as [rank, "
            "count]. A scalar gives [0, count].",
        .conventions = "NaN is not zero, and -0 is.",
        .allowance = "None.",
        .inputs = {input("X", types::any)},
        .outputs = {{"Y"}},
        .forward = non_zero_forward,
        .draw = draw_non_zero};
  op.infer = [](const Call& call) {
    const Tensor& x = call.input(0);
    return std::vector<TensorType>{{DType::int64, {x.rank(), std::ssize(non_zero_positions(x))}}};
  };
  op.largest_shapes = [](const Call& call) {
    return std::vector<Shape>{Shape{call.input(0).rank(), call.input(0).size()}};
  };
  return op;
}

Violation check_condition_length(const Call& call) {
  const int64_t length = split_of(call).length;
  return unless(call.input(1).size() <= length, "it has {} entries, for {} slices",
                call.input(1).size(), length);
}

void draw_compress(Draw& draw) {
  const Shape shape = draw.shape(1);
  const int64_t length = draw_slicing(draw, shape);
  draw.input(shape);
  draw.input({draw.chance(0.7) ? length : draw.integer(0, length)}, {0, 1});
}

Op compress() {
  Op op = moving_op(
      {.name = "Compress",
       .summary = "The slices along `axis` for which the condition holds, or without `axis` those "
                  "elements of the flattened input.",
       .conventions = "Slices past the end of the condition are dropped.",
       .inputs = {input("input", types::any).differentiable(), input("condition", types::boolean)},
       .outputs = {{"output"}},
       .attributes = {optional_attribute("axis", AttributeKind::integer)},
       .constraints = {rank_at_least(0, "input", 1),
                       rank_is(1, "condition", 1),
                       axis_in_range_if_given(),
                       {"condition", "condition is no longer than the axis",
                        check_condition_length}},
       .draw = draw_compress},
      [](const Call& call) { return sources_of_slices(call, non_zero_positions(call.input(1))); });
  op.family = family;
  op.allowance = "None: values are copied.";
  op.infer = [](const Call& call) {
    return moved_to(call, shape_of_slices(call, std::ssize(non_zero_positions(call.input(1)))));
  };
  op.largest_shapes = [](const Call& call) {
    return std::vector<Shape>{shape_of_slices(call, call.input(1).size())};
  };
  return op;
}

}  // namespace

void add_filtering_ops(std::vector<Op>& ops) {
  ops.push_back(non_zero());
  ops.push_back(compress());
}

}  // namespace opconform::selecting
