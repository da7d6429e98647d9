#include "plugins/lowering/expr.hpp"

#include <algorithm>
#include <utility>

namespace opconform::lowering {
namespace {

constexpr int64_t top_bit = std::numeric_limits<int64_t>::min();

Lane lane_of(oc_dtype dtype) { return sdk::is_floating(dtype) ? Lane::real : Lane::integer; }

Expr unary(Opcode opcode, Lane lane, const Expr& a) {
  return Expr({.instruction = {opcode, lane}, .operands = {a.node()}});
}

Lane common_lane(const Expr& a, const Expr& b) {
  return a.is_real() || b.is_real() ? Lane::real : Lane::integer;
}

bool are_unsigned(const Expr& a, const Expr& b) {
  return common_lane(a, b) == Lane::integer && (a.is_unsigned() || b.is_unsigned());
}

Expr binary(Opcode opcode, const Expr& a, const Expr& b, bool is_unsigned) {
  const Lane lane = common_lane(a, b);
  return Expr({.instruction = {opcode, lane},
               .is_unsigned = is_unsigned,
               .operands = {to_lane(lane, a).node(), to_lane(lane, b).node()}});
}

Expr binary(Opcode opcode, const Expr& a, const Expr& b) {
  return binary(opcode, a, b, are_unsigned(a, b));
}

/// Signed comparisons order uint64 correctly once the top bits are flipped.
Expr flip_top_bit(const Expr& a) { return binary(Opcode::bit_xor, a, top_bit, false); }

Expr compare(Opcode opcode, const Expr& a, const Expr& b) {
  if (are_unsigned(a, b)) return binary(opcode, flip_top_bit(a), flip_top_bit(b), false);
  return binary(opcode, a, b, false);
}

Expr zero_of(oc_dtype dtype) { return sdk::is_floating(dtype) ? Expr(0.0) : Expr(0); }

Expr load(const Tensor& tensor) {
  if (!tensor) return 0;
  return Expr({.instruction = {Opcode::load, lane_of(tensor.dtype)},
               .is_unsigned = tensor.dtype == OC_UINT64,
               .view = tensor.view(tensor.rank())});
}

}  // namespace

Expr::Expr(Node node) {
  for (const auto& operand : node.operands) {
    if (operand) node.depth = std::max(node.depth, operand->depth + 1);
  }
  node_ = std::make_shared<const Node>(std::move(node));
}

Expr::Expr(const Tensor& tensor) : Expr(load(tensor)) {}

Expr::Expr(double value)
    : Expr(Node{.instruction = {.real = static_cast<float>(value), .double_real = value}}) {}

Expr Expr::integer(int64_t value) {
  return Expr({.instruction = {.lane = Lane::integer, .integer = value}});
}

oc_dtype Expr::dtype() const {
  if (is_real()) return OC_FLOAT32;
  return is_unsigned() ? OC_UINT64 : OC_INT64;
}

Expr affine(int64_t offset, const Dims& strides) {
  return Expr(
      {.instruction = {Opcode::position, Lane::integer}, .view = {no_buffer, offset, strides}});
}

Expr coordinate(int64_t axis, int64_t rank) { return affine(0, with(Dims(rank, 0), axis, 1)); }

Expr position(const Tensor& tensor) {
  return affine(tensor.offset, tensor.view(tensor.rank()).strides);
}

Expr gather(const Tensor& tensor, const Expr& index) {
  if (!tensor || tensor.count() == 0) return zero_of(tensor.dtype);
  return Expr({.instruction = {Opcode::gather, lane_of(tensor.dtype)},
               .is_unsigned = tensor.dtype == OC_UINT64,
               .operands = {to_integer(index).node()},
               .view = {tensor.buffer}});
}

Expr operator-(const Expr& a) { return a * -1; }
Expr operator+(const Expr& a, const Expr& b) { return binary(Opcode::add, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return binary(Opcode::subtract, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return binary(Opcode::multiply, a, b); }

Expr operator/(const Expr& a, const Expr& b) {
  return binary(are_unsigned(a, b) ? Opcode::divide_unsigned : Opcode::divide, a, b);
}

Expr operator%(const Expr& a, const Expr& b) {
  return are_unsigned(a, b) ? a - a / b * b : binary(Opcode::remainder, a, b);
}

Expr floor_mod(const Expr& a, const Expr& b) {
  const Expr rest = a % b;
  return where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest);
}

Expr operator<(const Expr& a, const Expr& b) { return compare(Opcode::less, a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return compare(Opcode::less_equal, a, b); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr operator==(const Expr& a, const Expr& b) { return binary(Opcode::equal, a, b, false); }
Expr operator!=(const Expr& a, const Expr& b) { return ~(a == b); }
Expr operator&(const Expr& a, const Expr& b) { return binary(Opcode::minimum, a, b); }
Expr operator|(const Expr& a, const Expr& b) { return binary(Opcode::maximum, a, b); }
Expr operator~(const Expr& a) { return a == 0; }

Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  const Lane lane = common_lane(a, b);
  return Expr({.instruction = {Opcode::select, lane},
               .is_unsigned = are_unsigned(a, b),
               .operands = {to_lane(lane, condition).node(), to_lane(lane, a).node(),
                            to_lane(lane, b).node()}});
}

// NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
Expr is_nan(const Expr& a) { return a.is_real() ? a != a : Expr(0); }

Expr same(const Expr& a, const Expr& b) {
  return a.is_real() ? (a == b) | (is_nan(a) & is_nan(b)) : a == b;
}

Expr within(const Expr& index, int64_t extent) { return (index >= 0) & (index < extent); }

Expr min(const Expr& a, const Expr& b) {
  return are_unsigned(a, b) ? where(b < a, b, a) : binary(Opcode::minimum, a, b);
}

Expr max(const Expr& a, const Expr& b) {
  return are_unsigned(a, b) ? where(a < b, b, a) : binary(Opcode::maximum, a, b);
}

Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return min(max(x, low), high); }
Expr abs(const Expr& a) { return a.is_real() ? apply(Opcode::abs, a) : where(a < 0, -a, a); }
Expr sign(const Expr& a) { return (a > 0) - (a < 0); }
Expr square(const Expr& a) { return a * a; }

Expr apply(Opcode function, const Expr& a) { return unary(function, Lane::real, to_real(a)); }
Expr floor(const Expr& a) { return apply(Opcode::floor, a); }
Expr ceil(const Expr& a) { return -floor(-a); }
Expr round(const Expr& a) { return apply(Opcode::round, a); }
Expr sqrt(const Expr& a) { return apply(Opcode::sqrt, a); }
Expr exp(const Expr& a) { return apply(Opcode::exp, a); }
Expr log(const Expr& a) { return apply(Opcode::log, a); }
Expr tanh(const Expr& a) { return apply(Opcode::tanh, a); }
Expr pow(const Expr& a, const Expr& b) { return binary(Opcode::pow, to_real(a), b); }

Expr bit_and(const Expr& a, const Expr& b) { return binary(Opcode::bit_and, a, b); }
Expr bit_xor(const Expr& a, const Expr& b) { return binary(Opcode::bit_xor, a, b); }
Expr bit_or(const Expr& a, const Expr& b) { return bit_xor(a, b) + bit_and(a, b); }

Expr to_real(const Expr& a) {
  if (a.is_real()) return a;
  const Instruction& instruction = a.node()->instruction;
  if (instruction.opcode == Opcode::constant) return static_cast<double>(instruction.integer);
  Expr as_signed = unary(Opcode::to_real, Lane::real, a);
  if (!a.is_unsigned()) return as_signed;
  // Halve into the signed range, keeping the dropped bit so that the rounding stays correct.
  const Expr half = unary(Opcode::to_real, Lane::real, bit_or(a / 2, bit_and(a, 1)));
  return where(as_signed < 0, half * 2, as_signed);
}

Expr to_integer(const Expr& a) {
  return a.is_real() ? unary(Opcode::to_integer, Lane::integer, a) : a;
}

Expr to_unsigned(const Expr& a) {
  return a.is_real() ? to_integer(where(a >= 0x1p63, a - 0x1p64, a)) : a;
}

Expr to_lane(Lane lane, const Expr& a) { return lane == Lane::real ? to_real(a) : to_integer(a); }

Expr ordinal(const Expr& a) {
  if (!a.is_real()) return a.is_unsigned() ? flip_top_bit(a) : a;
  const Expr size = unary(Opcode::to_bits, Lane::integer, abs(a));
  // By its bits, since a device that flushes finds no subnormal below 0.
  const Expr is_positive = unary(Opcode::to_bits, Lane::integer, a) == size;
  return where(is_nan(a), std::numeric_limits<int64_t>::max(), where(is_positive, size, -size));
}

}  // namespace opconform::lowering
