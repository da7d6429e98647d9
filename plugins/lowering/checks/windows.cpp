// Ops with a sliding window.
#include <algorithm>

#include "plugins/lowering/checks/rules.hpp"
#include "plugins/lowering/ops/window.hpp"

namespace opconform::lowering::checks {
namespace {

/// Window may read the call once this has passed.
void window_attributes(Call c, int64_t axes) {
  c.choice("auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID");
  c.list("kernel_shape", axes, 1);
  c.list("strides", axes, 1);
  c.list("dilations", axes, 1);
  c.list("pads", 2 * axes, 0);
  if (c.has("pads") && c.has("auto_pad") && c.text("auto_pad") != "NOTSET")
    c.require(c.integers("pads") == Dims(2 * axes), "pads and auto_pad are both set");
}

Dims window_positions(Call c, const Dims& kernel, const Dims& image) {
  Dims positions = Window::sliding(c, kernel, image).each(&WindowAxis::output);
  if (c.has("auto_pad") && c.text("auto_pad").starts_with("SAME")) return positions;
  for (const int64_t count : positions) c.require(count > 0, "the kernel does not fit the input");
  return positions;
}

/// Returns the kernel's shape.
Dims filters(Call c, size_t w) {
  c.rank_in(0, 3, 5);
  c.rank_is(w, c.rank(0));
  c.integer_in("group", 1);
  c.require(c.dim(w, 0) % c.integer("group") == 0, "group does not divide axis 0 of the filters");
  Dims kernel = tail(c.shape(w), 2);
  window_attributes(c, std::ssize(kernel));
  c.require(!contains(kernel, 0), "the kernel is empty");
  c.require(!c.has("kernel_shape") || c.integers("kernel_shape") == kernel,
            "kernel_shape is not that of the filters");
  return kernel;
}

void conv(Call c) {
  convolution(c, 1);
  c.shape_is(2, {c.dim(1, 0)});
}

void transposed_size(Call c, const Dims& kernel) {
  for (const WindowAxis& axis : Window::transposed(c, kernel).axes) {
    c.require(axis.input >= 0, "pads removes more than the whole output");
  }
}

void conv_transpose(Call c) {
  const Dims kernel = filters(c, 1);
  c.require(c.dim(0, 1) == c.dim(1, 0), "the channels do not match the filters");
  c.list("output_padding", std::ssize(kernel), 0);
  c.list("output_shape", std::ssize(kernel), 0);
  if (c.has("output_padding")) {
    const Dims extra = c.integers("output_padding");
    const Window window = Window::transposed(c, kernel);
    for (size_t i = 0; i < extra.size(); ++i) {
      c.require(extra[i] < std::max(window.axes[i].stride, window.axes[i].dilation),
                "output_padding is below neither the stride nor the dilation");
    }
  }
  transposed_size(c, kernel);
  c.shape_is(2, {capped_product({c.dim(1, 1), c.integer("group")})});
}

void deform_conv(Call c) {
  const Dims positions = convolution(c, 1);
  c.require(!contains(tail(c.shape(0), 2), 0), "the image is empty");
  c.integer_in("offset_group", 1);
  const int64_t groups = c.integer("offset_group");
  c.require(c.dim(0, 1) % groups == 0, "offset_group does not divide the channels");
  const int64_t taps = capped_product(join({{groups}, tail(c.shape(1), 2)}));
  c.shape_is(2, join({{c.dim(0, 0), capped_product({taps, std::ssize(positions)})}, positions}));
  c.shape_is(3, {c.dim(1, 0)});
  c.shape_is(4, join({{c.dim(0, 0), taps}, positions}));
}

void global_pool(Call c) {
  c.rank_in(0, 3);
  c.integer_in("p", 1);
}

void pool(Call c) {
  global_pool(c);
  pool_window(c, tail(c.shape(0), 2));
}

void max_unpool(Call c) {
  c.rank_in(0, 3);
  window_attributes(c, c.rank(0) - 2);
  c.shape_is(1, c.shape(0));
  c.shape_is(2, {c.rank(0)});
  const Dims planes = part(c.shape(0), 0, 2);
  Dims shape = c.entries(2, 0);
  if (!c.given(2)) {
    const Dims kernel = c.integers("kernel_shape");
    transposed_size(c, kernel);
    shape = join({planes, Window::transposed(c, kernel).each(&WindowAxis::input)});
  }
  c.require(part(shape, 0, 2) == planes, "output_shape has another batch or other channels");
  c.known_entries_in(1, 0, capped_product(shape) - 1);
}

void col2im(Call c) {
  c.rank_is(0, 3);
  c.rank_is(1, 1);
  c.shape_is(2, c.shape(1));
  const Dims image = c.entries(1, 1);
  const Dims block = c.entries(2, 1);
  window_attributes(c, std::ssize(image));
  c.require(c.dim(0, 1) % capped_product(block) == 0, "axis 1 is no multiple of the block's size");
  c.shape_is(0, {any_length, any_length, capped_product(window_positions(c, block, image))});
}

void causal_conv(Call c) {
  c.rank_is(0, 3);
  c.choice("activation", "none silu swish");
  c.integer_in("dilation", 1);
  const int64_t channels = c.dim(0, 1);
  c.shape_is(1, {channels, 1, any_length});
  c.require(c.dim(1, 2) > 0, "the kernel is empty");
  c.shape_is(2, {channels});
  c.shape_is(3, {c.dim(0, 0), channels, capped_product({c.dim(1, 2) - 1, c.integer("dilation")})});
}

constexpr Rule window_table[] = {
    {"Conv", "float 0 0?", conv},
    {"ConvTranspose", "float 0 0?", conv_transpose},
    {"DeformConv", "float 0 0 0? 0?", deform_conv},
    {"MaxPool", "float|byte", pool},
    {"AveragePool LpPool", "float", pool},
    {"GlobalAveragePool GlobalMaxPool GlobalLpPool", "float", global_pool},
    {"MaxUnpool", "float i64 i64?", max_unpool},
    {"Col2Im", "plain i64 i64", col2im},
    {"CausalConvWithState", "float 0 0? 0?", causal_conv},
};

}  // namespace

Dims convolution(Call c, size_t w) {
  const Dims kernel = filters(c, w);
  c.require(c.dim(0, 1) == capped_product({c.dim(w, 1), c.integer("group")}),
            "the channels do not match the filters");
  return window_positions(c, kernel, tail(c.shape(0), 2));
}

void pool_window(Call c, const Dims& image) {
  window_attributes(c, std::ssize(image));
  c.flags("ceil_mode storage_order count_include_pad");
  const Dims kernel = c.integers("kernel_shape");
  c.require(capped_product(kernel) < unbounded, "the kernel is too large");
  window_positions(c, kernel, image);
}

Rules window_rules() { return window_table; }

}  // namespace opconform::lowering::checks
