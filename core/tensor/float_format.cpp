#include "core/tensor/float_format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace opconform {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

double overflowed(const FloatFormat& format) {
  if (format.overflow == FloatFormat::Overflow::largest) return format.max();
  return format.overflow == FloatFormat::Overflow::nan ? std::numeric_limits<double>::quiet_NaN()
                                                       : infinity;
}

// A NaN keeps its fraction in the leading bits of a double's, as a hardware conversion does. It is
// moved bit by bit, so that a signalling one stays so and every pattern can reach a backend.
double nan_with(bool is_negative, uint64_t fraction, unsigned width) {
  return std::bit_cast<double>((is_negative ? uint64_t{0xFFF} : uint64_t{0x7FF}) << 52U |
                               fraction << (52 - width));
}

uint64_t fraction_of_nan(double nan, unsigned width) {
  const uint64_t fraction = std::bit_cast<uint64_t>(nan) << 12U >> (64 - width);
  return fraction != 0 ? fraction : uint64_t{1} << (width - 1);
}

}  // namespace

bool FloatFormat::is_subnormal(double x) const { return x != 0 && std::abs(x) < min_normal(); }

double FloatFormat::round(double x) const {
  if (*this == fp64_format || std::isnan(x)) return x;
  if (zeros == Zeros::none && x < min_normal())
    return x > 0 ? min_normal() : std::numeric_limits<double>::quiet_NaN();
  if (exponent_of(x) > max_exponent) return std::copysign(overflowed(*this), x);
  // Next to `shift` the spacing of doubles is this format's ulp, so the addition does the rounding.
  const double shift = 0x1p52 * ulp(x);
  const double magnitude = (std::abs(x) + shift) - shift;
  if (magnitude == 0 && zeros == Zeros::positive) return 0;
  return std::copysign(magnitude > max() ? overflowed(*this) : magnitude, x);
}

double FloatFormat::round_integer(uint64_t magnitude) const {
  constexpr uint64_t dropped = 0x7FF;
  if (*this != fp64_format && magnitude >= (uint64_t{1} << 53U) && (magnitude & dropped) != 0) {
    // A sticky bit in place of those that a double cannot hold keeps the direction of a near tie.
    magnitude = (magnitude & ~dropped) | (dropped + 1);
  }
  return round(static_cast<double>(magnitude));
}

uint64_t to_small_bits(const FloatFormat& format, int bits, double x) {
  const double value = format.round(x);
  if (format.zeros == FloatFormat::Zeros::none)
    return std::isnan(value) ? 0xFF : exponent_of(value) - format.min_exponent;
  const uint64_t sign_bit = uint64_t{1} << (bits - 1);
  const uint64_t sign = std::signbit(value) ? sign_bit : 0;
  const unsigned width = format.digits - 1;
  const uint64_t top_exponent = (sign_bit - 1) >> width << width;
  if (std::isinf(value)) return sign | top_exponent;
  if (std::isnan(value)) {
    if (format.zeros == FloatFormat::Zeros::positive || !format.has_nan()) return sign_bit;
    if (format.overflow == FloatFormat::Overflow::nan) return sign | (sign_bit - 1);
    return sign | top_exponent | fraction_of_nan(value, width);
  }
  const auto significand = static_cast<uint64_t>(std::abs(value) / format.ulp(value));
  const uint64_t exponent = std::max(exponent_of(value) - format.min_exponent, 0);
  return sign | ((exponent << width) + significand);
}

double from_small_bits(const FloatFormat& format, int bits, uint64_t code) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  if (format.zeros == FloatFormat::Zeros::none)
    return code == 0xFF ? nan : power_of_two(static_cast<int>(code) + format.min_exponent);
  const uint64_t sign_bit = uint64_t{1} << (bits - 1);
  if (code == sign_bit && format.zeros == FloatFormat::Zeros::positive) return nan;
  const bool is_negative = (code & sign_bit) != 0;
  const unsigned width = format.digits - 1;
  const uint64_t hidden_bit = uint64_t{1} << width;
  const uint64_t fraction = code % hidden_bit;
  const auto exponent = static_cast<int>(code % sign_bit >> width);
  const auto significand = static_cast<double>(fraction + (exponent > 0 ? hidden_bit : 0));
  const double size =
      significand * format.min_subnormal() * power_of_two(std::max(exponent - 1, 0));
  // A fraction of zero makes that an infinity.
  if (size > format.max()) return nan_with(is_negative, fraction, width);
  return is_negative ? -size : size;
}

uint64_t to_fp64_bits(double x) { return std::bit_cast<uint64_t>(x); }
double from_fp64_bits(uint64_t bits) { return std::bit_cast<double>(bits); }

uint64_t to_fp32_bits(double x) { return std::bit_cast<uint32_t>(static_cast<float>(x)); }
double from_fp32_bits(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

uint64_t to_fp16_bits(double x) {
  const unsigned sign = std::signbit(x) ? 0x8000U : 0U;
  const double magnitude = std::abs(fp16_format.round(x));
  if (std::isnan(x)) return sign | 0x7C00U | fraction_of_nan(x, 10);
  if (std::isinf(magnitude)) return sign | 0x7C00U;
  // The hidden bit of a normal value carries into the exponent field, which is therefore one short.
  const auto significand = static_cast<unsigned>(magnitude / fp16_format.ulp(magnitude));
  const auto exponent = static_cast<unsigned>(std::max(exponent_of(magnitude), -14) + 14);
  return sign | ((exponent << 10U) + significand);
}

double from_fp16_bits(uint64_t bits) {
  const int exponent = static_cast<int>((bits >> 10U) & 0x1FU);
  const int fraction = static_cast<int>(bits & 0x3FFU);
  double magnitude = fraction * 0x1p-24;
  if (exponent == 0x1F) {
    if (fraction != 0) return nan_with((bits & 0x8000U) != 0, fraction, 10);
    magnitude = infinity;
  } else if (exponent != 0) {
    magnitude = (fraction + 0x400) * power_of_two(exponent - 25);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

uint64_t to_bf16_bits(double x) {
  if (std::isnan(x)) return (std::signbit(x) ? 0xFF80U : 0x7F80U) | fraction_of_nan(x, 7);
  return to_fp32_bits(bf16_format.round(x)) >> 16U;
}

double from_bf16_bits(uint64_t bits) {
  if ((bits & 0x7FFFU) > 0x7F80U) return nan_with((bits & 0x8000U) != 0, bits & 0x7FU, 7);
  return from_fp32_bits(bits << 16U);
}

}  // namespace opconform
