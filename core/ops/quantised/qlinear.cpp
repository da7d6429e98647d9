// ONNX Runtime's ops on quantised tensors: each dequantises, computes and quantises again.
#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/common/inner_call.hpp"
#include "core/ops/common/slices.hpp"
#include "core/ops/common/softmax_row.hpp"
#include "core/ops/common/window.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/elementwise/sigmoids.hpp"
#include "core/ops/families.hpp"
#include "core/ops/quantised/scales.hpp"

namespace opconform::quantised {
namespace {

// ---- What all share

// Values at one input, with their scale and their zero point at the next two.
struct Coded {
  Coded(const Call& call, size_t input)
      : values(call.input(input)),
        scale(call.read(scale_at(call, input + 1))),
        zero(zero_point_at(call, input + 2)) {}

  double centred(int64_t i) const { return static_cast<double>(values.integer(i) - zero); }
  Bounded real(int64_t i) const { return centred(i) * scale; }

  const Tensor& values;
  Bounded scale;
  int64_t zero;
};

// The output, with its scale at one input and its zero point at the next.
struct Recoded {
  Recoded(const Call& call, size_t input, Expectation& outputs)
      : y(outputs[0]),
        scale(call.read(scale_at(call, input))),
        zero(zero_point_at(call, input + 1)) {}

  void set(int64_t i, const Bounded& real) const { set_quantised(y, i, real / scale, zero); }

  Expected& y;
  Bounded scale;
  int64_t zero;
};

// Calls visit(name, tensor) for each operand whose name has this ending.
void for_each_parameter(const Call& call, std::string_view ending,
                        const std::function<void(const std::string&, const Tensor&)>& visit) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const std::string& name = call.op->input_at(i)->name;
    if (call.has_input(i) && name.ends_with(ending)) visit(name, call.input(i));
  }
}

Violation check_parameters(const Call& call) {
  Violation violation;
  for (const std::string_view ending : {"_scale", "_zero_point"}) {
    for_each_parameter(call, ending, [&](const std::string& name, const Tensor& parameter) {
      if (parameter.size() != 1) {
        violation = fmt::format("the shape of {} is {}", name, to_string(parameter.shape()));
      } else if (parameter.is_floating() && !(parameter[0] > 0 && parameter[0] < infinity)) {
        violation = fmt::format("{} is {}", name, number_text(parameter[0]));
      }
    });
  }
  return violation;
}

// Kernels combine up to three scales, in any order. Within these limits none leaves float32.
bool has_extreme_scale(const Call& call) {
  bool found = false;
  for_each_parameter(call, "_scale", [&](const std::string& /*name*/, const Tensor& scale) {
    found = found || scale[0] < 0x1p-40 || scale[0] > 0x1p40;
  });
  return found;
}

Op qlinear(Op op) {
  op.name = "com.microsoft." + op.name;
  op.family = "Quantised";
  op.conventions += "A tie may go either way. With a scale beyond 2^±40, nothing is judged.";
  op.allowance += "Each integer that the roundings can lead to is accepted.";
  op.constraints.insert(
      op.constraints.begin(),
      {"", "each scale and zero point has one element, and scales are finite and above 0",
       check_parameters});
  op.forward = [forward = op.forward](const Call& call, Expectation& y) {
    forward(call, y);
    if (!has_extreme_scale(call)) return;
    for (int64_t i = 0; i < y[0].size(); ++i) y[0].waive(i, Waiver::overflow);
  };
  return op;
}

Input codes(const std::string& name) { return input(name, eight_bit_types); }
Input scale_of(const std::string& name) { return input(name + "_scale", {DType::float32}); }
Input zero_of(const std::string& name, size_t like = 0) {
  return codes(name + "_zero_point").like(like);
}

std::vector<TensorType> like_codes(const Call& call) {
  return {{call.input(0).dtype(), call.input(0).shape()}};
}

constexpr double usual_scale = 0.03;

// A scale, and a zero point near the middle, so that few results saturate.
void draw_parameters(Draw& draw, double typical, bool may_omit_zero) {
  draw_scale(draw, draw.chance(0.8) ? Shape{} : Shape{1}, typical, draw.chance(0.15));
  if (may_omit_zero && draw.chance(0.15)) return draw.input_tensor(nullptr);
  draw.input({}, draw.next_dtype() == DType::int8 ? Range{-40, 40} : Range{88, 168});
}

