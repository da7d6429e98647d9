// Ops that make a tensor from a shape or a few numbers. None has a gradient.
#include <algorithm>

#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::movement {
namespace {

// ---- Shape

Shape selected_dims(const Call& call) {
  const Tensor& x = call.input(0);
  const auto bound = [&](const char* name) {
    return std::clamp<int64_t>(from_end(call.integer(name), x.rank()), 0, x.rank());
  };
  return slice(x.shape(), bound("start"), std::max(bound("start"), bound("end")));
}

Op shape() {
  return {
      .name = "Shape",
      .family = "Movement",
      .summary = "The dimensions of data from axis start up to axis end, as int64.",
      .conventions = "A negative start or end counts from the back, and both are then clamped.",
      .allowance = "None.",
      .inputs = {input("data", types::any_or_small)},
      .outputs = {{"shape"}},
      .attributes = {attribute("start", 0),
                     derived_attribute(
                         "end", AttributeKind::integer, "the rank",
                         [](const Call& call) -> AttributeValue { return call.input(0).rank(); })},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{DType::int64, {std::ssize(selected_dims(call))}}};
          },
      .forward =
          [](const Call& call, Expectation& y) {
            const Shape dims = selected_dims(call);
            for (int64_t i = 0; i < y[0].size(); ++i) y[0].set_integer(i, dims[i]);
          },
      .draw =
          [](Draw& draw) {
            draw.input(draw.shape());
            if (draw.chance(0.5)) draw.attribute("start", draw.integer(-5, 5));
            if (draw.chance(0.5)) draw.attribute("end", draw.integer(-5, 5));
          },
  };
}

// ---- Size

Op size() {
  return {
      .name = "Size",
      .family = "Movement",
      .summary = "The number of elements in data, as an int64 scalar.",
      .allowance = "None.",
      .inputs = {input("data", types::any_or_small)},
      .outputs = {{"size"}},
      .infer =
          [](const Call&) {
            return std::vector{TensorType{DType::int64, {}}};
          },
      .forward = [](const Call& call,
                    Expectation& y) { y[0].set_integer(0, call.input(0).size()); },
      .draw = [](Draw& draw) { draw.input(draw.shape()); },
  };
}

// ---- ConstantOfShape

Violation check_fill_value(const Call& call) {
  const Tensor& value = call.tensor("value");
  return unless(value.size() == 1, "its shape is {}", to_string(value.shape()));
}

void draw_constant_of_shape(Draw& draw) {
  draw.input_list(draw.shape());
  if (draw.chance(0.2)) return;
  Tensor value({draw.dtype(draw.chance(0.2) ? types::small : types::any), {1}});
  if (value.is_floating()) {
    value.set(0, format_of(value.dtype()).round(draw.real(-2, 2)));
  } else {
    value.set_integer(0, draw.integer(-(int64_t{1} << 60), int64_t{1} << 60));
  }
  draw.attribute("value", share(std::move(value)));
}

Op constant_of_shape() {
  return {
      .name = "ConstantOfShape",
      .family = "Movement",
      .summary = "A tensor of the given shape, with the dtype of value and filled with it.",
      .conventions = "An empty list of dimensions gives a scalar.",
      .allowance = "None: the value is copied.",
      .inputs = {input("input", types::sizes).geometry()},
      .outputs = {{"output"}},
      .attributes = {derived_attribute("value", AttributeKind::tensor, "a float32 zero",
                                       [](const Call&) -> AttributeValue {
                                         return share(Tensor({DType::float32, {1}}));
                                       })},
      .constraints = {rank_is(0, "input", 1),
                      entries_at_least(0, "input", 0),
                      {"value", "value has one element", check_fill_value}},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.tensor("value").dtype(), call.input(0).integers()}};
          },
      .forward =
          [](const Call& call, Expectation& y) {
            const Tensor& value = call.tensor("value");
            for (int64_t i = 0; i < y[0].size(); ++i) y[0].copy(i, value, 0);
          },
      .draw = draw_constant_of_shape,
  };
}

// ---- OneHot

// Indices and depth may have any numeric type. A double is exact for each value that names a class.
double whole_part(const Tensor& tensor, int64_t i) { return std::trunc(tensor[i]); }

int64_t class_axis(const Call& call) {
  return from_end(call.integer("axis"), call.input(0).rank() + 1);
}

Violation check_class_axis(const Call& call) {
  return check_axes({call.integer("axis")}, call.input(0).rank() + 1);
}

Violation check_depth(const Call& call) {
  const double depth = whole_part(call.input(1), 0);
  return unless(depth >= 1 && depth <= max_elements, "it is {}", call.input(1).element_text(0));
}

