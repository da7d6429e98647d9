// Shrink: hard and soft thresholding.
#include "core/ops/elementwise/unary_table.hpp"
#include "core/ops/families.hpp"

namespace opconform::elementwise {
namespace {

// How many times the bias is added. 0 is the band between the thresholds.
template <typename Number>
int side_of_band(Number x, Number lambd) {
  if (x < -lambd) return 1;
  return x > lambd ? -1 : 0;
}

// ONNX's function body casts both attributes to the type of x.
double cast_like_x(const Point& p, const Bounded& attribute) {
  return p.x.arithmetic->storage.round(attribute.value);
}

Bounded shrunk(const Point& p, int side) {
  if (side == 0) return 0;
  if (p.beta.value == 0) return p.x.value;
  const Bounded bias = widened(p.beta, std::abs(cast_like_x(p, p.beta) - p.beta.value));
  return side > 0 ? p.x + bias : p.x - bias;
}

Answer shrink_value(const Point& p) {
  // ONNX's comparisons drop a NaN, and PyTorch's keep it.
  if (std::isnan(p.x.value)) return or_between(p.x.value, 0, 0);
  const int side = side_of_band(p.x.value, p.alpha.value);
  const int cast_side = side_of_band(p.x.value, cast_like_x(p, p.alpha));
  if (side == cast_side) return shrunk(p, side);
  return or_between(shrunk(p, side), shrunk(p, cast_side), shrunk(p, cast_side));
}

Answer shrink_gradient(const Point& p) {
  const bool passes = side_of_band(p.x.value, p.alpha.value) != 0;
  const Bounded dx = gated(passes, p.dy.value);
  if (std::abs(p.x.value) == p.alpha.value) return kink(dx, 0, p.dy.value);
  const bool passes_if_cast = side_of_band(p.x.value, cast_like_x(p, p.alpha)) != 0;
  return passes == passes_if_cast ? Answer(dx) : or_between(dx, 0, p.dy.value);
}

// A long double holds every 64-bit integer. The sum is truncated, or the bias is before it.
void shrink_integers(const Call& call, Expected& y) {
  using Exact = long double;
  const Tensor& x = call.input(0);
  const DType dtype = x.dtype();
  const Exact bias = call.real("bias");
  const auto fits = [&](Exact value) {
    return value >= lowest_integer(dtype) && value <= highest_integer(dtype);
  };
  for (int64_t i = 0; i < x.size(); ++i) {
    const Exact value = is_unsigned(dtype) ? static_cast<Exact>(static_cast<uint64_t>(x.integer(i)))
                                           : static_cast<Exact>(x.integer(i));
    const int side = side_of_band<Exact>(value, call.real("lambd"));
    if (side == 0) continue;
    const Exact result = std::trunc(value + side * bias);
    const Exact with_whole_bias = value + side * std::trunc(bias);
    if (!fits(result) || !fits(with_whole_bias)) {
      y.waive(i, Waiver::overflow);
      continue;
    }
    y.set_integer(i, result < 0 ? static_cast<int64_t>(result)
                                : static_cast<int64_t>(static_cast<uint64_t>(result)));
    const auto other = static_cast<double>(with_whole_bias);
    if (with_whole_bias != result) y.also_accept(i, other, other);
  }
}

}  // namespace

void add_shrink_ops(std::vector<Op>& ops) {
  Op op = unary_op(
      "Activation",
      {.name = "Shrink",
       .summary = "x + bias where x < -lambd, else x - bias where x > lambd, and else 0.",
       .conventions =
           "NaN gives NaN or 0, and its gradient is not judged. The gradient at ±lambd is 0. On "
           "integers either the result or the bias is truncated, and a result outside the type's "
           "range is not judged.",
       .allowance =
           "One sum, or none if bias is 0. Both attributes may be rounded to the type of x.",
       .value = shrink_value,
       .gradient = shrink_gradient,
       .attributes = {attribute("lambd", 0.5F), attribute("bias", 0.0F)},
       .long_names = true});
  op.inputs[0].types = types::numeric;
  op.forward = [on_reals = op.forward](const Call& call, Expectation& y) {
    call.input(0).is_floating() ? on_reals(call, y) : shrink_integers(call, y[0]);
  };
  ops.push_back(std::move(op));
}

}  // namespace opconform::elementwise