void draw_coded(Draw& draw, const Shape& shape, bool may_omit_zero) {
  draw_quantised(draw, shape);
  draw_parameters(draw, usual_scale, may_omit_zero);
}

// ---- Add, Mul and Where

Op qlinear_binary(Op op, double typical_result) {
  op.inputs = {codes("A"),         scale_of("A"),          zero_of("A").optional(),
               codes("B").like(0), scale_of("B"),          zero_of("B").optional(),
               scale_of("C"),      zero_of("C").optional()};
  op.outputs = {{"C"}};
  const auto shape_of = [](const Call& call) {
    return broadcast_shapes(call.input(0).shape(), call.input(3).shape());
  };
  op.constraints = {{"B", "A and B broadcast to one shape", [=](const Call& call) {
                       return unless(shape_of(call).has_value(), "their shapes are {} and {}",
                                     to_string(call.input(0).shape()),
                                     to_string(call.input(3).shape()));
                     }}};
  op.infer = [=](const Call& call) {
    return std::vector{TensorType{call.input(0).dtype(), shape_of(call).value()}};
  };
  op.draw = [=](Draw& draw) {
    const Shape shape = draw.shape();
    draw_coded(draw, draw.broadcast_from(shape), true);
    draw_coded(draw, draw.broadcast_from(shape), true);
    draw_parameters(draw, typical_result, true);
  };
  return qlinear(std::move(op));
}

template <Bounded (*combine)(const Coded&, int64_t, const Coded&, int64_t)>
void binary_forward(const Call& call, Expectation& y) {
  const Coded a(call, 0);
  const Coded b(call, 3);
  const Recoded c(call, 6, y);
  const BroadcastIndex in_a(a.values.shape(), c.y.shape());
  const BroadcastIndex in_b(b.values.shape(), c.y.shape());
  for (int64_t i = 0; i < c.y.size(); ++i) c.set(i, combine(a, in_a(i), b, in_b(i)));
}

// Vector kernels scale the raw codes, and fold the zero points into one constant.
Bounded coded_sum(const Coded& a, int64_t i, const Coded& b, int64_t j) {
  const std::array terms{a.values[i] * a.scale, static_cast<double>(-a.zero) * a.scale,
                         b.values[j] * b.scale, static_cast<double>(-b.zero) * b.scale};
  return sum(*a.scale.arithmetic, std::ssize(terms), [&](int64_t k) { return terms.at(k); });
}

Bounded coded_product(const Coded& a, int64_t i, const Coded& b, int64_t j) {
  return a.real(i) * b.real(j);
}

std::optional<Shape> where_shape(const Call& call) {
  const auto values = broadcast_shapes(call.input(1).shape(), call.input(4).shape());
  return values ? broadcast_shapes(call.input(0).shape(), *values) : std::nullopt;
}

void qlinear_where_forward(const Call& call, Expectation& outputs) {
  const Coded x(call, 1);
  const Coded y(call, 4);
  const Recoded z(call, 7, outputs);
  const BroadcastIndex in_condition(call.input(0).shape(), z.y.shape());
  const BroadcastIndex in_x(x.values.shape(), z.y.shape());
  const BroadcastIndex in_y(y.values.shape(), z.y.shape());
  for (int64_t i = 0; i < z.y.size(); ++i)
    z.set(i, call.input(0).integer(in_condition(i)) != 0 ? x.real(in_x(i)) : y.real(in_y(i)));
}

Op qlinear_where() {
  return qlinear({
      .name = "QLinearWhere",
      .summary = "Where on quantised X and Y: the chosen value, under z_scale and z_zero_point.",
      .inputs = {input("condition", types::boolean), codes("X"), scale_of("x"), zero_of("x", 1),
                 codes("Y").like(1), scale_of("y"), zero_of("y", 1), scale_of("z"),
                 zero_of("z", 1)},
      .outputs = {{"Z"}},
      .constraints = {{"Y", "condition, X and Y broadcast to one shape",
                       [](const Call& call) {
                         return unless(
                             where_shape(call).has_value(), "their shapes are {}, {} and {}",
                             to_string(call.input(0).shape()), to_string(call.input(1).shape()),
                             to_string(call.input(4).shape()));
                       }}},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.input(1).dtype(), where_shape(call).value()}};
          },
      .forward = qlinear_where_forward,
      .draw =
          [](Draw& draw) {
            const Shape shape = draw.shape();
            draw.input(draw.broadcast_from(shape), {0, 1});
            draw_coded(draw, draw.broadcast_from(shape), false);
            draw_coded(draw, draw.broadcast_from(shape), false);
            draw_parameters(draw, usual_scale, false);
          },
  });
}

