// What every row of the table must keep, so that a new row is tested as soon as it is there.
#include "core/tensor/dtype.hpp"

#include <cmath>
#include <limits>

#include <gtest/gtest.h>

#include "core/tensor/npy.hpp"
#include "core/tensor/packing.hpp"
#include "core/tensor/slots.hpp"

namespace opconform {
namespace {

template <typename Integer>
void expect_like(DType dtype) {
  using Limits = std::numeric_limits<Integer>;
  SCOPED_TRACE(name_of(dtype));
  EXPECT_FALSE(is_floating(dtype));
  EXPECT_EQ(is_unsigned(dtype), !Limits::is_signed);
  EXPECT_EQ(byte_size({dtype, {3}}), 3 * sizeof(Integer));
  EXPECT_EQ(lowest_integer(dtype), int64_t{Limits::min()});
  EXPECT_EQ(highest_integer(dtype), uint64_t{Limits::max()});
  constexpr int64_t wide = -0x0123'4567'0123'4567;
  EXPECT_EQ(wrap_integer(dtype, wide), static_cast<int64_t>(static_cast<Integer>(wide)));
}

double lowest_sign(const FloatFormat& format) {
  return format.zeros == FloatFormat::Zeros::none ? 1 : -1;
}

TEST(DTypes, EachCodeOfASmallFloatComesBackFromItsValue) {
  for (const DTypeRow& row : dtype_table) {
    for (uint64_t code = 0; is_small_float(row.dtype) && code >> row.bits == 0; ++code)
      EXPECT_EQ(row.encoding.encode(row.encoding.decode(code)), code) << row.name;
  }
}

TEST(DTypes, IntegersAreThoseOfTheLanguage) {
  expect_like<int8_t>(DType::int8);
  expect_like<int16_t>(DType::int16);
  expect_like<int32_t>(DType::int32);
  expect_like<int64_t>(DType::int64);
  expect_like<uint8_t>(DType::uint8);
  expect_like<uint16_t>(DType::uint16);
  expect_like<uint32_t>(DType::uint32);
  expect_like<uint64_t>(DType::uint64);
  expect_like<bool>(DType::boolean);
}

TEST(DTypes, OnlyCodesWithARowAreKnown) {
  for (const DType dtype : all_dtypes) EXPECT_TRUE(is_dtype_code(static_cast<int32_t>(dtype)));
  for (const int32_t code : {-1, 0, OC_UINT2 + 1}) EXPECT_FALSE(is_dtype_code(code)) << code;
}

TEST(DTypes, AnEncodingHoldsTheLimitsOfItsFormat) {
  for (const DTypeRow& row : dtype_table) {
    if (row.kind != DTypeKind::floating) continue;
    const FloatFormat& format = row.format;
    for (const double x :
         {format.max(), lowest_sign(format) * format.min_normal(), format.min_subnormal()}) {
      const uint64_t code = row.encoding.encode(x);
      EXPECT_EQ(code >> (row.bits - 1) >> 1U, 0) << row.name;
      EXPECT_EQ(row.encoding.decode(code), x) << row.name;
    }
  }
}

TEST(DTypes, ThePoisonsDifferInEverySlotAndSpoilAFloatingResult) {
  for (const DTypeRow& row : dtype_table) {
    SCOPED_TRACE(row.name);
    const TensorType type{row.dtype, {8}};
    const Bytes first(byte_size(type), row.poisons[0]);
    const Bytes second(byte_size(type), row.poisons[1]);
    for (int64_t slot = 0; slot < 8; ++slot) {
      EXPECT_NE(read_slot(first, slot, row.bits), read_slot(second, slot, row.bits));
    }
    if (row.kind != DTypeKind::floating || !row.format.has_nan()) continue;
    EXPECT_TRUE(std::isnan(unpack(type, first)[0]));
    const double large = std::abs(unpack(type, second)[0]);
    EXPECT_TRUE(large > std::sqrt(row.format.max()) && large <= row.format.max()) << large;
  }
}

TEST(DTypes, AnNpyFileKeepsTheExtremesOfEach) {
  for (const DTypeRow& row : dtype_table) {
    Tensor tensor({row.dtype, {2}});
    if (tensor.is_floating()) {
      tensor.set(0, lowest_sign(row.format) * row.format.max());
      tensor.set(1, row.format.min_subnormal());
    } else {
      tensor.set_integer(0, lowest_integer(row.dtype));
      tensor.set_integer(1, static_cast<int64_t>(highest_integer(row.dtype)));
    }
    const Tensor back = parse_npy(to_npy(tensor));
    EXPECT_EQ(back.reals(), tensor.reals()) << row.name;
    EXPECT_EQ(back.integers(), tensor.integers()) << row.name;
  }
}

}  // namespace
}  // namespace opconform
