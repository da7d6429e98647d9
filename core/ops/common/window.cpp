#include "core/ops/common/window.hpp"

#include <algorithm>

#include "core/numerics/work_meter.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"

namespace opconform {
namespace {

// For a positive divisor.
int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
int64_t ceil_divide(int64_t a, int64_t b) { return -floor_divide(-a, b); }

// The taps of all axes together. along(axis, coordinate) gives those of one.
template <typename Along>
std::vector<Tap> combine_axes(const Window& window, int64_t WindowAxis::*side, int64_t flat,
                              const Along& along) {
  const Index at = coordinates(window.extents(side), flat);
  std::vector<Tap> taps{Tap{}};
  for (size_t i = 0; i < window.axes.size(); ++i) {
    const WindowAxis& axis = window.axes[i];
    const std::vector<Tap> own = along(axis, at[i]);
    std::vector<Tap> longer;
    longer.reserve(taps.size() * own.size());
    for (const Tap& front : taps) {
      for (const Tap& tap : own) {
        longer.push_back({front.input * axis.input + tap.input,
                          front.output * axis.output + tap.output,
                          front.kernel * axis.kernel + tap.kernel});
      }
    }
    taps = std::move(longer);
    note_work(axis.kernel + std::ssize(taps));
  }
  return taps;
}

// The j in [0, count) for which first + j · step is in [0, limit).
struct Steps {
  Steps(int64_t first, int64_t step, int64_t count, int64_t limit)
      : begin(std::max<int64_t>(ceil_divide(-first, step), 0)),
        end(std::min(ceil_divide(limit - first, step), count)) {}