// ---- Activations

constexpr size_t result_scale = 3;

Op qlinear_function(Op op, Bounded (*f)(const Call&, const Bounded&), double typical_result) {
  op.inputs = {codes("X"), scale_of("X"), zero_of("X").optional(), scale_of("Y"),
               zero_of("Y").optional()};
  op.outputs = {{"Y"}};
  op.infer = like_codes;
  op.forward = [f](const Call& call, Expectation& outputs) {
    const Coded x(call, 0);
    const Recoded y(call, result_scale, outputs);
    for (int64_t i = 0; i < y.y.size(); ++i) y.set(i, f(call, x.real(i)));
  };
  op.draw = [typical_result, has_alpha = !op.attributes.empty()](Draw& draw) {
    if (has_alpha && draw.chance(0.8)) draw.attribute("alpha", draw.real(-0.5, 1.5));
    draw_coded(draw, draw.shape(), true);
    draw_parameters(draw, typical_result, true);
  };
  return qlinear(std::move(op));
}

Bounded real_sigmoid(const Call& /*call*/, const Bounded& x) {
  return elementwise::sigmoid_gate(x);
}

Bounded real_leaky_relu(const Call& call, const Bounded& x) {
  return x.value < 0 ? call.read(call.real("alpha")) * x : x;
}

void qlinear_softmax_forward(const Call& call, Expectation& outputs) {
  constexpr int64_t first_with_one_axis = 13;
  const Coded x(call, 0);
  const Recoded y(call, result_scale, outputs);
  const int64_t last =
      call.integer("opset") < first_with_one_axis ? x.values.rank() : call.axis() + 1;
  const Slices rows(x.values.shape(), call.axis(), last);
  for (int64_t r = 0; x.values.size() > 0 && r < rows.count(); ++r) {
    const Slice row = rows.of(x.values, r);
    std::vector<Bounded> logits(row.size());
    for (int64_t k = 0; k < row.size(); ++k) logits[k] = x.real(row.index(k));
    const SoftmaxRow softmax(call.arithmetic, std::move(logits));
    for (int64_t k = 0; k < row.size(); ++k) y.set(row.index(k), softmax.probability(k));
  }
}

void draw_qlinear_softmax(Draw& draw) {
  const Shape shape = draw.shape(1);
  draw.attribute("axis", draw.axis(std::ssize(shape)));
  draw.attribute("opset", draw.pick<int64_t>({11, 13, 13, 21}));
  draw_coded(draw, shape, true);
  // The whole range for probabilities, as quantisers choose it.
  draw.input_tensor(share(Tensor({DType::float32, {}}, std::vector{1.0 / 256})));
  draw.input_of({}, {lowest_integer(draw.next_dtype())});
}

Op qlinear_softmax() {
  return qlinear({
      .name = "QLinearSoftmax",
      .summary = "Softmax of a quantised X along axis. If opset is below 13, all the axes from "
                 "there on count as one.",
      .inputs = {codes("X"), scale_of("X"), zero_of("x").optional(), scale_of("y"), zero_of("y")},
      .outputs = {{"Y"}},
      .attributes = {attribute("axis", -1), required_attribute("opset", AttributeKind::integer)},
      .constraints = {axis_in_range()},
      .infer = like_codes,
      .forward = qlinear_softmax_forward,
      .draw = draw_qlinear_softmax,
  });
}

// ---- Pools

