// Conv and ConvTranspose.
#include "core/ops/linear/convolution.hpp"

#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::linear {
namespace {

constexpr const char* convolution_allowance =
    "A sum of products, with the bias as one more term, for the output and each gradient. A "
    "profile with Winograd or an FFT adds a term that follows the largest values in the tile. One "
    "that stores the product before the bias adds half an ulp of it.";

// Those that hold for Conv and ConvTranspose alike. Both split axis 0 of W into groups.
std::vector<Constraint> filter_constraints(const std::string& x_name, size_t w,
                                           const std::string& w_name) {
  const auto ranks = [=](const Call& call) {
    return unless(call.input(w).rank() == call.input(0).rank(), "their shapes are {} and {}",
                  to_string(call.input(0).shape()), to_string(call.input(w).shape()));
  };
  const auto groups = [=](const Call& call) {
    return unless(call.input(w).dim(0) % call.integer("group") == 0, "they are {} and {}",
                  call.integer("group"), call.input(w).dim(0));
  };
  const auto kernel = [=](const Call& call) {
    const Shape& given = call.integers("kernel_shape");
    return unless(given == spatial_shape(call.input(w)), "it is {}, and {} is {}", to_string(given),
                  w_name, to_string(call.input(w).shape()));
  };
  std::vector<Constraint> constraints{
      rank_between(0, x_name, 3, 5),
      {w_name, fmt::format("{} and {} have one rank", x_name, w_name), ranks},
      at_least("group", 1),
      {"group", fmt::format("group divides the first dimension of {}", w_name), groups}};
  for (Constraint& constraint : window_constraints()) constraints.push_back(std::move(constraint));
  constraints.push_back({"kernel_shape", "kernel_shape is the spatial shape of " + w_name, kernel});
  return constraints;
}

Violation check_bias(const Call& call, size_t bias, int64_t channels) {
  if (!call.has_input(bias)) return std::nullopt;
  const Shape& shape = call.input(bias).shape();
  return unless(shape == Shape{channels}, "its shape is {}, for {} channels", to_string(shape),
                channels);
}

constexpr const char* bias_rule = "B has one element for each output channel";

std::vector<Input> convolution_inputs() {
  return {input("X", types::floating).differentiable().factor(),
          input("W", types::floating).like(0).differentiable().factor(),
          input("B", types::floating).like(0).optional().differentiable()};
}

struct DrawnChannels {
  int64_t batch;
  int64_t groups;
  int64_t inputs;   ///< In each group.
  int64_t outputs;  ///< In each group.
};

// Also sets the attributes that are not the window's own.
DrawnChannels draw_channels(Draw& draw, const Window& window) {
  if (draw.chance(0.4)) draw.attribute("kernel_shape", window.extents(&WindowAxis::kernel));
  const int64_t batch = draw.chance(0.03) ? 0 : draw.pick({1, 1, 2, 3});
  // Many channels go with a small window, so that drawn calls stay cheap.
  const bool light = window.count(&WindowAxis::input) * window.count(&WindowAxis::kernel) <= 400;
  const auto width = [&] { return light ? draw.extent() : draw.integer(1, 3); };
  if (draw.chance(0.55)) return {batch, 1, width(), width()};
  const bool depthwise = draw.chance(0.5);
  const int64_t groups = depthwise ? std::max<int64_t>(width(), 2) : draw.integer(2, 3);
  draw.attribute("group", groups);
  if (depthwise) return {batch, groups, 1, draw.pick({1, 1, 2})};
  return {batch, groups, draw.integer(1, light ? 5 : 2), draw.integer(1, light ? 5 : 2)};
}

// ---- Conv

void conv_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const Correlation convolution = convolution_of(call);
  dx[0].set_all(convolution.input(*dy[0], call.input(1), nullptr));
  dx[1].set_all(convolution.filters(call.input(0), *dy[0]));
  if (dx.has(2)) set_bias_gradient(call, *dy[0], dx[2]);
}

