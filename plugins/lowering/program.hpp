// The scalar programs that a device evaluates at each point of a loop.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace opconform::lowering {

/// Every value is a `real` (IEEE binary32, subnormals kept) or an `integer` (64-bit two's
/// complement, wrapping). Floating buffers are read and written as reals, all others as integers.
/// In a plan that `is_double`, a real is binary64, and `to_bits` and `from_bits` take all 64.
enum class Lane : uint8_t { real, integer };

/// An instruction's operands are called a, b and c. No instruction may trap, whatever its operands:
/// both sides of a select are evaluated.
enum class Opcode : uint8_t {
  // Sources, of either lane. Reading widens exactly: signed types are sign-extended, unsigned ones
  // and bool zero-extended, and uint64 keeps its bits.
  constant,  ///< Instruction::real or Instruction::integer.
  load,      ///< The element of Loop::views[source] at this point.
  position,  ///< Integer: the element number that Loop::views[source] gives, with nothing read.
  gather,    ///< Element a (an integer) of Plan::buffers[source]; +0 if a is outside [0, count).

  // Either lane; the operands and the result share it. Each real result is rounded on its own, to
  // nearest even: no contraction into fused multiply-adds, no reassociation.
  add,
  subtract,
  multiply,
  divide,      ///< Integers: truncates; a / 0 = 0, and INT64_MIN / -1 = INT64_MIN.
  remainder,   ///< C's fmod or %, with the sign of a. Integers: a % 0 = 0 and a % -1 = 0.
  minimum,     ///< Reals: NaN if either is NaN; either zero for a pair of zeros.
  maximum,     ///< Likewise.
  less,        ///< 1 or 0, in the operands' lane (so 1.0 or 0.0 for reals). 0 if either is NaN.
  less_equal,  ///< Likewise.
  equal,       ///< Likewise.
  select,      ///< a != 0 ? b : c, bit for bit. a is never NaN.

  // Reals only, with C's results for NaN, infinities, zeros and arguments outside the domain.
  // From `exp` on they need only be within about 2 ulp, over the whole range.
  abs,
  floor,
  round,  ///< Halves go to even.
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  pow,
  erf,
  normal_cdf,  ///< y = erfc(-a / sqrt 2) / 2, within (6 + 2 |log y|) ulp. A subnormal y may be 0.
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,

  // Integers only.
  bit_and,
  bit_xor,
  divide_unsigned,  ///< a and b as uint64; a / 0 = 0.

  // Between the lanes.
  to_real,     ///< The signed integer a, rounded to nearest even.
  to_integer,  ///< The real a, truncated. Any value if it is NaN or outside int64.
  to_bits,     ///< The 32 bits of the real a, zero-extended.
  from_bits,   ///< The real whose bits are the low 32 of the integer a.
};

/// How many of a, b and c the opcode uses.
int operand_count(Opcode opcode);

/// No program needs more slots than this in either lane.
inline constexpr int max_slots = 32;

struct Instruction {
  Opcode opcode = Opcode::constant;
  Lane lane = Lane::real;  ///< Of the result.
  /// a, b and c, as the numbers of earlier instructions. Unused ones are -1.
  std::array<int, 3> operands{-1, -1, -1};
  int source = -1;  ///< For load, position and gather.
  float real = 0;
  double double_real = 0;  ///< The same constant, for a plan that `is_double`.
  int64_t integer = 0;
  /// A register allocation, for interpreters: where to keep the result, among the slots of its
  /// lane. It is never the slot of one of its own operands, and what a step writes stays to the
  /// end.
  int slot = 0;
};

/// Straight-line code in single-assignment form, without dead instructions. Sizes and attributes
/// reach it as constants, so a device that generates code must pass those as arguments.
using Program = std::vector<Instruction>;

}  // namespace opconform::lowering