Violation check_value_pair(const Call& call) {
  const Shape& shape = call.input(2).shape();
  return unless(shape == Shape{2}, "its shape is {}", to_string(shape));
}

std::vector<TensorType> infer_one_hot(const Call& call) {
  Shape dims = call.input(0).shape();
  dims.insert(dims.begin() + class_axis(call), static_cast<int64_t>(whole_part(call.input(1), 0)));
  return {{call.input(2).dtype(), dims}};
}

void one_hot_forward(const Call& call, Expectation& y) {
  const Tensor& indices = call.input(0);
  const AxisSplit out(y[0].shape(), class_axis(call));
  const auto depth = static_cast<double>(out.length);
  for (int64_t i = 0; i < indices.size(); ++i) {
    const double index = whole_part(indices, i);
    const double hot = index < 0 ? index + depth : index;
    const bool castable = !indices.is_floating() || std::abs(index) < 0x1p63;
    for (int64_t c = 0; c < out.length; ++c) {
      const int64_t place = out.flat(i / out.inner, c, i % out.inner);
      y[0].copy(place, call.input(2), static_cast<double>(c) == hot ? 1 : 0);
      if (!castable) y[0].waive(place, Waiver::undefined);
    }
  }
}

void draw_one_hot(Draw& draw) {
  const Shape shape = draw.shape(1, 4);
  const int64_t depth = draw.extent(1);
  const auto reach = static_cast<double>(depth + 1);
  draw.attribute("axis", draw.axis(std::ssize(shape) + 1));
  if (draw.chance(0.2)) {
    Tensor indices({DType::float32, shape});
    for (int64_t i = 0; i < indices.size(); ++i) indices.set(i, draw.real(-reach, reach));
    draw.input_tensor(share(std::move(indices)));
  } else {
    draw.input(shape, {-reach, reach});
  }
  draw.input_of(draw.chance(0.5) ? Shape{} : Shape{1}, {depth});
  draw.input({2}, {-9, 9});
}

Op one_hot() {
  return {
      .name = "OneHot",
      .family = "Movement",
      .summary =
          "Inserts an axis of length depth, which holds values[1] at each index and values[0] "
          "elsewhere.",
      .conventions =
          "Floating indices and depth are truncated. A negative index counts from the end, and one "
          "outside [-depth, depth) marks nothing. A NaN index, or one past int64, is not judged.",
      .allowance = "None: values are copied.",
      .inputs = {input("indices", types::numeric).assume(DType::int64),
                 input("depth", types::numeric).assume(DType::int64).geometry(),
                 input("values", types::any)},
      .outputs = {{"output"}},
      .attributes = {attribute("axis", -1)},
      .constraints = {{"axis", "axis is an axis of the output", check_class_axis},
                      one_element(1, "depth"),
                      {"depth", fmt::format("depth is from 1 to {}", max_elements), check_depth},
                      {"values", "values is a pair", check_value_pair}},
      .infer = infer_one_hot,
      .forward = one_hot_forward,
      .draw = draw_one_hot,
  };
}

// ---- Range

// Unsigned arithmetic holds the distance between any two integers of one type.
uint64_t integer_steps(const Call& call) {
  const int64_t start = call.input(0).integer(0);
  const int64_t limit = call.input(1).integer(0);
  const auto first = static_cast<uint64_t>(start);
  const auto last = static_cast<uint64_t>(limit);
  const auto delta = static_cast<uint64_t>(call.input(2).integer(0));
  const bool ascends = call.input(2)[0] > 0;
  const bool limit_above = is_unsigned(call.input(0).dtype()) ? last > first : limit > start;
  if (start == limit || ascends != limit_above) return 0;
  return (ascends ? (last - first - 1) / delta : (first - last - 1) / (0 - delta)) + 1;
}

double range_length(const Call& call) {
  if (!call.input(0).is_floating()) return static_cast<double>(integer_steps(call));
  return std::max(std::ceil((call.input(1)[0] - call.input(0)[0]) / call.input(2)[0]), 0.0);
}

Violation check_range_operands(const Call& call) {
  const auto finite = [](const TensorPtr& operand) { return std::isfinite((*operand)[0]); };
  return unless(
      std::all_of(call.inputs.begin(), call.inputs.end(), finite) && call.input(2)[0] != 0,
      "they are {}, {} and {}", call.input(0).element_text(0), call.input(1).element_text(0),
      call.input(2).element_text(0));
}

Violation check_range_length(const Call& call) {
  return unless(range_length(call) <= max_elements, "it has {}", number_text(range_length(call)));
}