  int64_t begin;
  int64_t end;
};

// The axes as the attributes give them, before auto_pad, and without their two lengths.
Window attribute_window(const Call& call) {
  const Shape& kernel = call.integers("kernel_shape");
  const Shape& pads = call.integers("pads");
  Window window;
  for (size_t i = 0; i < kernel.size(); ++i) {
    window.axes.push_back({.kernel = kernel[i],
                           .stride = call.integers("strides")[i],
                           .dilation = call.integers("dilations")[i],
                           .pad_before = pads[i],
                           .pad_after = pads[i + kernel.size()]});
  }
  return window;
}

bool pads_to_same(const Call& call) {
  return call.has("auto_pad") && call.text("auto_pad").starts_with("SAME");
}

void split_padding(const Call& call, int64_t total, WindowAxis& axis) {
  total = std::max<int64_t>(total, 0);
  axis.pad_before = call.text("auto_pad") == "SAME_UPPER" ? total / 2 : total - total / 2;
  axis.pad_after = total - axis.pad_before;
}

int64_t position_count(const WindowAxis& axis, bool ceil_mode) {
  const int64_t room = axis.pad_before + axis.input + axis.pad_after - axis.span();
  if (!ceil_mode) return floor_divide(room, axis.stride) + 1;
  const int64_t last = ceil_divide(room, axis.stride);
  return axis.start(last) < axis.input ? last + 1 : last;
}

Violation check_pads_with_auto_pad(const Call& call) {
  const Shape& pads = call.integers("pads");
  return unless(call.text("auto_pad") == "NOTSET" || pads == Shape(pads.size(), 0),
                "auto_pad is {}, and pads is {}", call.text("auto_pad"), to_string(pads));
}

Violation check_window_fits(const Call& call) {
  if (pads_to_same(call)) return std::nullopt;
  int position = 2;
  for (const WindowAxis& axis : sliding_window(call).axes) {
    if (axis.output < 1) {
      return fmt::format("on axis {} it spans {}, and the padded input {}", position, axis.span(),
                         axis.pad_before + axis.input + axis.pad_after);
    }
    ++position;
  }
  return std::nullopt;
}

WindowAxis draw_axis(Draw& draw, int64_t rank) {
  WindowAxis axis{.kernel = draw.integer(1, 6 - rank)};
  if (draw.chance(0.5)) axis.stride = draw.integer(2, 3);
  if (draw.chance(0.3)) axis.dilation = draw.integer(2, rank == 3 ? 2 : 3);
  if (draw.chance(0.6)) {
    axis.pad_before = draw.integer(0, 2);
    axis.pad_after = draw.chance(0.5) ? axis.pad_before : draw.integer(0, 2);
  }
  return axis;
}

}  // namespace

Shape Window::extents(int64_t WindowAxis::*side) const {
  Shape shape;
  shape.reserve(axes.size());
  for (const WindowAxis& axis : axes) shape.push_back(axis.*side);
  return shape;
}

std::vector<Tap> Window::taps_of_output(int64_t output) const {
  return combine_axes(*this, &WindowAxis::output, output, [](const WindowAxis& axis, int64_t o) {
    std::vector<Tap> taps;
    const Steps inside(axis.start(o), axis.dilation, axis.kernel, axis.input);
    for (int64_t k = inside.begin; k < inside.end; ++k) {
      taps.push_back({axis.start(o) + k * axis.dilation, o, k});
    }
    return taps;
  });
}

std::vector<Tap> Window::taps_of_input(int64_t input) const {
  return combine_axes(*this, &WindowAxis::input, input, [](const WindowAxis& axis, int64_t i) {
    std::vector<Tap> taps;
    for (int64_t k = 0; k < axis.kernel; ++k) {
      const int64_t travel = i + axis.pad_before - k * axis.dilation;
      if (travel >= 0 && travel % axis.stride == 0 && travel / axis.stride < axis.output) {
        taps.push_back({i, travel / axis.stride, k});
      }
    }
    return taps;
  });
}

std::vector<Tap> Window::taps_of_kernel(int64_t kernel) const {
  return combine_axes(*this, &WindowAxis::kernel, kernel, [](const WindowAxis& axis, int64_t k) {
    std::vector<Tap> taps;
    const Steps inside(axis.start(0) + k * axis.dilation, axis.stride, axis.output, axis.input);
    for (int64_t o = inside.begin; o < inside.end; ++o) {
      taps.push_back({axis.start(o) + k * axis.dilation, o, k});
    }
    return taps;
  });
}

Shape spatial_shape(const Tensor& tensor) {
  return slice(tensor.shape(), std::min<int64_t>(2, tensor.rank()), tensor.rank());
}

std::vector<AttributeSpec> window_attributes() {
  const auto no_pads = [](const Call& call) -> AttributeValue {
    return Shape(2 * spatial_shape(call.input(0)).size(), 0);
  };
  constexpr AttributeKind list = AttributeKind::integers;
  return {choice_attribute("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}),
          derived_attribute("dilations", list, "all 1", for_each_spatial_axis<1>),
          derived_attribute("pads", list, "all 0", no_pads),
          derived_attribute("strides", list, "all 1", for_each_spatial_axis<1>)};
}

Constraint covers_spatial_axes(const std::string& attribute, int64_t per_axis) {
  const auto check = [=](const Call& call) -> Violation {
    if (!call.has(attribute)) return std::nullopt;
    const int64_t entries = std::ssize(call.integers(attribute));
    const int64_t axes = call.input(0).rank() - 2;
    return unless(entries == per_axis * axes, "it has {}, for {} spatial axes", entries, axes);
  };
  const char* entries = per_axis == 1 ? "one entry" : "two entries";
  return {attribute, fmt::format("{} has {} for each spatial axis", attribute, entries), check};
}

std::vector<Constraint> window_constraints() {
  return {covers_spatial_axes("kernel_shape"),
          at_least("kernel_shape", 1),
          covers_spatial_axes("strides"),
          at_least("strides", 1),
          covers_spatial_axes("dilations"),
          at_least("dilations", 1),
          covers_spatial_axes("pads", 2),
          at_least("pads", 0),
          {"pads", "pads is all 0 unless auto_pad is NOTSET", check_pads_with_auto_pad}};
}

Constraint window_fits() {
  return {"kernel_shape", "the dilated kernel fits in the padded input", check_window_fits};
}

Window sliding_window(const Call& call) {
  const bool ceil_mode =
      call.has("ceil_mode") && call.flag("ceil_mode") && call.text("auto_pad") == "NOTSET";
  Window window = attribute_window(call);
  int64_t position = 2;
  for (WindowAxis& axis : window.axes) {
    axis.input = call.input(0).dim(position++);
    if (pads_to_same(call)) {
      axis.output = ceil_divide(axis.input, axis.stride);
      split_padding(call, (axis.output - 1) * axis.stride + axis.span() - axis.input, axis);
    } else {
      axis.output = position_count(axis, ceil_mode);
    }
  }
  return window;
}

Window transposed_window(const Call& call) {
  Window window = attribute_window(call);
  for (size_t i = 0; i < window.axes.size(); ++i) {
    WindowAxis& axis = window.axes[i];
    axis.output = call.input(0).shape()[i + 2];
    const int64_t full =
        (axis.output - 1) * axis.stride + axis.span() + call.integers("output_padding")[i];
    if (call.has("output_shape") || pads_to_same(call)) {
      axis.input =
          call.has("output_shape") ? call.integers("output_shape")[i] : axis.output * axis.stride;
      split_padding(call, full - axis.input, axis);
    } else {
      axis.input = full - axis.pad_before - axis.pad_after;
    }
  }
  return window;
}

Window draw_window(Draw& draw) {
  const int64_t rank = draw.pick({1, 2, 2, 2, 3});
  // Backends have kernels of their own for square 1 × 1 and 3 × 3 windows.
  const bool common = draw.chance(0.3);
  const int64_t side = draw.pick({1, 3, 3});
  const WindowAxis square{.kernel = side,
                          .stride = draw.pick({1, 1, 2}),
                          .pad_before = side / 2,
                          .pad_after = side / 2};
  Window window;
  for (int64_t i = 0; i < rank; ++i) {
    WindowAxis axis = common ? square : draw_axis(draw, rank);
    const bool long_row = i == rank - 1 && rank < 3 && draw.chance(0.25);
    axis.input = axis.span() + (long_row ? draw.integer(6, 18) : draw.integer(0, 8 - 2 * rank));
    window.axes.push_back(axis);
  }
  return window;
}

void draw_window_attributes(Draw& draw, const Window& window, const std::string& auto_pad) {
  const auto set = [&](const std::string& name, const Shape& values, int64_t usual) {
    if (values != Shape(values.size(), usual) || draw.chance(0.5)) draw.attribute(name, values);
  };
  set("strides", window.extents(&WindowAxis::stride), 1);
  set("dilations", window.extents(&WindowAxis::dilation), 1);
  if (auto_pad == "NOTSET") {
    const Shape before = window.extents(&WindowAxis::pad_before);
    set("pads", concatenate(before, window.extents(&WindowAxis::pad_after)), 0);
  }
  draw.attribute("auto_pad", auto_pad);
}

Window draw_explicit_window(Draw& draw, int64_t most_taps) {
  Window window;
  do {
    window = draw_window(draw);
    for (WindowAxis& axis : window.axes) axis.output = position_count(axis, false);
  } while (window.count(&WindowAxis::kernel) * window.count(&WindowAxis::output) > most_taps);
  draw.attribute("strides", window.extents(&WindowAxis::stride));
  draw.attribute("dilations", window.extents(&WindowAxis::dilation));
  draw.attribute("pads", concatenate(window.extents(&WindowAxis::pad_before),
                                     window.extents(&WindowAxis::pad_after)));
  return window;
}

std::string draw_auto_pad(Draw& draw) {
  return draw.chance(0.75) ? "NOTSET" : draw.pick({"SAME_UPPER", "SAME_LOWER", "VALID"});
}

}  // namespace opconform
