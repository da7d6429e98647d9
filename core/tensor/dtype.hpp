// Element types, and the precisions that a case runs in.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <opconform/abi.h>

#include "core/tensor/float_format.hpp"

namespace opconform {

enum class DType : int32_t {
  float32 = OC_FLOAT32,
  float16 = OC_FLOAT16,
  bfloat16 = OC_BFLOAT16,
  float64 = OC_FLOAT64,
  int8 = OC_INT8,
  int16 = OC_INT16,
  int32 = OC_INT32,
  int64 = OC_INT64,
  uint8 = OC_UINT8,
  uint16 = OC_UINT16,
  uint32 = OC_UINT32,
  uint64 = OC_UINT64,
  boolean = OC_BOOL,
  float8_e4m3fn = OC_FLOAT8_E4M3FN,
  float8_e4m3fnuz = OC_FLOAT8_E4M3FNUZ,
  float8_e5m2 = OC_FLOAT8_E5M2,
  float8_e5m2fnuz = OC_FLOAT8_E5M2FNUZ,
  float8_e8m0fnu = OC_FLOAT8_E8M0FNU,
  float6_e2m3fn = OC_FLOAT6_E2M3FN,
  float6_e3m2fn = OC_FLOAT6_E3M2FN,
  float4_e2m1fn = OC_FLOAT4_E2M1FN,
  int4 = OC_INT4,
  uint4 = OC_UINT4,
  int2 = OC_INT2,
  uint2 = OC_UINT2,
};

enum class DTypeKind { floating, signed_integer, unsigned_integer, boolean };

/// The bytes that an output is filled with before its first run, and before every later one. They
/// differ within each element, so one that keeps both was never written. A floating type reads the
/// first as NaN if it has one, and the second as large and finite, since fmax swallows a NaN.
using Poisons = std::array<std::byte, 2>;

inline constexpr Poisons usual_poisons{std::byte{0xFF}, std::byte{0x7B}};
inline constexpr Poisons fnuz_poisons{std::byte{0x80}, std::byte{0x7B}};
inline constexpr Poisons e8m0_poisons{std::byte{0xFF}, std::byte{0xFB}};
inline constexpr Poisons sub_byte_poisons{std::byte{0xFF}, std::byte{0x55}};

/// All that the harness knows of a dtype.
struct DTypeRow {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  /// Of one element in memory.
  int bits;
  Poisons poisons;
  /// The values and the bit patterns of a floating type.
  FloatFormat format;
  FloatEncoding encoding;
  /// Where NumPy lacks the type: one that holds all its values, for .npy files.
  std::optional<DType> numpy_stand_in;
};

template <const FloatFormat& format, int bits>
constexpr DTypeRow small_float_row(DType dtype, std::string_view name, Poisons poisons) {
  return {dtype,   name,   DTypeKind::floating,          bits,
          poisons, format, small_encoding<format, bits>, DType::float32};
}

constexpr DTypeRow small_integer_row(DType dtype, std::string_view name, DTypeKind kind, int bits) {
  return {dtype, name, kind, bits, sub_byte_poisons, {}, {}, DType::int8};
}

/// By ABI code, from 1.
inline constexpr std::array dtype_table{
    DTypeRow{DType::float32, "float32", DTypeKind::floating, 32, usual_poisons, fp32_format,
             fp32_encoding},
    DTypeRow{DType::float16, "float16", DTypeKind::floating, 16, usual_poisons, fp16_format,
             fp16_encoding},
    DTypeRow{DType::bfloat16, "bfloat16", DTypeKind::floating, 16, usual_poisons, bf16_format,
             bf16_encoding, DType::float32},
    DTypeRow{DType::float64, "float64", DTypeKind::floating, 64, usual_poisons, fp64_format,
             fp64_encoding},
    DTypeRow{DType::int8, "int8", DTypeKind::signed_integer, 8, usual_poisons},
    DTypeRow{DType::int16, "int16", DTypeKind::signed_integer, 16, usual_poisons},
    DTypeRow{DType::int32, "int32", DTypeKind::signed_integer, 32, usual_poisons},
    DTypeRow{DType::int64, "int64", DTypeKind::signed_integer, 64, usual_poisons},
    DTypeRow{DType::uint8, "uint8", DTypeKind::unsigned_integer, 8, usual_poisons},
    DTypeRow{DType::uint16, "uint16", DTypeKind::unsigned_integer, 16, usual_poisons},
    DTypeRow{DType::uint32, "uint32", DTypeKind::unsigned_integer, 32, usual_poisons},
    DTypeRow{DType::uint64, "uint64", DTypeKind::unsigned_integer, 64, usual_poisons},
    DTypeRow{DType::boolean, "bool", DTypeKind::boolean, 8, usual_poisons},
    small_float_row<e4m3fn_format, 8>(DType::float8_e4m3fn, "float8_e4m3fn", usual_poisons),
    small_float_row<e4m3fnuz_format, 8>(DType::float8_e4m3fnuz, "float8_e4m3fnuz", fnuz_poisons),
    small_float_row<e5m2_format, 8>(DType::float8_e5m2, "float8_e5m2", usual_poisons),
    small_float_row<e5m2fnuz_format, 8>(DType::float8_e5m2fnuz, "float8_e5m2fnuz", fnuz_poisons),
    small_float_row<e8m0_format, 8>(DType::float8_e8m0fnu, "float8_e8m0fnu", e8m0_poisons),
    small_float_row<e2m3_format, 6>(DType::float6_e2m3fn, "float6_e2m3fn", sub_byte_poisons),
    small_float_row<e3m2_format, 6>(DType::float6_e3m2fn, "float6_e3m2fn", sub_byte_poisons),
    small_float_row<e2m1_format, 4>(DType::float4_e2m1fn, "float4_e2m1fn", sub_byte_poisons),
    small_integer_row(DType::int4, "int4", DTypeKind::signed_integer, 4),
    small_integer_row(DType::uint4, "uint4", DTypeKind::unsigned_integer, 4),
    small_integer_row(DType::int2, "int2", DTypeKind::signed_integer, 2),
    small_integer_row(DType::uint2, "uint2", DTypeKind::unsigned_integer, 2),
};

inline constexpr auto all_dtypes = [] {
  std::array<DType, dtype_table.size()> dtypes{};
  for (size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = dtype_table[i].dtype;
  return dtypes;
}();

/// A code from outside must pass this before it is cast to a DType.
constexpr bool is_dtype_code(int32_t code) { return code >= 1 && code <= std::ssize(dtype_table); }

constexpr const DTypeRow& row_of(DType dtype) {
  return dtype_table[static_cast<size_t>(dtype) - 1];
}

constexpr std::string_view name_of(DType dtype) { return row_of(dtype).name; }
constexpr int bits_of(DType dtype) { return row_of(dtype).bits; }
constexpr Poisons poisons_of(DType dtype) { return row_of(dtype).poisons; }
/// Of a floating type.
constexpr FloatFormat format_of(DType dtype) { return row_of(dtype).format; }
constexpr bool is_floating(DType dtype) { return row_of(dtype).kind == DTypeKind::floating; }
/// Of the ABI's small-types extension. Such a type holds values, and nothing is computed in it.
constexpr bool is_small(DType dtype) {
  return (OC_ALL_SMALL_TYPES & OC_BIT(static_cast<int>(dtype))) != 0;
}
constexpr bool is_small_float(DType dtype) { return is_floating(dtype) && is_small(dtype); }
/// Of 16 bits or more: one that can be a call's precision, and have a gradient.
constexpr bool is_wide_float(DType dtype) { return is_floating(dtype) && !is_small(dtype); }
/// bool counts as unsigned.
constexpr bool is_unsigned(DType dtype) {
  const DTypeKind kind = row_of(dtype).kind;
  return kind == DTypeKind::unsigned_integer || kind == DTypeKind::boolean;
}

/// The range of an integer type or bool.
int64_t lowest_integer(DType dtype);
uint64_t highest_integer(DType dtype);
/// The low bits of `value` as the type reads them; for bool, whether it is not zero.
int64_t wrap_integer(DType dtype, int64_t value);

/// From the finest to the coarsest.
enum class Precision { fp32, fp16, bf16 };

inline constexpr std::array all_precisions{Precision::fp32, Precision::fp16, Precision::bf16};

std::string_view name_of(Precision precision);
DType dtype_of(Precision precision);

}  // namespace opconform