// With channels_last, [N, ..., C] is read as [N, C, ...].
Shape channels_first(const Call& call, Shape shape) {
  if (call.flag("channels_last")) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

// Where element i of [N, C, ...] lies in the call's own order.
int64_t stored_index(const Call& call, const Shape& planar, int64_t i) {
  if (!call.flag("channels_last")) return i;
  const AxisSplit around(planar, 1);
  const int64_t image = i / around.inner / around.length;
  return (image * around.inner + i % around.inner) * around.length +
         i / around.inner % around.length;
}

// The floating pool, on the codes less their zero point.
Call real_pool(const Call& call) {
  const Coded x(call, 0);
  Tensor planes({DType::float32, channels_first(call, x.values.shape())});
  for (int64_t i = 0; i < planes.size(); ++i)
    planes.set(i, x.centred(stored_index(call, planes.shape(), i)));
  Attributes attributes = call.attributes;
  attributes.erase("channels_last");
  return inner_call(call, call.has("kernel_shape") ? "AveragePool" : "GlobalAveragePool",
                    std::move(attributes), {share(std::move(planes))});
}

Op qlinear_pool(Op op) {
  op.conventions = "The mean of no elements is not judged. ";
  op.outputs = {{"Y"}};
  op.attributes.push_back(flag_attribute("channels_last", false));
  op.constraints.insert(op.constraints.begin(), rank_at_least(0, "X", 3));
  op.infer = [](const Call& call) {
    Shape shape = real_pool(call).output_types[0].shape;
    if (call.flag("channels_last")) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return std::vector{TensorType{call.input(0).dtype(), shape}};
  };
  op.forward = [](const Call& call, Expectation& outputs) {
    const Coded x(call, 0);
    const Recoded y(call, result_scale, outputs);
    const Shape planar = channels_first(call, y.y.shape());
    const std::vector<Bounded> means = inner_results(call, real_pool(call));
    for (int64_t i = 0; i < y.y.size(); ++i)
      y.set(stored_index(call, planar, i), means[i] * x.scale);
  };
  return qlinear(std::move(op));
}

void draw_pooled(Draw& draw, Shape shape, bool may_omit_zero) {
  const bool is_last = draw.chance(0.5);
  draw.attribute("channels_last", int64_t{is_last ? 1 : 0});
  const int64_t channels = element_count(shape) <= 60 ? draw.extent(1) : 2;
  shape.insert(is_last ? shape.end() : shape.begin(), channels);
  draw_coded(draw, concatenate({draw.integer(1, 2)}, shape), may_omit_zero);
  draw_parameters(draw, usual_scale / 2, may_omit_zero);
}

void draw_qlinear_average_pool(Draw& draw) {
  Window window = draw_window(draw);
  for (WindowAxis& axis : window.axes) {
    axis.pad_before = std::min(axis.pad_before, axis.kernel - 1);
    axis.pad_after = std::min(axis.pad_after, axis.kernel - 1);
    axis.stride = std::min(axis.stride, axis.kernel);
  }
  const std::string auto_pad = draw_auto_pad(draw);
  draw.attribute("auto_pad", auto_pad);
  draw.attribute("kernel_shape", window.extents(&WindowAxis::kernel));
  draw.attribute("strides", window.extents(&WindowAxis::stride));
  draw.attribute("count_include_pad", draw.integer(0, 1));
  if (auto_pad == "NOTSET") {
    draw.attribute("ceil_mode", draw.integer(0, 1));
    draw.attribute("pads", concatenate(window.extents(&WindowAxis::pad_before),
                                       window.extents(&WindowAxis::pad_after)));
  }
  draw_pooled(draw, window.extents(&WindowAxis::input), true);
}

Op qlinear_average_pool() {
  std::vector<AttributeSpec> attributes = window_attributes();
  std::erase_if(attributes, [](const AttributeSpec& spec) { return spec.name == "dilations"; });
  attributes.insert(attributes.end(), {required_attribute("kernel_shape", AttributeKind::integers),
                                       flag_attribute("ceil_mode", false),
                                       flag_attribute("count_include_pad", false)});
  return qlinear_pool({
      .name = "QLinearAveragePool",
      .summary = "AveragePool of a quantised X, which with channels_last is [N, ..., C]. Padding "
                 "is a real zero.",
      .inputs = {codes("X"), scale_of("x"), zero_of("x").optional(), scale_of("y"),
                 zero_of("y").optional()},
      .attributes = attributes,
      .constraints = {inner_call_is_valid("kernel_shape", "AveragePool takes the window",
                                          real_pool)},
      .draw = draw_qlinear_average_pool,
  });
}

Op qlinear_global_average_pool() {
  return qlinear_pool({
      .name = "QLinearGlobalAveragePool",
      .summary = "GlobalAveragePool of a quantised X, which with channels_last is [N, ..., C].",
      .inputs = {codes("X"), scale_of("x"), zero_of("x"), scale_of("y"), zero_of("y")},
      .draw = [](Draw& draw) { draw_pooled(draw, draw.shape(1, 3, 1), false); },
  });
}

// ---- Concat

constexpr size_t first_piece = 2;
constexpr size_t inputs_per_piece = 3;

Call plain_concat(const Call& call) {
  Operands pieces;
  for (size_t i = first_piece; i < call.inputs.size(); i += inputs_per_piece)
    pieces.push_back(call.inputs[i]);
  return inner_call(call, "Concat", call.attributes, std::move(pieces));
}

void qlinear_concat_forward(const Call& call, Expectation& outputs) {
  const Recoded y(call, 0, outputs);
  const int64_t axis = from_end(call.integer("axis"), std::ssize(y.y.shape()));
  const AxisSplit whole(y.y.shape(), axis);
  int64_t start = 0;
  for (size_t input = first_piece; input < call.inputs.size(); input += inputs_per_piece) {
    const Coded x(call, input);
    const int64_t run = x.values.dim(axis) * whole.inner;
    for (int64_t i = 0; i < x.values.size(); ++i)
      y.set(whole.flat(i / run, start, 0) + i % run, x.real(i));
    start += x.values.dim(axis);
  }
}

void draw_qlinear_concat(Draw& draw) {
  Shape shape = draw.shape(1, 5);
  const int64_t axis = draw.integer(0, std::ssize(shape) - 1);
  draw.attribute("axis", draw.either_sign(axis, std::ssize(shape)));
  draw_parameters(draw, usual_scale, false);
  for (int64_t pieces = draw.integer(1, 3); pieces > 0; --pieces) {
    shape[axis] = draw.integer(1, 5);
    draw_coded(draw, shape, false);
  }
}

Op qlinear_concat() {
  return qlinear({
      .name = "QLinearConcat",
      .summary = "Concat of quantised tensors, each followed by its own scale and zero point, "
                 "under Y_scale and Y_zero_point.",
      .inputs = {scale_of("Y"), codes("Y_zero_point"), codes("X").like(1).variadic(),
                 scale_of("X").variadic(), zero_of("X", 1).variadic()},
      .outputs = {{"Y"}},
      .attributes = {required_attribute("axis", AttributeKind::integer)},
      .constraints = {{"X", "each X has a scale and a zero point",
                       [](const Call& call) {
                         const size_t count = call.inputs.size() - first_piece;
                         return unless(count % inputs_per_piece == 0,
                                       "{} inputs follow Y_zero_point", count);
                       }},
                      inner_call_is_valid("X", "Concat takes the tensors", plain_concat)},
      .infer =
          [](const Call& call) {
            return std::vector{
                TensorType{call.input(1).dtype(), plain_concat(call).output_types[0].shape}};
          },
      .forward = qlinear_concat_forward,
      .draw = draw_qlinear_concat,
  });
}

}  // namespace