Op conv() {
  std::vector<Constraint> constraints = convolution_constraints("X", 1, "W");
  constraints.push_back(bias_per_filter(2, 1));
  return {
      .name = "Conv",
      .family = "Linear",
      .summary =
          "Slides the filters W [M, C / group, ...] over X [N, C, ...], padded with zeros, on 1 to "
          "3 spatial axes, and adds B [M]. The filters are not flipped.",
      .conventions =
          "With no input channels the result is the bias. Where padding meets a factor that is not "
          "finite, the element is not judged: some backends multiply the two and some skip them.",
      .allowance = convolution_allowance,
      .inputs = convolution_inputs(),
      .outputs = {{"Y"}},
      .attributes = convolution_attributes(kernel_shape_of<1>),
      .constraints = std::move(constraints),
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.input(0).dtype(), convolution_shape(call, 1)}};
          },
      .forward =
          [](const Call& call, Expectation& y) {
            y[0].set_all(
                convolution_of(call).output(call.input(0), call.input(1), call.inputs[2].get()));
          },
      .backward = conv_backward,
      .draw =
          [](Draw& draw) {
            const ConvolutionShapes shapes = draw_convolution(draw);
            draw.input(shapes.x);
            draw.input(shapes.w);
            if (draw.chance(0.6)) draw.input({shapes.w[0]});
          },
  };
}

// ---- ConvTranspose

Correlation transposed_of(const Call& call) {
  return {call.arithmetic, transposed_window(call), call.integer("group")};
}

int64_t transposed_channels(const Call& call) {
  return call.input(1).dim(1) * call.integer("group");
}

Violation check_output_padding(const Call& call) {
  const Shape& extra = call.integers("output_padding");
  for (size_t i = 0; i < extra.size(); ++i) {
    const int64_t stride = call.integers("strides")[i];
    const int64_t dilation = call.integers("dilations")[i];
    if (extra[i] >= std::max(stride, dilation)) {
      return fmt::format("it has {}, with stride {} and dilation {}", extra[i], stride, dilation);
    }
  }
  return std::nullopt;
}

std::vector<Constraint> transposed_constraints() {
  const auto channels = [](const Call& call) {
    return unless(call.input(0).dim(1) == call.input(1).dim(0), "X has {}, and W has {}",
                  call.input(0).dim(1), call.input(1).dim(0));
  };
  const auto sizes = [](const Call& call) {
    const Shape shape = transposed_window(call).extents(&WindowAxis::input);
    return unless(*std::min_element(shape.begin(), shape.end()) >= 0,
                  "its spatial shape would be {}", to_string(shape));
  };
  const auto bias = [](const Call& call) { return check_bias(call, 2, transposed_channels(call)); };
  std::vector<Constraint> constraints = filter_constraints("X", 1, "W");
  constraints.insert(constraints.end(),
                     {{"W", "the channels of X are the first dimension of W", channels},
                      covers_spatial_axes("output_padding"),
                      at_least("output_padding", 0),
                      {"output_padding", "output_padding is below the stride or the dilation",
                       check_output_padding},
                      covers_spatial_axes("output_shape"),
                      at_least("output_shape", 0),
                      {"pads", "pads removes no more than the whole output", sizes},
                      {"B", bias_rule, bias}});
  return constraints;
}

std::vector<TensorType> infer_transposed(const Call& call) {
  return {
      {call.input(0).dtype(), concatenate({call.input(0).dim(0), transposed_channels(call)},
                                          transposed_window(call).extents(&WindowAxis::input))}};
}

void transposed_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const Correlation convolution = transposed_of(call);
  dx[0].set_all(convolution.output(*dy[0], call.input(1), nullptr));
  dx[1].set_all(convolution.filters(*dy[0], call.input(0)));
  if (dx.has(2)) set_bias_gradient(call, *dy[0], dx[2]);
}

void draw_transposed(Draw& draw) {
  Window window = draw_window(draw);
  const std::string auto_pad = draw_auto_pad(draw);
  Shape extra;
  Shape cropped;
  for (WindowAxis& axis : window.axes) {
    // Libraries disagree on the size that SAME gives where the kernel leaves gaps.
    if (auto_pad.starts_with("SAME")) axis.stride = std::min(axis.stride, axis.span());
    axis.output = (axis.input - axis.span()) / axis.stride + 1;
    extra.push_back(draw.chance(0.5) ? draw.integer(0, axis.stride - 1) : 0);
    const int64_t full = (axis.output - 1) * axis.stride + axis.span() + extra.back();
    axis.pad_before = std::min(axis.pad_before, (full - 1) / 2);
    axis.pad_after = std::min(axis.pad_after, (full - 1) / 2);
    cropped.push_back(full - axis.pad_before - axis.pad_after);
  }
  draw_window_attributes(draw, window, auto_pad);
  const bool needed = *std::max_element(extra.begin(), extra.end()) > 0;
  if (needed || draw.chance(0.3)) draw.attribute("output_padding", extra);
  if (draw.chance(0.2)) draw.attribute("output_shape", cropped);
  const auto [batch, groups, inputs, outputs] = draw_channels(draw, window);
  draw.input(concatenate({batch, groups * inputs}, window.extents(&WindowAxis::output)));
  draw.input(concatenate({groups * inputs, outputs}, window.extents(&WindowAxis::kernel)));
  if (draw.chance(0.6)) draw.input({groups * outputs});
}

