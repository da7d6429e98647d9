// Element types, and the precisions that a case runs in.
#pragma once

#include <array>
#include <cstdint>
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
};

inline constexpr std::array all_dtypes{
    DType::float32, DType::float16, DType::bfloat16, DType::float64, DType::int8,
    DType::int16,   DType::int32,   DType::int64,    DType::uint8,   DType::uint16,
    DType::uint32,  DType::uint64,  DType::boolean};

constexpr bool is_dtype_code(int32_t code) { return code >= OC_FLOAT32 && code <= OC_BOOL; }
constexpr bool is_floating(DType dtype) { return dtype <= DType::float64; }
/// bool counts as unsigned.
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::uint8; }

std::string_view name_of(DType dtype);
int64_t size_of(DType dtype);
/// Of a floating type.
FloatFormat format_of(DType dtype);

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