void add_qlinear_ops(std::vector<Op>& ops) {
  ops.insert(
      ops.end(),
      {qlinear_binary({.name = "QLinearAdd",
                       .summary = "A + B of quantised tensors that broadcast, under C_scale and "
                                  "C_zero_point.",
                       .allowance = "The codes and their zero points may be scaled apart. ",
                       .forward = binary_forward<coded_sum>},
                      2 * usual_scale),
       qlinear_binary({.name = "QLinearMul",
                       .summary = "A · B of quantised tensors that broadcast, under C_scale and "
                                  "C_zero_point.",
                       .forward = binary_forward<coded_product>},
                      3 * usual_scale),
       qlinear_function({.name = "QLinearSigmoid",
                         .summary = "Sigmoid of a quantised X, under Y_scale and Y_zero_point.",
                         .leniencies = {Leniency::sigmoid_tail}},
                        real_sigmoid, 0.01),
       qlinear_function({.name = "QLinearLeakyRelu",
                         .summary = "LeakyRelu of a quantised X, under Y_scale and Y_zero_point.",
                         .attributes = {attribute("alpha", 0.01F)}},
                        real_leaky_relu, usual_scale),
       qlinear_softmax(), qlinear_average_pool(), qlinear_global_average_pool(), qlinear_concat(),
       qlinear_where()});
}

}  // namespace opconform::quantised
