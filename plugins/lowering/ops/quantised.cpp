// Quantisation, and products of 8-bit tensors.
#include "plugins/lowering/ops/quantised.hpp"

#include <algorithm>

#include "plugins/lowering/ops/matmul.hpp"
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/window.hpp"
#include "plugins/lowering/small_types.hpp"

namespace opconform::lowering {

Expr quantise(const Expr& scaled, const Expr& zero_point, oc_dtype dtype) {
  return clamp(round(scaled) + zero_point, identity_of(Fold::maximum, dtype),
               identity_of(Fold::minimum, dtype));
}

// Sums of 256 such products stay below 2^24, so the device's Gemm is exact on each run of that
// many.
Tensor exact_product(Context& c, const Dims& shape, const Tensor& a, const Tensor& b) {
  constexpr int64_t run = 256;
  const int64_t depth = a.dim(-1);
  const int64_t full = depth / run;
  const int64_t rest = depth % run;
  const int64_t rank = std::ssize(shape);
  const Dims runs_first = join({sequence(0, a.rank() - 2), {-2, -3, -1}});
  const Tensor runs =
      c.temporary(join({part(shape, 0, rank - 2), {ceil_div(depth, run)}, tail(shape, rank - 2)}));
  c.matmul(runs.sliced(-3, 0, full),
           a.sliced(-1, 0, full * run).split(-1, {full, run}).permuted(runs_first),
           b.sliced(-2, 0, full * run).split(-2, {full, run}));
  if (rest > 0) {
    c.matmul(runs.at(-3, full), a.sliced(-1, full * run, rest), b.sliced(-2, full * run, rest));
  }
  return c.reduced(with(runs.shape, rank - 2, 1), runs.shape, to_integer(runs)).reshaped(shape);
}

namespace {

// ---- QuantizeLinear and DequantizeLinear

/// The scale or zero point of each element of x: one for all, one for each entry of an axis, or one
/// for each block along it.
Expr parameter_of_element(const Context& c, const Tensor& parameter) {
  if (parameter.count() == 1) return parameter.reshaped({});
  const int64_t rank = c.input(0).rank();
  const int64_t axis = rank == 1 ? 0 : axis_of(c.call());
  const int64_t block = c.call().integer("block_size");
  if (block == 0) return parameter.unsqueezed(1, rank - 1 - axis);
  return gather(parameter, position(parameter.sliced(axis, 0, 1)) +
                               coordinate(axis, rank) / block * parameter.stride(axis));
}

OutputTypes converted_type(const CallView& call, oc_dtype fallback) {
  const oc_dtype dtype = call.has("output_dtype") ? call.dtype("output_dtype") : fallback;
  return elementwise(call, dtype, call.input(0).shape());
}

Op quantize_linear() {
  return {[](const CallView& call) {
            return converted_type(call, call.input(2) ? call.input(2).dtype() : OC_UINT8);
          },
          [](Context& c) {
            const Expr scaled = to_real(c.input(0)) / parameter_of_element(c, c.input(1));
            const Expr zero_point = parameter_of_element(c, c.input(2));
            const oc_dtype dtype = c.call().output(0).dtype();
            if (!sdk::is_small_float(dtype))
              return c.map(c.output(0), quantise(scaled, zero_point, dtype));
            const Expr moved = where(zero_point == 0, scaled, scaled + zero_point);
            c.map(c.output(0), flag(c.call(), "saturate") ? saturated_small(moved, dtype) : moved);
          },
          nullptr, 2};
}

Op dequantize_linear() {
  return {[](const CallView& call) { return converted_type(call, call.input(1).dtype()); },
          [](Context& c) {
            c.map(c.output(0), (c.input(0) - parameter_of_element(c, c.input(2))) *
                                   parameter_of_element(c, c.input(1)));
          }};
}

// ---- DynamicQuantizeLinear

void dynamic_quantize(Context& c) {
  const Tensor& x = c.input(0);
  const Tensor least = c.temporary({});
  const Tensor most = c.temporary({});
  c.reduce(x.shape, {{least, x, Fold::minimum}, {most, x, Fold::maximum}});
  const Expr width = max(most, 0) - min(least, 0);
  c.map(c.output(1), where(width == 0, 1, width / 255));
  c.map(c.output(2), quantise(-min(least, 0) / c.output(1), 0, OC_UINT8));
  c.map(c.output(0), quantise(x / c.output(1), c.output(2), OC_UINT8));
}

OutputTypes dynamically_quantised_types(const CallView& call) {
  return {elementwise(call, OC_UINT8, call.input(0).shape())[0],
          {OC_FLOAT32, {}, {}},
          {OC_UINT8, {}, {}}};
}

// ---- Products

/// Where the operands of a product are. Those that an op lacks have a number past its last.
struct QuantisedOperands {
  size_t a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero;
};
constexpr size_t none = 99;
constexpr QuantisedOperands integer_operands{0, none, 2, 1, none, 3, none, none};
constexpr QuantisedOperands linear_operands{0, 1, 2, 3, 4, 5, 6, 7};

/// Writes the sums as they are, or requantised if the op has scales.
void store_product(Context& c, const QuantisedOperands& at, const Tensor& y, const Expr& sums,
                   const Tensor& a_scale, const Tensor& b_scale) {
  if (!a_scale) return c.map(y, sums);
  const Expr factor = a_scale * b_scale / c.input(at.y_scale).reshaped({});
  c.map(y, quantise(sums * factor, c.input(at.y_zero).reshaped({}), y.dtype));
}

oc_dtype product_dtype(const CallView& call, const QuantisedOperands& at) {
  return call.input(at.y_zero) ? call.input(at.y_zero).dtype() : OC_INT32;
}

/// A scale or zero point that is one value, or a list with `trailing` further axes to span.
Tensor per_channel(const Tensor& parameter, int64_t trailing) {
  if (parameter.count() == 1) return parameter.reshaped({});
  return parameter.rank() == 1 ? parameter.unsqueezed(1, trailing) : parameter;
}

Op quantised_matmul(const QuantisedOperands& at) {
  const auto shapes_of = [at](const CallView& call) {
    return matmul_shapes(call.input(at.a).shape(), call.input(at.b).shape());
  };
  return {[=](const CallView& call) {
            return OutputTypes{{product_dtype(call, at), shapes_of(call).result, {}}};
          },
          [=](Context& c) {
            const MatMulShapes shapes = shapes_of(c.call());
            const auto centred = [&](size_t operand, const Dims& shape, const Tensor& zero) {
              return c.evaluate(shape, to_real(c.input(operand).reshaped(shape) - zero));
            };
            const Tensor a = centred(at.a, shapes.a, per_channel(c.input(at.a_zero), 1));
            const Tensor b = centred(at.b, shapes.b, per_channel(c.input(at.b_zero), 0));
            store_product(c, at, c.output(0).reshaped(shapes.out),
                          exact_product(c, shapes.out, a, b), per_channel(c.input(at.a_scale), 1),
                          per_channel(c.input(at.b_scale), 0));
          }};
}

Window quantised_window(const CallView& call, const QuantisedOperands& at) {
  return Window::sliding(call, tail(call.input(at.b).shape(), 2));
}

void quantised_conv(Context& c, const QuantisedOperands& at) {
  const Tensor& x = c.input(at.a);
  const Tensor& w = c.input(at.b);
  const Window window = quantised_window(c.call(), at);
  const int64_t groups = c.call().integer("group");
  const int64_t depth = product(tail(w.shape, 1));
  const int64_t area = product(window.each(&WindowAxis::output));

  // The zero point is taken off first, so that the padding is zero.
  const Tensor image = c.evaluate(x.shape, to_real(x - c.input(at.a_zero).reshaped({})));
  const Tensor weights =
      c.evaluate(w.shape, to_real(w - per_channel(c.input(at.b_zero), w.rank() - 1)));
  const Indexing taps = window.taps(part(x.shape, 0, 2));
  const Tensor columns = c.evaluate(taps.shape, gather(image, taps.index));
  const Tensor sums = exact_product(c, {x.dim(0), groups, w.dim(0) / groups, area},
                                    weights.reshaped({groups, w.dim(0) / groups, depth}),
                                    columns.reshaped({x.dim(0), groups, depth, area}));

  const Dims shape{x.dim(0), w.dim(0), area};
  const Tensor bias = per_channel(c.input(8), 1);
  store_product(c, at, c.output(0).reshaped(shape), sums.reshaped(shape) + bias,
                c.input(at.a_scale).reshaped({}), per_channel(c.input(at.b_scale), 1));
}

Op quantised_conv(const QuantisedOperands& at) {
  return {[at](const CallView& call) {
            const Dims planes{call.input(at.a).dim(0), call.input(at.b).dim(0)};
            const Dims shape = join({planes, quantised_window(call, at).each(&WindowAxis::output)});
            return OutputTypes{{product_dtype(call, at), shape, {}}};
          },
          [at](Context& c) { quantised_conv(c, at); }};
}

}  // namespace

void add_quantised_ops(Catalogue& ops) {
  ops["QuantizeLinear"] = quantize_linear();
  ops["DequantizeLinear"] = dequantize_linear();
  ops["DynamicQuantizeLinear"] = {dynamically_quantised_types, dynamic_quantize};
  ops["MatMulInteger"] = quantised_matmul(integer_operands);
  ops["QLinearMatMul"] = quantised_matmul(linear_operands);
  ops["ConvInteger"] = quantised_conv(integer_operands);
  ops["QLinearConv"] = quantised_conv(linear_operands);
}

}  // namespace opconform::lowering
