// MaxUnpool: puts the maxima of a MaxPool back where they were found.
#include <algorithm>
#include <map>

#include "core/ops/common/window.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/sampling/candidates.hpp"

namespace opconform::sampling {
namespace {

Shape unpooled_shape(const Call& call) {
  if (call.has_input(2)) return call.input(2).integers();
  Shape shape = call.input(0).shape();
  const Shape& kernel = call.integers("kernel_shape");
  const Shape& pads = call.integers("pads");
  for (size_t i = 0; i < kernel.size(); ++i) {
    shape[i + 2] = (shape[i + 2] - 1) * call.integers("strides")[i] + kernel[i] - pads[i] -
                   pads[i + kernel.size()];
  }
  return shape;
}

// By place in the output, the elements that name it, from the last to the first.
std::map<int64_t, Candidates> writers_of_places(const Call& call) {
  std::map<int64_t, Candidates> writers;
  for (int64_t i = call.input(1).size(); i-- > 0;) writers[call.input(1).integer(i)].push_back(i);
  return writers;
}

void unpool_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  for (const auto& [place, writers] : writers_of_places(call)) {
    y[0].set_exact(place, x[writers[0]]);
    for (const int64_t other : writers) {
      if (!is_same_value(x[other], x[writers[0]])) y[0].also_accept(place, x[other], x[other]);
    }
  }
}

void unpool_backward(const Call& call, const Operands& dy, Expectation& dx) {
  for (const auto& [place, writers] : writers_of_places(call)) {
    const double gradient = (*dy[0])[place];
    for (const int64_t i : writers) {
      dx[0].set_exact(i, i == writers[0] ? gradient : 0);
      const double other = i == writers[0] ? 0 : gradient;
      if (writers.size() > 1) dx[0].also_accept(i, other, other);
    }
  }
}

Violation check_index_shape(const Call& call) {
  return unless(call.input(1).shape() == call.input(0).shape(), "they are {} and {}",
                to_string(call.input(1).shape()), to_string(call.input(0).shape()));
}

Violation check_unpooled_shape(const Call& call) {
  const Shape shape = unpooled_shape(call);
  const Shape& x = call.input(0).shape();
  const bool fits = (!call.has_input(2) || call.input(2).rank() == 1) && shape.size() == x.size() &&
                    slice(shape, 0, 2) == slice(x, 0, 2) && !shape_problem(shape);
  return unless(fits, "it would be {}, and X is {}", to_string(shape), to_string(x));
}

Violation check_places(const Call& call) {
  const int64_t size = element_count(unpooled_shape(call));
  for (const int64_t place : call.input(1).integers()) {
    if (place < 0 || place >= size) return fmt::format("it has {}, for {} elements", place, size);
  }
  return std::nullopt;
}

// Each index is one of its own window.
void draw_unpool(Draw& draw) {
  Window window;
  for (int64_t rank = draw.pick({1, 2, 2, 2, 3}), i = 0; i < rank; ++i) {
    WindowAxis axis{.output = draw.integer(1, 8 / rank), .kernel = draw.integer(2, 3)};
    axis.stride = draw.chance(0.7) ? axis.kernel : draw.integer(1, 3);
    if (axis.output > 1 && draw.chance(0.3)) axis.pad_before = axis.pad_after = 1;
    axis.input = (axis.output - 1) * axis.stride + axis.kernel - 2 * axis.pad_before;
    window.axes.push_back(axis);
  }
  const bool names_shape = draw.chance(0.4);
  if (names_shape) window.axes.back().input += 1;
  const Shape pads = window.extents(&WindowAxis::pad_before);
  draw.attribute("pads", concatenate(pads, pads));
  draw.attribute("strides", window.extents(&WindowAxis::stride));
  draw.attribute("kernel_shape", window.extents(&WindowAxis::kernel));
  const Shape planes = draw.integers(2, 1, 3);
  const Shape shape = concatenate(planes, window.extents(&WindowAxis::output));
  const int64_t positions = window.count(&WindowAxis::output);
  Index places;
  for (int64_t i = 0; i < element_count(shape); ++i) {
    const std::vector<Tap> taps = window.taps_of_output(i % positions);
    places.push_back(i / positions * window.count(&WindowAxis::input) +
                     taps[draw.integer(0, std::ssize(taps) - 1)].input);
  }
  draw.input(shape);
  draw.input_of(shape, places);
  if (names_shape) draw.input_list(concatenate(planes, window.extents(&WindowAxis::input)));
}

}  // namespace

void add_max_unpool_ops(std::vector<Op>& ops) {
  std::vector<AttributeSpec> attributes = window_attributes();
  std::erase_if(attributes, [](const AttributeSpec& spec) {
    return spec.name == "auto_pad" || spec.name == "dilations";
  });
  attributes.push_back(required_attribute("kernel_shape", AttributeKind::integers));
  ops.push_back({
      .name = "MaxUnpool",
      .family = "Sampling",
      .summary = "Zeros, with each element of X [N, C, ...] at the flat position that I gives in "
                 "the whole "
                 "output. That has output_shape, or else the least shape that a MaxPool with these "
                 "attributes would pool to that of X.",
      .conventions =
          "Of several elements with one index, any may be the one that stays, and each may get "
          "that position's gradient or none.",
      .allowance = "None.",
      .inputs = {input("X", types::floating).differentiable(), input("I", types::sizes),
                 input("output_shape", types::sizes).optional().geometry()},
      .outputs = {{"output"}},
      .attributes = std::move(attributes),
      .constraints = {rank_at_least(0, "X", 3),
                      covers_spatial_axes("kernel_shape"),
                      at_least("kernel_shape", 1),
                      covers_spatial_axes("strides"),
                      at_least("strides", 1),
                      covers_spatial_axes("pads", 2),
                      at_least("pads", 0),
                      {"I", "I has the shape of X", check_index_shape},
                      {"output_shape", "the output has a valid shape, with the rank, N and C of X",
                       check_unpooled_shape},
                      {"I", "each index is inside the output", check_places}},
      .infer = [](const Call& call) { return moved_to(call, unpooled_shape(call)); },
      .forward = unpool_forward,
      .backward = unpool_backward,
      .draw = draw_unpool,
  });
}

}  // namespace opconform::sampling