// ONNX defines the op by adding delta again and again, and ONNX Runtime computes it so. Those
// roundings can all point one way, and are more than those of start + i * delta.
Bounded range_element(const Arithmetic& arithmetic, double start, double delta, int64_t i) {
  const double offset = static_cast<double>(i) * delta;
  const double reach = std::max(std::abs(start), std::abs(start + offset));
  const double grid = arithmetic.compute.ulp(std::max(reach, std::abs(offset)));
  const bool exact = std::fmod(start, grid) == 0 && std::fmod(delta, grid) == 0;
  const double roundings = exact ? 0 : static_cast<double>(i == 0 ? 0 : i + 2);
  const double narrowing = operand(arithmetic, start).error + operand(arithmetic, offset).error;
  return {start + offset, roundings * arithmetic.u() * reach + narrowing, &arithmetic};
}

// Where stash_type is given, it decides how 16-bit floats are added, and no profile does.
const Arithmetic& range_arithmetic(const Call& call) {
  static constexpr Arithmetic in_fp32;
  static constexpr Arithmetic in_fp16{fp16_format, fp16_format};
  static constexpr Arithmetic in_bf16{bf16_format, bf16_format};
  if (!call.has("stash_type") || bits_of(call.input(0).dtype()) != 16) return call.arithmetic;
  if (call.dtype("stash_type") == DType::float16) return in_fp16;
  return call.dtype("stash_type") == DType::bfloat16 ? in_bf16 : in_fp32;
}

Violation check_range_stash(const Call& call) {
  if (!call.has("stash_type")) return std::nullopt;
  const DType stash = call.dtype("stash_type");
  const DType data = call.input(0).dtype();
  return unless(
      stash == DType::float32 || stash == DType::float64 || (stash == data && is_floating(data)),
      "it is {}", name_of(stash));
}

void range_forward(const Call& call, Expectation& y) {
  const Tensor& start = call.input(0);
  const Tensor& delta = call.input(2);
  for (int64_t i = 0; i < y[0].size(); ++i) {
    if (start.is_floating()) {
      y[0].set(i, range_element(range_arithmetic(call), start[0], delta[0], i));
    } else {
      const uint64_t offset = static_cast<uint64_t>(delta.integer(0)) * i;
      y[0].set_integer(i, static_cast<int64_t>(offset + start.integer(0)));
    }
  }
}

void draw_range(Draw& draw) {
  const DType dtype = draw.next_dtype();
  const int64_t sign = is_unsigned(dtype) || draw.chance(0.6) ? 1 : -1;
  if (is_floating(dtype) && draw.chance(0.7)) {
    // The limit lies between two elements, so that the length does not hang on a rounding.
    const double start = draw.real(-2, 2);
    const double delta = static_cast<double>(sign) * draw.real(0.1, 2);
    const double limit = start + (static_cast<double>(draw.extent()) - 0.5) * delta;
    for (const double value : {start, limit, delta}) draw.input({}, {value, value});
    return;
  }
  const int64_t start = draw.integer(is_unsigned(dtype) ? 3 : -20, 20);
  const int64_t limit = start + sign * draw.integer(-3, 40);
  for (const int64_t value : {start, limit, sign * draw.integer(1, 4)}) draw.input_of({}, {value});
}

Op range() {
  return {
      .name = "Range",
      .family = "Movement",
      .summary = "start + i * delta, for i from 0 to ceil((limit - start) / delta) - 1.",
      .conventions =
          "The length is exact for integers, and computed in float64 otherwise. The output is "
          "empty if delta points away from limit. stash_type is the type in which 16-bit floats "
          "are "
          "added up, and float32 if left out.",
      .allowance =
          "One rounding for each step so far, since a backend may add delta again and again. None "
          "where every step is exact in the compute type.",
      .inputs = {input("start", types::numeric).geometry(),
                 input("limit", types::numeric).like(0).geometry(),
                 input("delta", types::numeric).like(0).geometry()},
      .outputs = {{"output"}},
      .attributes = {optional_attribute("stash_type", AttributeKind::dtype)},
      .constraints = {one_element(0, "start"),
                      one_element(1, "limit"),
                      one_element(2, "delta"),
                      {"delta", "start, limit and delta are finite, and delta is not zero",
                       check_range_operands},
                      {"limit", fmt::format("the range has at most {} elements", max_elements),
                       check_range_length},
                      {"stash_type", "stash_type is float32, float64 or the floating type of start",
                       check_range_stash}},
      .infer =
          [](const Call& call) {
            return moved_to(call, {static_cast<int64_t>(range_length(call))});
          },
      .forward = range_forward,
      .draw = draw_range,
      .revisions = {{.calls = "stash_type is given",
                     .applies = [](const Call& call) { return call.has("stash_type"); }}},
  };
}

}  // namespace

void add_generating_ops(std::vector<Op>& ops) {
  ops.insert(ops.end(), {shape(), size(), constant_of_shape(), one_hot(), range()});
}

}  // namespace opconform::movement
