// Unique.
#include <algorithm>
#include <cmath>
#include <compare>
#include <numeric>

#include "core/numerics/work_meter.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/selecting/along_axis.hpp"

namespace opconform::selecting {
namespace {

// NaN comes last, and equals itself.
std::weak_ordering compare_elements(const Tensor& x, int64_t i, int64_t j) {
  if (x.dtype() == DType::uint64)
    return static_cast<uint64_t>(x.integer(i)) <=> static_cast<uint64_t>(x.integer(j));
  if (!x.is_floating()) return x.integer(i) <=> x.integer(j);
  if (x[i] < x[j]) return std::weak_ordering::less;
  if (x[i] > x[j]) return std::weak_ordering::greater;
  return static_cast<int>(std::isnan(x[i])) <=> static_cast<int>(std::isnan(x[j]));
}

std::weak_ordering compare_slices(const Tensor& x, const AxisSplit& split, int64_t a, int64_t b) {
  note_work(split.outer * split.inner);
  for (int64_t before = 0; before < split.outer && split.inner > 0; ++before) {
    for (int64_t after = 0; after < split.inner; ++after) {
      const std::weak_ordering order =
          compare_elements(x, split.flat(before, a, after), split.flat(before, b, after));
      if (std::is_neq(order)) return order;
    }
  }
  return std::weak_ordering::equivalent;
}

struct Grouping {
  /// For each slice, the first that equals it.
  std::vector<int64_t> leader_of;
  /// Those first ones, in the order of the output.
  std::vector<int64_t> leaders;
};

Grouping group_slices(const Call& call) {
  const Tensor& x = call.input(0);
  const AxisSplit split = split_of(call);
  std::vector<int64_t> order(split.length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](int64_t a, int64_t b) { return std::is_lt(compare_slices(x, split, a, b)); });
  Grouping groups{std::vector<int64_t>(split.length)};
  for (const int64_t slice : order) {
    if (groups.leaders.empty() ||
        std::is_neq(compare_slices(x, split, groups.leaders.back(), slice)))
      groups.leaders.push_back(slice);
    groups.leader_of[slice] = groups.leaders.back();
  }
  if (!call.flag("sorted")) std::ranges::sort(groups.leaders);
  return groups;
}

std::vector<Shape> unique_shapes(const Call& call, int64_t count) {
  return {shape_of_slices(call, count), {count}, {split_of(call).length}, {count}};
}

std::vector<TensorType> unique_types(const Call& call) {
  std::vector<TensorType> types;
  for (Shape& shape : unique_shapes(call, std::ssize(group_slices(call).leaders)))
    types.push_back({types.empty() ? call.input(0).dtype() : DType::int64, std::move(shape)});
  return types;
}

void unique_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const Grouping groups = group_slices(call);
  const Sources sources = sources_of_slices(call, groups.leaders);
  for (int64_t i = 0; i < y[0].size(); ++i) {
    // Not a copy, since either zero may stand for both.
    x.is_floating() ? y[0].set_exact(i, x[sources[i]]) : y[0].copy(i, x, sources[i]);
  }
  std::vector<int64_t> place_of(groups.leader_of.size());
  for (int64_t k = 0; k < y[1].size(); ++k) {
    y[1].set_integer(k, groups.leaders[k]);
    place_of[groups.leaders[k]] = k;
  }
  for (int64_t slice = 0; slice < y[2].size(); ++slice) {
    const int64_t k = place_of[groups.leader_of[slice]];
    y[2].set_integer(slice, k);
    y[3].set_integer(k, y[3].values().integer(k) + 1);
  }
  if (std::ranges::any_of(x.reals(), [](double value) { return std::isnan(value); }))
    waive_all(call, Waiver::undefined, y);
}

// Few values, so that even whole slices repeat.
void draw_unique(Draw& draw) {
  const Shape shape = draw.shape(0, draw.chance(0.7) ? 2 : 6);
  draw_slicing(draw, shape);
  draw.flags_and_choices();
  const bool is_bit = draw.next_dtype() == DType::boolean || draw.chance(0.4);
  const int64_t lowest = is_bit || is_unsigned(draw.next_dtype()) ? 0 : -4;
  draw.input_of(shape, draw.integers(element_count(shape), lowest, is_bit ? 1 : 5));
  draw.outputs(draw.pick({1, 2, 3, 4, 4, 4}));
}

}  // namespace

void add_unique_ops(std::vector<Op>& ops) {
  Op op{.name = "Unique",
        .family = family,
        .summary =
            "The different slices along `axis`, or without `axis` the different elements: "
            "ascending, or in the order in which they first occur. The other outputs say where "
            "each first occurs, which of them each slice of X is, and how often each occurs.",
        .conventions =
            "Slices compare by their elements in row-major order. The two zeros are one value. "
            "ONNX does not say whether NaNs are equal or where they sort, so a call with a NaN is "
            "not judged.",
        .allowance = "None.",
        .inputs = {input("X", types::any)},
        .outputs = {{"Y"}, {"indices", true}, {"inverse_indices", true}, {"counts", true}},
        .attributes = {optional_attribute("axis", AttributeKind::integer),
                       flag_attribute("sorted", true)},
        .constraints = {axis_in_range_if_given()},
        .infer = unique_types,
        .forward = unique_forward,
        .draw = draw_unique};
  op.largest_shapes = [](const Call& call) { return unique_shapes(call, split_of(call).length); };
  op.follows_backend = true;
  ops.push_back(std::move(op));
}

}  // namespace opconform::selecting
