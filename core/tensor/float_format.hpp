// Binary floating-point formats, modelled on doubles.
#pragma once

#include <cstdint>

namespace opconform {

struct FloatFormat {
  int digits = 0;        ///< Bits of the significand, the hidden one included.
  int max_exponent = 0;  ///< Of the largest finite value. The smallest normal has 1 - max_exponent.

  double unit_roundoff() const;
  double max() const;
  double min_normal() const;
  double min_subnormal() const;
  /// The spacing of the format's values at x.
  double ulp(double x) const;
  bool is_subnormal(double x) const;

  /// To nearest, ties to even; past the largest finite value, to infinity.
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

uint16_t to_fp16_bits(double x);
double from_fp16_bits(uint16_t bits);
uint16_t to_bf16_bits(double x);
double from_bf16_bits(uint16_t bits);

}  // namespace opconform
