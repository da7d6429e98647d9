#include "plugins/lowering/small_types.hpp"

#include <cmath>
#include <numeric>

namespace opconform::lowering {
namespace {

constexpr int64_t no_code = -1;

struct Minifloat {
  /// What the fields of a positive code stand for, even if the type gives it another meaning.
  double level(int64_t code) const {
    if (fraction_bits == 0) return std::ldexp(1.0, static_cast<int>(code) - bias);
    const auto exponent = static_cast<int>(code >> fraction_bits);
    const double fraction =
        std::ldexp(static_cast<double>(code % (1 << fraction_bits)), -fraction_bits);
    return exponent == 0 ? std::ldexp(fraction, 1 - bias)
                         : std::ldexp(1 + fraction, exponent - bias);
  }

  int fraction_bits = 0;
  int bias = 0;
  int64_t sign_bit = 0;
  /// The codes of the largest finite value, of NaN, and of infinity.
  int64_t largest = 0;
  int64_t nan = no_code;
  int64_t infinite = no_code;
};

Minifloat minifloat_of(oc_dtype dtype) {
  switch (dtype) {
    case OC_FLOAT8_E4M3FN:
      return {3, 7, 0x80, 0x7E, 0x7F};
    case OC_FLOAT8_E4M3FNUZ:
      return {3, 8, 0x80, 0x7F, 0x80};
    case OC_FLOAT8_E5M2:
      return {2, 15, 0x80, 0x7B, 0x7E, 0x7C};
    case OC_FLOAT8_E5M2FNUZ:
      return {2, 16, 0x80, 0x7F, 0x80};
    case OC_FLOAT8_E8M0FNU:
      return {0, 127, 0x100, 0xFE, 0xFF};
    case OC_FLOAT6_E2M3FN:
      return {3, 1, 0x20, 0x1F};
    case OC_FLOAT6_E3M2FN:
      return {2, 3, 0x20, 0x1F};
    case OC_FLOAT4_E2M1FN:
      return {1, 1, 0x8, 0x7};
    default:
      sdk::decline_code("dtype", dtype);
  }
}

std::vector<double> values_by_code(const Minifloat& type, int64_t bits) {
  std::vector<double> values;
  for (int64_t code = 0; code < int64_t{1} << bits; ++code) {
    const int64_t size = code % type.sign_bit;
    const bool is_number = code != type.nan && size <= type.largest;
    const double value =
        is_number ? type.level(size) : (size == type.infinite ? infinity : std::nan(""));
    values.push_back(code == size ? value : -value);
  }
  return values;
}

// Entry i is where level i gives way to the next. Each table has 256, so that one program serves.
struct Boundaries {
  Boundaries(const Minifloat& type, SmallRounding rounding) {
    for (int64_t code = 0; code <= type.largest; ++code) {
      const double low = type.level(code);
      const double high = type.level(code + 1);
      at[code] = rounding == SmallRounding::up
                     ? low
                     : (rounding == SmallRounding::down ? high : (low + high) / 2);
      const bool goes_up =
          rounding == SmallRounding::nearest_even ? code % 2 == 1 : rounding != SmallRounding::up;
      ties_up[code] = goes_up ? 1 : 0;
    }
  }