Op conv_transpose() {
  std::vector<AttributeSpec> attributes = convolution_attributes(kernel_shape_of<1>);
  attributes.push_back(derived_attribute("output_padding", AttributeKind::integers, "all 0",
                                         for_each_spatial_axis<0>));
  attributes.push_back(optional_attribute("output_shape", AttributeKind::integers));
  return {
      .name = "ConvTranspose",
      .family = "Linear",
      .summary =
          "The transpose of Conv: each element of X [N, C, ...] adds its multiple of the filters W "
          "[C, M / group, ...] to the output, from which pads is cropped. B [M] is added.",
      .conventions =
          "output_shape overrides pads. If it, or SAME padding, asks for more than the filters "
          "reach, the surplus is at the end and holds the bias. An element is not judged if a "
          "factor that is not finite falls on padding or between two strides.",
      .allowance = convolution_allowance,
      .inputs = convolution_inputs(),
      .outputs = {{"Y"}},
      .attributes = std::move(attributes),
      .constraints = transposed_constraints(),
      .infer = infer_transposed,
      .forward =
          [](const Call& call, Expectation& y) {
            y[0].set_all(
                transposed_of(call).input(call.input(0), call.input(1), call.inputs[2].get()));
          },
      .backward = transposed_backward,
      .draw = draw_transposed,
  };
}

}  // namespace

std::vector<AttributeSpec> convolution_attributes(AttributeValue (*kernel_shape)(const Call&)) {
  std::vector<AttributeSpec> attributes = window_attributes();
  attributes.push_back(attribute("group", 1));
  attributes.push_back(
      derived_attribute("kernel_shape", AttributeKind::integers, "the filters'", kernel_shape));
  return attributes;
}

std::vector<Constraint> convolution_constraints(const std::string& x_name, size_t w,
                                                const std::string& w_name) {
  const auto channels = [=](const Call& call) {
    const int64_t given = call.input(0).dim(1);
    const int64_t depth = call.input(w).dim(1);
    const int64_t groups = call.integer("group");
    return unless(given == depth * groups, "{} has {} channels, {} takes {}, and group is {}",
                  x_name, given, w_name, depth, groups);
  };
  std::vector<Constraint> constraints = filter_constraints(x_name, w, w_name);
  constraints.push_back(
      {w_name, fmt::format("the channels of {} are group times those of {}", x_name, w_name),
       channels});
  constraints.push_back(window_fits());
  return constraints;
}

Constraint bias_per_filter(size_t bias, size_t w) {
  return {"B", bias_rule,
          [=](const Call& call) { return check_bias(call, bias, call.input(w).dim(0)); }};
}

void set_bias_gradient(const Call& call, const Tensor& dy, Expected& gradient) {
  const AxisSplit planes(dy.shape(), 1);
  for (int64_t c = 0; c < planes.length; ++c) {
    gradient.set(c, sum(call.arithmetic, planes.outer * planes.inner, [&](int64_t k) {
                   return dy[planes.flat(k / planes.inner, c, k % planes.inner)];
                 }));
  }
}

Correlation convolution_of(const Call& call) {
  return {call.arithmetic, sliding_window(call), call.integer("group")};
}

Shape convolution_shape(const Call& call, size_t w) {
  return concatenate({call.input(0).dim(0), call.input(w).dim(0)},
                     sliding_window(call).extents(&WindowAxis::output));
}

ConvolutionShapes draw_convolution(Draw& draw) {
  Window window = draw_window(draw);
  const std::string auto_pad = draw_auto_pad(draw);
  for (WindowAxis& axis : window.axes) {
    if (auto_pad == "VALID" || !draw.chance(0.2)) continue;
    // An input that the kernel fits only with its padding.
    axis.input = std::max<int64_t>(axis.span() - axis.pad_before - axis.pad_after, 1);
  }
  draw_window_attributes(draw, window, auto_pad);
  const auto [batch, groups, inputs, outputs] = draw_channels(draw, window);
  return {concatenate({batch, groups * inputs}, window.extents(&WindowAxis::input)),
          concatenate({groups * outputs, inputs}, window.extents(&WindowAxis::kernel))};
}

void add_convolution_ops(std::vector<Op>& ops) {
  ops.push_back(conv());
  ops.push_back(conv_transpose());
}

}  // namespace opconform::linear
