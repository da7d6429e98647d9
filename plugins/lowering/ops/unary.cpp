// Elementary functions, tests of one value, and Cast. Gradients are computed from x rather than
// from the stored result, which may have been rounded to 16 bits.
#include <numbers>

#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/small_types.hpp"

namespace opconform::lowering {
namespace {

using X = const Expr&;
using Gradient = Expr (*)(X x, X dy);

Op formula(const std::function<Expr(X)>& value, Gradient gradient = nullptr) {
  const auto forward = [value](X x, const CallView&) { return value(x); };
  if (gradient == nullptr) return pointwise(forward, nullptr);
  return pointwise(forward, [gradient](X x, X dy, const CallView&) { return gradient(x, dy); });
}

Op function(Opcode opcode, Gradient gradient) {
  return formula([opcode](X x) { return apply(opcode, x); }, gradient);
}

Op predicate(const std::function<Expr(X, const CallView&)>& test) {
  Op op = pointwise(test, nullptr);
  op.infer = [](const CallView& call) { return elementwise(call, OC_BOOL, call.input(0).shape()); };
  return op;
}

/// 1 - x^2, without the cancellation near 1.
Expr one_minus_square(X x) { return (1 - x) * (1 + x); }

/// sqrt(x^2 + 1), without overflow.
Expr hypot_one(X x) { return where(abs(x) > 0x1p32, abs(x), sqrt(x * x + 1)); }

Expr is_infinite(X x, const CallView& call) {
  return ((x == infinity) & flag(call, "detect_positive")) |
         ((x == -infinity) & flag(call, "detect_negative"));
}

/// Rounds an integer to odd at 12 to 24 bits. It then converts to float32 exactly, and the store's
/// rounding to bfloat16 is the only one that counts.
Expr round_to_odd(X x) {
  const Expr size = abs(to_real(x));
  Expr unit = 1;
  for (const int shift : {12, 24, 36, 48}) {
    unit = where(size >= int64_t{1} << (shift + 12), int64_t{1} << shift, unit);
  }
  const Expr dropped = bit_and(x, unit - 1);
  return bit_or(x - dropped, where(dropped == 0, 0, unit));
}

Expr convert(X x, const CallView& call) {
  const oc_dtype to = call.dtype("to");
  if (to == OC_BOOL) return x != 0;
  if (sdk::is_small_float(to)) {
    const Expr real = x.is_real() ? x : to_real(round_to_odd(x));
    return flag(call, "saturate") ? saturated_small(real, to) : real;
  }
  if (to == OC_BFLOAT16 && !x.is_real()) return round_to_odd(x);
  return x;
}

Op cast() {
  Op op = pointwise(convert, nullptr);
  op.infer = [](const CallView& call) {
    return elementwise(call, call.dtype("to"), call.input(0).shape());
  };
  return op;
}

void add_trigonometric_ops(Catalogue& ops) {
  ops["Sin"] = function(Opcode::sin, [](X x, X dy) { return dy * apply(Opcode::cos, x); });
  ops["Cos"] = function(Opcode::cos, [](X x, X dy) { return -dy * apply(Opcode::sin, x); });
  ops["Tan"] =
      function(Opcode::tan, [](X x, X dy) { return dy * (1 + square(apply(Opcode::tan, x))); });
  ops["Asin"] = function(Opcode::asin, [](X x, X dy) { return dy / sqrt(one_minus_square(x)); });
  ops["Acos"] = function(Opcode::acos, [](X x, X dy) { return -dy / sqrt(one_minus_square(x)); });
  ops["Atan"] = function(Opcode::atan, [](X x, X dy) { return dy / (1 + x * x); });
  ops["Sinh"] = function(Opcode::sinh, [](X x, X dy) { return dy * apply(Opcode::cosh, x); });
  ops["Cosh"] = function(Opcode::cosh, [](X x, X dy) { return dy * apply(Opcode::sinh, x); });
  ops["Asinh"] = function(Opcode::asinh, [](X x, X dy) { return dy / hypot_one(x); });
  ops["Acosh"] = function(Opcode::acosh, [](X x, X dy) {
    return dy / where(abs(x) > 0x1p32, abs(x), sqrt((x - 1) * (x + 1)));
  });
  ops["Atanh"] = function(Opcode::atanh, [](X x, X dy) { return dy / one_minus_square(x); });
}

}  // namespace

void add_unary_ops(Catalogue& ops) {
  ops["Identity"] = formula([](X x) { return x; }, [](X, X dy) { return dy; });
  ops["Abs"] = formula(abs, [](X x, X dy) { return dy * sign(x); });
  ops["Neg"] = formula([](X x) { return -x; }, [](X, X dy) { return -dy; });
  ops["Reciprocal"] = formula([](X x) { return 1 / x; }, [](X x, X dy) { return -dy / x / x; });
  ops["Sqrt"] = formula(sqrt, [](X x, X dy) { return dy / (2 * sqrt(x)); });
  ops["Exp"] = formula(exp, [](X x, X dy) { return dy * exp(x); });
  ops["Log"] = formula(log, [](X x, X dy) { return dy / x; });
  ops["Log1p"] = function(Opcode::log1p, [](X x, X dy) { return dy / (1 + x); });
  ops["Expm1"] = function(Opcode::expm1, [](X x, X dy) { return dy * exp(x); });
  ops["Erf"] = function(
      Opcode::erf, [](X x, X dy) { return dy * (2 * std::numbers::inv_sqrtpi * exp(-x * x)); });
  add_trigonometric_ops(ops);

  ops["Sign"] = formula([](X x) { return where(is_nan(x), x, sign(x)); });
  ops["Floor"] = formula(floor);
  ops["Ceil"] = formula(ceil);
  ops["Round"] = formula(round);
  ops["IsNaN"] = predicate([](X x, const CallView&) { return is_nan(x); });
  ops["IsInf"] = predicate(is_infinite);
  ops["Not"] = predicate([](X x, const CallView&) { return ~x; });
  ops["Cast"] = cast();
}

}  // namespace opconform::lowering