  std::vector<double> at = std::vector<double>(256, infinity);
  Dims ties_up = Dims(256, 0);
};

// By level, for positive values and then for negative ones. The level after the largest overflows.
Dims codes_by_level(const Minifloat& type) {
  Dims codes;
  for (const int64_t sign : {int64_t{0}, type.sign_bit}) {
    for (int64_t level = 0; level < 256; ++level) {
      int64_t code = std::min(level, type.largest) + sign;
      if (level > type.largest && type.nan != no_code)
        code = type.infinite != no_code ? type.infinite + sign : type.nan;
      // Such a type has its NaN where others have -0.
      if (level == 0 && code == type.nan) code = 0;
      codes.push_back(code);
    }
  }
  return codes;
}

Expr code_of_real(Builder& builder, oc_dtype dtype, const Tensor& x, SmallRounding rounding) {
  const Minifloat type = minifloat_of(dtype);
  const Boundaries boundaries(type, rounding);
  const Tensor at = builder.table(boundaries.at);
  const Expr size = abs(x);
  Expr found = 0;
  for (int64_t step = 128; step > 0; step /= 2)
    found = found + where(size > gather(at, found + (step - 1)), step, 0);
  const Tensor below = builder.evaluate(x.shape, found);
  const Expr level =
      below + where(size == gather(at, below), gather(builder.table(boundaries.ties_up), below), 0);
  const Expr is_negative = (x < 0) | (1 / x < 0);
  const Expr code = gather(builder.table(codes_by_level(type)), level + where(is_negative, 256, 0));
  const Expr is_lost = dtype == OC_FLOAT8_E8M0FNU ? ~(x >= type.level(0)) : is_nan(x);
  return where(is_lost, std::max<int64_t>(type.nan, 0), code);
}

Tensor powers_of_two(Builder& builder, int64_t step, int64_t count) {
  Dims powers;
  for (int64_t i = 0; i < count; ++i) powers.push_back(int64_t{1} << (i * step));
  return builder.table(powers);
}

// The shortest run of whole bytes that is also one of whole codes is a word.
void pack_codes(Builder& builder, const Tensor& codes, int64_t bits, const Tensor& bytes) {
  const int64_t word_bits = std::lcm(bits, 8);
  const Dims loop{ceil_div(codes.count() * bits, word_bits), word_bits / bits};
  const Tensor words = builder.reduced(
      {loop[0], 1}, loop,
      gather(codes, affine(0, {loop[1], 1})) * powers_of_two(builder, bits, loop[1]));
  const Expr byte = coordinate(0, 1);
  builder.map(bytes, gather(words, byte / (word_bits / 8)) /
                         gather(powers_of_two(builder, 8, word_bits / 8), byte % (word_bits / 8)));
}

}  // namespace

oc_dtype staged_dtype(oc_dtype dtype) {
  if (!sdk::is_small(dtype)) return dtype;
  return sdk::is_small_float(dtype) ? OC_FLOAT32 : OC_INT8;
}

Tensor unpack_codes(Builder& builder, const Tensor& bytes, int64_t bits, int64_t count) {
  if (bits == 8) return bytes.reshaped({bytes.count()}).sliced(0, 0, count);
  const Expr first_bit = coordinate(0, 1) * bits;
  const Expr at = first_bit / 8 + bytes.offset;
  const Expr pair = gather(bytes, at) + gather(bytes, at + 1) * 256;
  Tensor codes = builder.temporary({count}, OC_UINT8);
  builder.map(codes, bit_and(pair / gather(powers_of_two(builder, 1, 8), bit_and(first_bit, 7)),
                             (1 << bits) - 1));
  return codes;
}

void decode_small(Builder& builder, oc_dtype dtype, const Tensor& bytes, const Tensor& staged) {
  const int64_t bits = sdk::bits_of(dtype);
  const Tensor codes = unpack_codes(builder, bytes, bits, staged.count());
  const Tensor values = staged.reshaped({staged.count()});
  if (sdk::is_small_float(dtype))
    return builder.map(values,
                       gather(builder.table(values_by_code(minifloat_of(dtype), bits)), codes));
  const int64_t sign = sdk::is_unsigned(dtype) ? 0 : int64_t{1} << (bits - 1);
  builder.map(values, bit_xor(codes, sign) - sign);
}

void encode_small(Builder& builder, oc_dtype dtype, const Tensor& staged, const Tensor& bytes,
                  SmallRounding rounding) {
  const int64_t bits = sdk::bits_of(dtype);
  const Tensor values = staged.reshaped({staged.count()});
  const Expr code = sdk::is_small_float(dtype) ? code_of_real(builder, dtype, values, rounding)
                                               : bit_and(values, (1 << bits) - 1);
  if (bits == 8) return builder.map(bytes, code);
  pack_codes(builder, builder.evaluate(values.shape, code), bits, bytes);
}

Expr saturated_small(const Expr& x, oc_dtype dtype) {
  const Minifloat type = minifloat_of(dtype);
  const double highest = type.level(type.largest);
  const double lowest = dtype == OC_FLOAT8_E8M0FNU ? type.level(0) : -highest;
  return where(x > highest, highest, where(x < lowest, lowest, x));
}

}  // namespace opconform::lowering
