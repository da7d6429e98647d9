// Col2Im: adds blocks back into the image that they were cut from.
#include <algorithm>

#include "core/ops/common/source_map.hpp"
#include "core/ops/common/window.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::movement {
namespace {

// The window that would cut the blocks out of the image.
Window block_window(const Call& call) {
  const Shape& image = call.input(1).integers();
  const Shape& pads = call.integers("pads");
  Window window;
  for (size_t i = 0; i < image.size(); ++i) {
    WindowAxis axis{.input = image[i],
                    .kernel = call.input(2).integers()[i],
                    .stride = call.integers("strides")[i],
                    .dilation = call.integers("dilations")[i],
                    .pad_before = pads[i],
                    .pad_after = pads[i + image.size()]};
    const int64_t room = axis.pad_before + axis.input + axis.pad_after - axis.span();
    axis.output = room < 0 ? 0 : room / axis.stride + 1;
    window.axes.push_back(axis);
  }
  return window;
}

// For each element of the input, the pixel that it is added to.
Sources pixels_of_blocks(const Call& call) {
  const Tensor& x = call.input(0);
  Sources pixels(x.size(), no_source);
  if (x.size() == 0) return pixels;
  const Window window = block_window(call);
  const int64_t block = window.count(&WindowAxis::kernel);
  const int64_t area = window.count(&WindowAxis::input);
  const int64_t blocks = x.dim(2);
  for (int64_t position = 0; position < blocks; ++position) {
    for (const Tap& tap : window.taps_of_output(position)) {
      for (int64_t plane = 0; plane < x.size() / (block * blocks); ++plane)
        pixels[(plane * block + tap.kernel) * blocks + position] = plane * area + tap.input;
    }
  }
  return pixels;
}

void col2im_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const Sources pixels = pixels_of_blocks(call);
  if (x.is_floating()) return scatter_gradient(call, pixels, x, y[0]);
  for (int64_t i = 0; i < x.size(); ++i) {
    if (pixels[i] == no_source) continue;
    const auto so_far = static_cast<uint64_t>(y[0].values().integer(pixels[i]));
    y[0].set_integer(pixels[i], static_cast<int64_t>(so_far + x.integer(i)));
  }
}

void col2im_backward(const Call& call, const Operands& dy, Expectation& dx) {
  if (!dx.has(0)) return;
  const Sources pixels = pixels_of_blocks(call);
  for (int64_t i = 0; i < dx[0].size(); ++i)
    dx[0].set_exact(i, pixels[i] == no_source ? 0 : (*dy[0])[pixels[i]]);
}

Violation check_block_lists(const Call& call) {
  const Shape& image = call.input(1).shape();
  const Shape& block = call.input(2).shape();
  return unless(image.size() == 1 && image[0] >= 1 && image[0] <= max_rank - 2 && block == image,
                "their shapes are {} and {}", to_string(image), to_string(block));
}

Violation check_block_attributes(const Call& call) {
  const int64_t axes = call.input(1).size();
  const int64_t dilations = std::ssize(call.integers("dilations"));
  const int64_t strides = std::ssize(call.integers("strides"));
  const int64_t pads = std::ssize(call.integers("pads"));
  return unless(dilations == axes && strides == axes && pads == 2 * axes,
                "they have {}, {} and {}, for {} axes", dilations, strides, pads, axes);
}

Violation check_block_size(const Call& call) {
  const Shape& block = call.input(2).integers();
  return unless(!shape_problem(block) && call.input(0).dim(1) % element_count(block) == 0,
                "it is {}, and block_shape is {}", call.input(0).dim(1), to_string(block));
}

Violation check_block_count(const Call& call) {
  const Shape blocks = block_window(call).extents(&WindowAxis::output);
  const int64_t given = call.input(0).dim(2);
  return unless(!shape_problem(blocks) && given > 0 && given == element_count(blocks),
                "it is {}, and the image has {} blocks", given, to_string(blocks));
}

template <int64_t value, int64_t per_axis = 1>
AttributeValue for_each_image_axis(const Call& call) {
  return Shape(per_axis * std::min(call.input(1).size(), max_rank), value);
}

void draw_col2im(Draw& draw) {
  const Window window = draw_explicit_window(draw);
  const int64_t block = window.count(&WindowAxis::kernel);
  const int64_t blocks = window.count(&WindowAxis::output);
  const int64_t most = block * blocks > 200 ? 1 : 3;
  const int64_t batch = draw.chance(0.03) ? 0 : draw.integer(1, most);
  draw.input({batch, draw.integer(1, most) * block, blocks});
  draw.input_list(window.extents(&WindowAxis::input));
  draw.input_list(window.extents(&WindowAxis::kernel));
}

}  // namespace

void add_col2im_ops(std::vector<Op>& ops) {
  constexpr AttributeKind list = AttributeKind::integers;
  ops.push_back({
      .name = "Col2Im",
      .family = "Movement",
      .summary =
          "Adds the L blocks of input [N, C · the size of block_shape, L] into an image [N, C, "
          "image_shape...], each where a sliding window of that shape would have read it.",
      .conventions =
          "What falls on the padding is dropped, and a pixel under no block is 0. Integers wrap, "
          "and bools are combined by or.",
      .allowance = "A sum, where blocks overlap. The gradient is exact.",
      .inputs = {input("input", types::any).differentiable(),
                 input("image_shape", types::sizes).geometry(),
                 input("block_shape", types::sizes).geometry()},
      .outputs = {{"output"}},
      .attributes = {derived_attribute("dilations", list, "all 1", for_each_image_axis<1>),
                     derived_attribute("pads", list, "all 0", for_each_image_axis<0, 2>),
                     derived_attribute("strides", list, "all 1", for_each_image_axis<1>)},
      .constraints =
          {rank_is(0, "input", 3),
           {"block_shape", "image_shape and block_shape list the same axes", check_block_lists},
           entries_at_least(1, "image_shape", 1),
           entries_at_least(2, "block_shape", 1),
           {"pads", "dilations and strides have one entry for each axis, and pads two",
            check_block_attributes},
           at_least("dilations", 1),
           at_least("strides", 1),
           at_least("pads", 0),
           {"input", "axis 1 of input is a multiple of the block's size", check_block_size},
           {"input", "axis 2 of input is the number of blocks, which is not 0", check_block_count}},
      .infer =
          [](const Call& call) {
            const Tensor& x = call.input(0);
            const int64_t channels = x.dim(1) / element_count(call.input(2).integers());
            return moved_to(call, concatenate({x.dim(0), channels}, call.input(1).integers()));
          },
      .forward = col2im_forward,
      .backward = col2im_backward,
      .draw = draw_col2im,
  });
}

}  // namespace opconform::movement
