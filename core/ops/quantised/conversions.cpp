// Conversions between real numbers and their quantised form.
#include <algorithm>

#include "core/ops/common/small_floats.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/quantised/scales.hpp"

namespace opconform::quantised {
namespace {

constexpr TypeSet quantised_or_16_bits = eight_bit_types | TypeSet{DType::int16, DType::uint16};
constexpr TypeSet quantised_types =
    quantised_or_16_bits | types::small_integer | types::small_float;
// Those of the MX formats and of NVFP4. ONNX lists only the first.
constexpr TypeSet small_scales{DType::float8_e8m0fnu, DType::float8_e4m3fn};

enum QuantisingInput : size_t { scale_input = 1, zero_point_input };

// ---- Granularity

bool is_per_tensor(const Call& call) { return call.input(scale_input).size() == 1; }

Shape blocked_shape(Shape shape, int64_t axis, int64_t block) {
  shape[axis] = (shape[axis] + block - 1) / block;
  return shape;
}

Violation check_scale_axis(const Call& call) {
  return is_per_tensor(call) ? std::nullopt : axis_in_range().check(call);
}

Violation check_scale_shape(const Call& call) {
  if (is_per_tensor(call)) return std::nullopt;
  const Shape& shape = call.input(0).shape();
  const int64_t block = call.integer("block_size");
  const Shape wanted =
      block == 0 ? Shape{shape[call.axis()]} : blocked_shape(shape, call.axis(), block);
  const Shape& given = call.input(scale_input).shape();
  return unless(given == wanted, "it is {}, not {}", to_string(given), to_string(wanted));
}

std::vector<Constraint> granularity_constraints(const std::string& prefix) {
  const std::string scale = prefix + "_scale";
  return {
      at_least("block_size", 0),
      {"axis", "axis is in [-rank, rank), unless " + scale + " has one element", check_scale_axis},
      {scale, scale + " has one element, or one for each position or block along axis",
       check_scale_shape},
      zero_point_fits_scale(zero_point_input, prefix + "_zero_point", scale_input, scale)};
}

// Calls visit(element of x, its scale, its zero point).
void for_each_element(const Call& call, const std::function<void(int64_t, double, double)>& visit) {
  const Tensor& x = call.input(0);
  const AxisSplit along =
      is_per_tensor(call) ? AxisSplit({x.size()}, 0) : AxisSplit(x.shape(), call.axis());
  const int64_t block = call.integer("block_size");
  const int64_t blocks = block == 0 ? 0 : (along.length + block - 1) / block;
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t before = i / along.inner / along.length;
    const int64_t position = i / along.inner % along.length;
    const int64_t entry =
        block == 0 ? position
                   : (before * blocks + position / block) * along.inner + i % along.inner;
    visit(i, scale_at(call, scale_input, entry),
          call.has_input(zero_point_input) ? scale_at(call, zero_point_input, entry) : 0);
  }
}

// Draws axis and block_size, and returns the shape of the scale.
Shape draw_granularity(Draw& draw, const Shape& shape) {
  if (shape.empty() || draw.chance(0.35)) return draw.chance(0.8) ? Shape{} : Shape{1};
  const int64_t axis = draw.integer(0, std::ssize(shape) - 1);
  draw.attribute("axis", draw.either_sign(axis, std::ssize(shape)));
  if (draw.chance(0.55)) return {shape[axis]};
  const int64_t block = draw.chance(0.85) ? draw.integer(1, 5) : 16;
  Shape blocks = blocked_shape(shape, axis, block);
  if (element_count(blocks) == 1) return {};
  draw.attribute("block_size", block);
  return blocks;
}

Constraint dtype_attribute_in(const std::string& name, TypeSet allowed) {
  return {name, fmt::format("{} is {}", name, to_string(allowed)),
          [=](const Call& call) -> Violation {
            if (!call.has(name)) return std::nullopt;
            return unless(allowed.has(call.dtype(name)), "it is {}", name_of(call.dtype(name)));
          }};
}

// The attribute if it is given, or else the dtype of the scale.
DType dtype_or_scales(const Call& call, const char* attribute) {
  return call.has(attribute) ? call.dtype(attribute) : call.input(scale_input).dtype();
}

std::vector<TensorType> converted_to(const Call& call, DType dtype) {
  return {{dtype, call.input(0).shape(), call.input(0).lod()}};
}

// With room for `other`, the result that ONNX's choice of type for the operation leads to.
Bounded or_else(const Bounded& result, double other) {
  if (!std::isfinite(other)) return waive(result, Waiver::overflow);
  return widened(result, std::abs(other - result.value));
}

// ---- QuantizeLinear

DType quantised_dtype(const Call& call) {
  if (call.has("output_dtype")) return call.dtype("output_dtype");
  return call.has_input(zero_point_input) ? call.input(zero_point_input).dtype() : DType::uint8;
}

Violation check_zero_point_dtype(const Call& call) {
  if (!call.has_input(zero_point_input)) return std::nullopt;
  const DType dtype = call.input(zero_point_input).dtype();
  return unless(dtype == quantised_dtype(call), "they are {} and {}",
                name_of(quantised_dtype(call)), name_of(dtype));
}

bool has_integer_scale(const Call& call) { return !call.input(scale_input).is_floating(); }

// Accepts the two values that the error of `steps` can lead to, as set_quantised does.
void set_small_float(const Call& call, Expected& y, int64_t i, const Bounded& steps,
                     const FloatFormat& held_in) {
  const FloatFormat format = format_of(y.values().dtype());
  const auto in_range = [&](double x) { return within_range(format, x, call.flag("saturate")); };
  if (std::isnan(steps.value) && !format.has_nan()) return y.waive(i, Waiver::undefined);
  y.set_exact(i, in_range(steps.value));
  if (!std::isfinite(steps.value)) return;
  if (!std::isfinite(steps.error)) return y.waive(i, steps.waiver().value_or(Waiver::non_finite));
  for (const double end : {steps.value - steps.error, steps.value + steps.error}) {
    for (const double held : {end, held_in.round(end)}) {
      const double other = format.round(in_range(held));
      if (!is_same_value(other, format.round(y.values()[i]))) y.also_accept(i, other, other);
    }
  }
}

// ONNX divides in the type of the scale, and many backends in their compute type. Both pass. An
// integer scale still asks for the real quotient, since that is then rounded to nearest.
void quantize_forward(const Call& call, Expectation& y) {
  const DType dtype = dtype_or_scales(call, "precision");
  const FloatFormat division = is_wide_float(dtype) ? format_of(dtype) : fp64_format;
  for_each_element(call, [&](int64_t i, double scale, double zero_point) {
    const double x = call.input(0)[i];
    Bounded steps = divided_by_scale(call, x, scale);
    if (std::isfinite(steps.value))
      steps = or_else(steps, division.round(x) / division.round(scale));
    if (!y[0].values().is_floating())
      return set_quantised(y[0], i, steps, static_cast<int64_t>(zero_point), division);
    set_small_float(call, y[0], i, zero_point == 0 ? steps : steps + call.read(zero_point),
                    division);
  });
}

// The next input, within a factor of 4 of `typical`.
void draw_scale_of(Draw& draw, DType dtype, const Shape& shape, double typical) {
  Tensor scales({dtype, shape});
  for (int64_t i = 0; i < scales.size(); ++i) scales.set(i, draw.real(typical / 4, typical * 4));
  draw.input_tensor(share(rounded(std::move(scales))));
}

// A float has no use for a zero point, and ONNX's evaluator takes none but 0.
void draw_small_zero_point(Draw& draw, DType dtype, const Shape& shape) {
  if (is_floating(dtype)) return draw.input_tensor(share(Tensor({dtype, shape})));
  draw.input_codes(dtype, shape);
}

void draw_quantize_to_small(Draw& draw, const Shape& shape, const Shape& scale_shape) {
  const DType dtype = draw.dtype(types::small_float | types::small_integer);
  const double reach =
      is_floating(dtype) ? std::min(format_of(dtype).max(), 500.0) : 1 << bits_of(dtype);
  Tensor x({DType::float64, shape});
  for (int64_t i = 0; i < x.size(); ++i) x.set(i, draw.real(-reach / 4, reach / 4));
  draw.input_tensor(share(std::move(x)));
  draw_scale_of(draw, draw.chance(0.7) ? DType::float64 : draw.dtype(small_scales), scale_shape,
                0.25);
  if (draw.chance(0.4)) draw_small_zero_point(draw, dtype, scale_shape);
  draw.attribute("output_dtype", dtype);
  draw.flags_and_choices();
}

void draw_quantize(Draw& draw) {
  const Shape shape = draw.shape();
  const Shape scale_shape = draw_granularity(draw, shape);
  if (draw.chance(0.3)) return draw_quantize_to_small(draw, shape, scale_shape);
  // Whole numbers over a small power of two are often ties.
  const bool ties = draw.chance(0.3);
  const bool whole = ties || !is_floating(draw.next_dtype());
  if (whole) {
    draw.input_of(shape, draw.integers(element_count(shape), -250, 250));
  } else {
    draw.input(shape);
  }
  if (is_small(draw.next_dtype())) {
    draw_scale_of(draw, draw.next_dtype(), scale_shape, whole ? 4 : 0.025);
  } else if (is_floating(draw.next_dtype())) {
    draw_scale(draw, scale_shape, whole ? 4 : 0.025, ties);
  } else {
    draw.input(scale_shape, {1, whole ? 8.0 : 1.0});
  }
  const DType dtype = draw.next_dtype();
  const bool has_zero_point = draw.chance(0.75);
  if (has_zero_point && is_small(dtype)) draw_small_zero_point(draw, dtype, scale_shape);
  if (has_zero_point && !is_small(dtype)) draw_quantised(draw, scale_shape);
  if (draw.chance(has_zero_point ? 0.2 : 0.7)) draw.attribute("output_dtype", dtype);
  if (draw.chance(0.15)) draw.attribute("precision", draw.pick({DType::float32, DType::float16}));
  if (draw.chance(0.1)) draw.flags_and_choices();
}

Op quantize_linear() {
  Op op{
      .name = "QuantizeLinear",
      .family = "Quantised",
      .summary =
          "saturate(round(x / y_scale) + y_zero_point), with one scale for the tensor, for each "
          "position on axis, or for each block of block_size along it. The output has "
          "output_dtype, or the zero point's dtype, or else uint8.",
      .conventions =
          "Ties go to the even integer, before the zero point is added. Infinities saturate, and "
          "NaN is not judged. The quotient is real under an int32 scale too. To a small float, "
          "x / y_scale + y_zero_point is converted as by Cast, and only there does saturate "
          "matter.",
      .allowance =
          "Each value that the quotient's error can lead to is accepted, whether the division is "
          "done in the compute type or in precision (default: the scale's type). A scale that is a "
          "power of two adds no error, so ties then bind.",
      .inputs = {input("x", types::floating | TypeSet{DType::int32}),
                 input("y_scale", types::floating | TypeSet{DType::int32} | small_scales),
                 input("y_zero_point", quantised_types).optional()},
      .outputs = {{"y"}},
      .attributes = {attribute("axis", 1), attribute("block_size", 0),
                     with_small_types(optional_attribute("output_dtype", AttributeKind::dtype)),
                     optional_attribute("precision", AttributeKind::dtype),
                     flag_attribute("saturate", true)},
      .constraints = granularity_constraints("y"),
      .infer = [](const Call& call) { return converted_to(call, quantised_dtype(call)); },
      .forward = quantize_forward,
      .draw = draw_quantize,
      .revisions = {{.calls = "y_scale is int32", .applies = has_integer_scale}},
  };
  op.constraints.insert(
      op.constraints.end(),
      {usable_scale(scale_input, "y_scale"),
       dtype_attribute_in("output_dtype", quantised_types),
       {"output_dtype", "output_dtype is the dtype of y_zero_point", check_zero_point_dtype},
       dtype_attribute_in("precision", types::floating)});
  return op;
}

// ---- DequantizeLinear

// ONNX multiplies in the type of the output, and many backends in their compute type. Both pass.
void dequantize_forward(const Call& call, Expectation& y) {
  const FloatFormat output = format_of(y[0].values().dtype());
  const auto conversion_error = [&](double v) {
    return std::isfinite(v) ? std::abs(call.arithmetic.compute.round(v) - v) : 0;
  };
  for_each_element(call, [&](int64_t i, double scale, double zero) {
    const double x = call.input(0)[i];
    const double error = conversion_error(x) + conversion_error(zero) + conversion_error(x - zero);
    const Bounded value = Bounded{x - zero, error, &call.arithmetic} * call.read(scale);
    y[0].set(i, std::isfinite(value.value)
                    ? or_else(value, output.round(x - zero) * output.round(scale))
                    : value);
  });
}

void draw_dequantize(Draw& draw) {
  const Shape shape = draw.shape();
  const Shape scale_shape = draw_granularity(draw, shape);
  const DType dtype = draw.next_dtype();
  draw.input(shape, eight_bit_types.has(dtype) ? Range{-128, 255} : Range{-30000, 60000});
  const bool has_small_scale = is_small(draw.next_dtype());
  if (has_small_scale) {
    draw_scale_of(draw, draw.next_dtype(), scale_shape, 0.1);
  } else {
    draw_scale(draw, scale_shape, 0.025, draw.chance(0.1));
  }
  if (is_small_float(dtype)) {
    if (draw.chance(0.3)) draw_small_zero_point(draw, dtype, scale_shape);
  } else if (dtype != DType::int32 && draw.chance(0.75)) {
    draw_quantised(draw, scale_shape);
  }
  if (has_small_scale || draw.chance(0.15)) {
    draw.attribute("output_dtype", draw.pick({DType::float32, DType::float16, DType::bfloat16}));
  }
}

Op dequantize_linear() {
  Op op{
      .name = "DequantizeLinear",
      .family = "Quantised",
      .summary =
          "(x - x_zero_point) * x_scale, with one scale for the tensor, for each position on axis, "
          "or for each block of block_size along it. The output has output_dtype, or else the "
          "scale's dtype.",
      .conventions = "An element that equals its zero point gives exactly zero.",
      .allowance =
          "One product. Its factors may first be rounded to the compute type or to the output's.",
      .inputs = {input("x", quantised_types | TypeSet{DType::int32}),
                 input("x_scale", types::floating | small_scales),
                 input("x_zero_point", quantised_types | TypeSet{DType::int32}).like(0).optional()},
      .outputs = {{"y"}},
      .attributes = {attribute("axis", 1), attribute("block_size", 0),
                     optional_attribute("output_dtype", AttributeKind::dtype)},
      .constraints = granularity_constraints("x"),
      .infer =
          [](const Call& call) {
            return converted_to(call, dtype_or_scales(call, "output_dtype"));
          },
      .forward = dequantize_forward,
      .draw = draw_dequantize,
  };
  op.constraints.push_back(dtype_attribute_in("output_dtype", types::floating));
  op.constraints.push_back(
      {"x_scale", "output_dtype is given if x_scale has a small type", [](const Call& call) {
         const DType dtype = dtype_or_scales(call, "output_dtype");
         return unless(!is_small(dtype), "it has {}", name_of(dtype));
       }});
  return op;
}

// ---- DynamicQuantizeLinear

constexpr double highest_level = 255;

// The smallest and the largest of x and 0. NaN is passed on.
std::pair<Bounded, Bounded> range_with_zero(const Call& call) {
  const std::vector<double>& x = call.input(0).reals();
  double low = 0;
  double high = 0;
  for (const double value : x) {
    if (std::isnan(value)) return {call.read(value), call.read(value)};
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return {call.read(low), call.read(high)};
}

// x / scale, with the value that ONNX's float32 steps give. The error covers the real one too.
Bounded steps_of_dynamic_scale(const Bounded& x, const Bounded& scale) {
  Bounded steps = x / scale;
  if (!std::isfinite(steps.value)) return steps;
  const double rounded = fp32_format.round(x.value / fp32_format.round(scale.value));
  steps = widened(steps, std::abs(rounded - steps.value));
  steps.value = rounded;
  return steps;
}

// Why nothing can be said of what is divided by this scale.
std::optional<Waiver> waiver_of_scale(const Bounded& scale, const Bounded& low) {
  if (std::isnan(low.value / scale.value)) return Waiver::undefined;
  if (scale.is_waived()) return scale.reason;
  // Its reciprocal may overflow.
  if (scale.value < scale.arithmetic->compute.min_normal()) return Waiver::overflow;
  return std::nullopt;
}

void dynamic_quantize_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const auto [low, high] = range_with_zero(call);
  const Bounded scale =
      low.value == high.value ? Bounded(1, 0, &call.arithmetic) : (high - low) / highest_level;
  y[1].set(0, waive_if(std::isnan(scale.value), scale, Waiver::undefined));
  if (const std::optional<Waiver> reason = waiver_of_scale(scale, low)) {
    for (int64_t i = 0; i < x.size(); ++i) y[0].waive(i, *reason);
    return y[2].waive(0, *reason);
  }
  const Bounded zero = steps_of_dynamic_scale(-low, scale);
  set_quantised(y[2], 0, zero, 0);
  const auto level = [&](const Bounded& steps, double side) {
    const double sum = std::nearbyint(steps.value + side * steps.error) +
                       std::nearbyint(zero.value + side * zero.error);
    return std::clamp(sum, 0.0, highest_level);
  };
  const bool is_zero_in_doubt = !y[2].leeway().empty();
  for (int64_t i = 0; i < x.size(); ++i) {
    const Bounded steps = steps_of_dynamic_scale(call.read(x[i]), scale);
    set_quantised(y[0], i, steps, y[2].values().integer(0));
    if (is_zero_in_doubt) y[0].also_accept(i, level(steps, -1), level(steps, 1));
  }
}

Op dynamic_quantize_linear() {
  return {
      .name = "DynamicQuantizeLinear",
      .family = "Quantised",
      .summary =
          "QuantizeLinear to uint8, with the scale and the zero point that spread the range of x "
          "and 0 over 0 to 255: y_scale = (high - low) / 255 and y_zero_point = "
          "round(-low / y_scale).",
      .conventions =
          "If x is empty or all zeros, y_scale is 1. Ties go to the even integer. With a NaN in x "
          "nothing is judged, and with -∞ or a subnormal scale only y_scale is.",
      .allowance =
          "A difference and a quotient for y_scale. Each integer that its error and that of the "
          "next quotient can lead to is accepted. Where two zero points are, y may follow either.",
      .inputs = {input("x", TypeSet{DType::float32})},
      .outputs = {{"y"}, {"y_scale"}, {"y_zero_point"}},
      .infer =
          [](const Call& call) {
            return std::vector<TensorType>{
                converted_to(call, DType::uint8)[0], {DType::float32, {}}, {DType::uint8, {}}};
          },
      .forward = dynamic_quantize_forward,
      .draw =
          [](Draw& draw) {
            draw.input(draw.shape(), draw.pick<Range>({{-2, 3}, {-90, 7}, {0.5, 6}, {-3, -1}}));
          },
  };
}

}  // namespace

void add_conversion_ops(std::vector<Op>& ops) {
  ops.insert(ops.end(), {quantize_linear(), dequantize_linear(), dynamic_quantize_linear()});
}

}  // namespace opconform::quantised
