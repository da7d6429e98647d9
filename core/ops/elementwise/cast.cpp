// Cast: the same values under another dtype.
#include "core/ops/common/small_floats.hpp"
#include "core/ops/elementwise/unary_table.hpp"
#include "core/ops/families.hpp"

namespace opconform::elementwise {
namespace {

double integer_to_real(const Tensor& x, int64_t i, FloatFormat format) {
  const bool negative = integer_less(x.dtype(), x.integer(i), 0);
  const auto bits = static_cast<uint64_t>(x.integer(i));
  return negative ? -format.round_integer(0 - bits) : format.round_integer(bits);
}

// A double holds no integer above 2^53, but its side of each power of two and midpoint is kept.
double with_sticky_bit(const Tensor& x, int64_t i) {
  if (x.is_floating() || x[i] < 0x1p53) return x[i];
  constexpr uint64_t dropped = 0x7FF;
  const auto bits = static_cast<uint64_t>(x.integer(i));
  return static_cast<double>((bits & ~dropped) | ((bits & dropped) != 0 ? dropped + 1 : 0));
}

double power_of_two_near(double x, const std::string& round_mode) {
  const double below = std::ldexp(1.0, std::ilogb(x));
  if (x == below || round_mode == "down") return below;
  return round_mode == "up" || x >= 1.5 * below ? 2 * below : below;
}

void cast_to_e8m0(const Call& call, double x, int64_t i, Expected& y) {
  const double lowest = e8m0_format.min_normal();
  const double highest = e8m0_format.max();
  if (std::isnan(x)) return y.set_exact(i, x);
  if (std::signbit(x)) return y.waive(i, Waiver::undefined);
  const double nearest = power_of_two_near(std::clamp(x, lowest, highest), call.text("round_mode"));
  if (call.flag("saturate") || (x >= lowest && x <= highest)) return y.set_exact(i, nearest);
  y.set_exact(i, std::nan(""));
  // ONNX's text tests the range before it rounds, and its evaluator and PyTorch do so after.
  if (x < lowest || (std::isfinite(x) && power_of_two_near(x, call.text("round_mode")) <= highest))
    y.also_accept(i, nearest, nearest);
}

void cast_to_small_float(const Call& call, Expected& y) {
  const Tensor& x = call.input(0);
  const FloatFormat format = format_of(call.dtype("to"));
  Tensor held(y.values().type());
  for (int64_t i = 0; i < x.size(); ++i) {
    if (format == e8m0_format) {
      cast_to_e8m0(call, with_sticky_bit(x, i), i, y);
      continue;
    }
    held.set(i, within_range(format, x[i], call.flag("saturate")));
    y.copy(i, held, i);
    if (std::isnan(x[i]) && !format.has_nan()) y.waive(i, Waiver::undefined);
  }
  y.specify_sign_of_zero();
}

void cast_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const DType to = call.dtype("to");
  if (is_small_float(to)) return cast_to_small_float(call, y[0]);
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x.is_floating() && is_floating(to)) {
      y[0].copy(i, x, i);
    } else if (is_floating(to)) {
      y[0].set_exact(i, integer_to_real(x, i, format_of(to)));
    } else if (!x.is_floating()) {
      y[0].set_integer(i, x.integer(i));
    } else if (to == DType::boolean) {
      y[0].set_integer(i, x[i] != 0 ? 1 : 0);
    } else {
      store_truncated(y[0], i, x[i]);
    }
  }
}

// Mostly what the type holds, and for a small float a little more.
Range range_for_cast(DType to) {
  if (!is_small(to)) return {is_unsigned(to) ? -0.9 : -120, 120};
  if (to == DType::float8_e8m0fnu) return {0, 120};
  if (is_floating(to)) return {-1.1 * format_of(to).max(), 1.1 * format_of(to).max()};
  return {static_cast<double>(lowest_integer(to)), static_cast<double>(highest_integer(to))};
}

void draw_cast(Draw& draw) {
  const bool widens = is_small(draw.next_dtype());
  const DType to = draw.dtype(widens ? types::floating | types::float8
                                     : (draw.chance(0.3) ? types::small : types::any));
  draw.attribute("to", to);
  draw.flags_and_choices();
  if (widens || is_small(to)) return draw.input(draw.shape(), range_for_cast(to));
  draw_operand(draw, draw.shape(), range_for_cast(to));
}

}  // namespace

void add_cast_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "Cast",
      .family = "Unary",
      .summary = "Converts to the type `to`. saturate concerns only 8-bit floats, and round_mode "
                 "only float8_e8m0fnu.",
      .conventions =
          "To a floating type: one rounding to nearest even, and ±∞ past its range. A small float "
          "gives its largest value there, or without saturate NaN if it has that and no ∞. "
          "Floating to integer: truncation, not judged for NaN or out of range. Integer "
          "to integer: the low bits. To bool: whether it is not zero, so NaN is true. Not judged: "
          "NaN to a type without one, and a negative value or -0 to float8_e8m0fnu.",
      .allowance = "Exact.",
      .inputs = {input("input", types::any_or_small)},
      .outputs = {{.name = "output", .is_differentiable = false}},
      .attributes = {with_small_types(required_attribute("to", AttributeKind::dtype)),
                     flag_attribute("saturate", true),
                     choice_attribute("round_mode", {"up", "down", "nearest"})},
      .infer = [](const Call& call) { return elementwise_output(call, call.dtype("to")); },
      .forward = cast_forward,
      .draw = draw_cast,
  });
}

}  // namespace opconform::elementwise
