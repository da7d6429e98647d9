// Binary floating-point formats, modelled on doubles.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace opconform {

// These run several times for each element judged, where std::ldexp and std::ilogb are too slow.

/// From the exponent of the smallest subnormal double on.
constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(exponent < -1022 ? uint64_t{1} << (exponent + 1074)
                                                : static_cast<uint64_t>(exponent + 1023) << 52U);
}

/// -1023 for zero and subnormals, and 1024 for what is not finite.
constexpr int exponent_of(double x) {
  return static_cast<int>((std::bit_cast<uint64_t>(x) >> 52U) & 0x7FFU) - 1023;
}

struct FloatFormat {
  /// What stands for a value beyond the largest finite one.
  enum class Overflow { infinity, nan, largest };
  /// A format without a zero has no sign either.
  enum class Zeros { both, positive, none };

  /// Bits of the significand, the hidden one included.
  int digits = 0;
  /// Of the largest finite value. This and the defaults below make an IEEE 754 format.
  int max_exponent = 0;
  /// Of the smallest normal value.
  int min_exponent = 1 - max_exponent;
  /// How many of the highest significands at `max_exponent` are not numbers.
  int reserved_significands = 0;
  Overflow overflow = Overflow::infinity;
  Zeros zeros = Zeros::both;

  double unit_roundoff() const { return power_of_two(-digits); }
  double max() const {
    return (2 - (1 + reserved_significands) * power_of_two(1 - digits)) *
           power_of_two(max_exponent);
  }
  double min_normal() const { return power_of_two(min_exponent); }
  double min_subnormal() const { return ulp(0); }
  /// The spacing of the format's values at x.
  double ulp(double x) const {
    return power_of_two(std::max(exponent_of(x), min_exponent) - digits + 1);
  }
  bool is_subnormal(double x) const;
  bool has_nan() const { return overflow != Overflow::largest; }

  /// To nearest, ties to even; past the largest finite value, as `overflow` says. Without a zero,
  /// what is not positive gives NaN, and the smallest value stands for all below it.
  double round(double x) const;
  /// Rounds once. Going through a double would round twice above 2^53.
  double round_integer(uint64_t magnitude) const;

  bool operator==(const FloatFormat&) const = default;
};

inline constexpr FloatFormat fp64_format{53, 1023};
inline constexpr FloatFormat fp32_format{24, 127};
inline constexpr FloatFormat tf32_format{11, 127};
inline constexpr FloatFormat fp16_format{11, 15};
inline constexpr FloatFormat bf16_format{8, 127};

inline constexpr FloatFormat e4m3fn_format{4, 8, -6, 1, FloatFormat::Overflow::nan};
inline constexpr FloatFormat e4m3fnuz_format{
    4, 7, -7, 0, FloatFormat::Overflow::nan, FloatFormat::Zeros::positive};
inline constexpr FloatFormat e5m2_format{3, 15};
inline constexpr FloatFormat e5m2fnuz_format{
    3, 15, -15, 0, FloatFormat::Overflow::nan, FloatFormat::Zeros::positive};
inline constexpr FloatFormat e8m0_format{
    1, 127, -127, 0, FloatFormat::Overflow::nan, FloatFormat::Zeros::none};
inline constexpr FloatFormat e2m3_format{4, 2, 0, 0, FloatFormat::Overflow::largest};
inline constexpr FloatFormat e3m2_format{3, 4, -2, 0, FloatFormat::Overflow::largest};
inline constexpr FloatFormat e2m1_format{2, 2, 0, 0, FloatFormat::Overflow::largest};

/// Between values and bit patterns, which lie in the low bits. Encoding rounds.
struct FloatEncoding {
  uint64_t (*encode)(double x) = nullptr;
  double (*decode)(uint64_t bits) = nullptr;
};

uint64_t to_fp64_bits(double x);
double from_fp64_bits(uint64_t bits);
uint64_t to_fp32_bits(double x);
double from_fp32_bits(uint64_t bits);
uint64_t to_fp16_bits(double x);
double from_fp16_bits(uint64_t bits);
uint64_t to_bf16_bits(double x);
double from_bf16_bits(uint64_t bits);
/// For a format of 8 bits or fewer. One without NaN encodes that as -0, as ml_dtypes does.
uint64_t to_small_bits(const FloatFormat& format, int bits, double x);
double from_small_bits(const FloatFormat& format, int bits, uint64_t code);

inline constexpr FloatEncoding fp64_encoding{to_fp64_bits, from_fp64_bits};
inline constexpr FloatEncoding fp32_encoding{to_fp32_bits, from_fp32_bits};
inline constexpr FloatEncoding fp16_encoding{to_fp16_bits, from_fp16_bits};
inline constexpr FloatEncoding bf16_encoding{to_bf16_bits, from_bf16_bits};
template <const FloatFormat& format, int bits>
inline constexpr FloatEncoding small_encoding{
    [](double x) { return to_small_bits(format, bits, x); },
    [](uint64_t code) { return from_small_bits(format, bits, code); }};

}  // namespace opconform
