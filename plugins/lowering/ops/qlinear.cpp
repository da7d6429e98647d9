// ONNX Runtime's ops on quantised tensors.
#include <utility>

#include "plugins/lowering/ops/activation.hpp"
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/quantised.hpp"
#include "plugins/lowering/ops/softmax.hpp"
#include "plugins/lowering/ops/window.hpp"

namespace opconform::lowering {
namespace {

Tensor scalar_input(const Context& c, size_t index) { return c.input(index).reshaped({}); }

/// An input whose scale and zero point follow it.
Expr dequantised(const Context& c, size_t index) {
  return (c.input(index) - scalar_input(c, index + 2)) * scalar_input(c, index + 1);
}

/// The zero point follows the scale.
void requantise(Context& c, const Tensor& to, const Expr& real, size_t scale) {
  c.map(to, quantise(real / scalar_input(c, scale), scalar_input(c, scale + 1), to.dtype));
}

Op qlinear_pair(Expr (*combine)(const Expr&, const Expr&)) {
  return {[](const CallView& call) {
            return shaped(call, broadcast(call.input(0).shape(), call.input(3).shape()));
          },
          [combine](Context& c) {
            requantise(c, c.output(0), combine(dequantised(c, 0), dequantised(c, 3)), 6);
          }};
}

void qlinear_leaky_relu(Context& c) {
  const Expr x = dequantised(c, 0);
  requantise(c, c.output(0), where(x < 0, x * c.call().real("alpha"), x), 3);
}

void qlinear_softmax(Context& c) {
  const Dims& shape = c.input(0).shape;
  Dims lines = around(shape, axis_of(c.call()));
  if (c.call().integer("opset") < 13) lines = {lines[0], lines[1] * lines[2], 1};
  const Tensor shares = c.temporary(lines);
  softmax(c, shares, c.evaluate(shape, dequantised(c, 0)).reshaped(lines), 1);
  requantise(c, c.output(0), shares.reshaped(shape), 3);
}

Op qlinear_where() {
  return {
      [](const CallView& call) {
        const Dims values = broadcast(call.input(1).shape(), call.input(4).shape());
        return OutputTypes{{call.input(1).dtype(), broadcast(call.input(0).shape(), values), {}}};
      },
      [](Context& c) {
        const Tensor x = c.evaluate(c.input(1).shape, dequantised(c, 1));
        requantise(c, c.output(0), where(c.input(0), x, dequantised(c, 4)), 7);
      }};
}

Op qlinear_concat() {
  return {[](const CallView& call) {
            Dims shape = call.input(2).shape();
            const int64_t axis = wrap_axis(call.integer("axis"), std::ssize(shape));
            for (size_t i = 5; i < call.input_count(); i += 3)
              shape[axis] += call.input(i).dim(axis);
            return OutputTypes{{call.input(1).dtype(), shape, {}}};
          },
          [](Context& c) {
            const int64_t axis = c.call().integer("axis");
            int64_t start = 0;
            for (size_t i = 2; i < c.call().input_count(); i += 3) {
              const int64_t length = c.input(i).dim(axis);
              requantise(c, c.output(0).sliced(axis, start, length), dequantised(c, i), 0);
              start += length;
            }
          }};
}

// ---- Pools

Window qlinear_window(const CallView& call) {
  const int64_t first = flag(call, "channels_last") ? 1 : 2;
  const Dims image = part(call.input(0).shape(), first, first + call.input(0).rank() - 2);
  if (call.has("kernel_shape")) return Window::sliding(call, call.integers("kernel_shape"), image);
  Window whole;
  for (const int64_t extent : image) whole.axes.push_back({.input = extent, .kernel = extent});
  return whole;
}

OutputTypes qlinear_pool_type(const CallView& call) {
  const Dims shape = call.input(0).shape();
  const Dims positions = qlinear_window(call).each(&WindowAxis::output);
  return shaped(call, flag(call, "channels_last") ? join({{shape[0]}, positions, {shape.back()}})
                                                  : join({part(shape, 0, 2), positions}));
}

Tensor planar(const Context& c, const Tensor& image) {
  if (!flag(c.call(), "channels_last")) return image;
  return image.permuted(join({{0, -1}, sequence(1, image.rank() - 1)}));
}

/// How many taps of each window count, which with count_include_pad those on the padding do.
Tensor counted_taps(Context& c, Window window) {
  if (c.call().has("count_include_pad") && flag(c.call(), "count_include_pad")) {
    for (int64_t i = 0; i < window.rank(); ++i) {
      WindowAxis& axis = window.axes[i];
      axis.input += std::exchange(axis.pad, 0) + window.end_pads[i];
    }
  }
  const Indexing taps = window.taps({1, 1});
  const Dims positions = window.each(&WindowAxis::output);
  return c.reduced(positions, taps.shape, taps.index >= 0);
}

void qlinear_pool(Context& c) {
  const Tensor x = planar(c, c.input(0));
  const Tensor y = planar(c, c.output(0));
  const Window window = qlinear_window(c.call());
  const Tensor centred = c.evaluate(x.shape, x - scalar_input(c, 2));
  const Indexing taps = window.taps(part(x.shape, 0, 2));
  const Tensor totals =
      c.reduced(y.unsqueezed(2, window.rank()).shape, taps.shape, gather(centred, taps.index));
  const Expr mean = to_real(totals.reshaped(y.shape)) / counted_taps(c, window);
  requantise(c, y, mean * scalar_input(c, 1), 3);
}

// ---- QGemm

Dims qgemm_shape(const CallView& call) {
  return {call.input(0).dim(flag(call, "transA") ? 1 : 0),
          call.input(3).dim(flag(call, "transB") ? 0 : 1)};
}

void qgemm(Context& c) {
  const auto by_column = [&](size_t index) {
    return c.input(index).reshaped({c.input(index).count()});
  };
  const auto centred = [&](size_t index, std::string_view transposes) {
    const Tensor matrix = flag(c.call(), transposes) ? c.input(index).transposed() : c.input(index);
    return c.evaluate(matrix.shape, to_real(matrix - by_column(index + 2)));
  };
  const Tensor& y = c.output(0);
  const Tensor a = centred(0, "transA");
  const Expr sums = exact_product(c, y.shape, a, centred(3, "transB")) + c.input(6);
  const Expr factor = c.call().real("alpha") * by_column(1) * by_column(4);
  if (!c.input(7)) return c.map(y, sums * factor);
  c.map(y, quantise(sums * (factor / scalar_input(c, 7)), scalar_input(c, 8), y.dtype));
}

}  // namespace

void add_qlinear_ops(Catalogue& ops) {
  using Real = const Expr&;
  ops["com.microsoft.QLinearAdd"] = qlinear_pair([](Real a, Real b) { return a + b; });
  ops["com.microsoft.QLinearMul"] = qlinear_pair([](Real a, Real b) { return a * b; });
  ops["com.microsoft.QLinearSigmoid"] = {
      same_shape, [](Context& c) { requantise(c, c.output(0), sigmoid(dequantised(c, 0)), 3); }};
  ops["com.microsoft.QLinearLeakyRelu"] = {same_shape, qlinear_leaky_relu};
  ops["com.microsoft.QLinearSoftmax"] = {same_shape, qlinear_softmax};
  ops["com.microsoft.QLinearAveragePool"] = {qlinear_pool_type, qlinear_pool};
  ops["com.microsoft.QLinearGlobalAveragePool"] = {qlinear_pool_type, qlinear_pool};
  ops["com.microsoft.QLinearConcat"] = qlinear_concat();
  ops["com.microsoft.QLinearWhere"] = qlinear_where();
  ops["com.microsoft.QGemm"] = {
      [](const CallView& call) {
        return OutputTypes{
            {call.input(8) ? call.input(8).dtype() : OC_FLOAT32, qgemm_shape(call), {}}};
      },
      qgemm};
}

}  // namespace opconform::lowering
