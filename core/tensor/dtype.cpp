#include "core/tensor/dtype.hpp"

#include <limits>

namespace opconform {
namespace {

struct Traits {
  std::string_view name;
  int64_t size;
  FloatFormat format;
};

// In the order of the ABI's codes.
constexpr std::array<Traits, all_dtypes.size()> traits{{
    {"float32", 4, fp32_format},
    {"float16", 2, fp16_format},
    {"bfloat16", 2, bf16_format},
    {"float64", 8, fp64_format},
    {"int8", 1, {}},
    {"int16", 2, {}},
    {"int32", 4, {}},
    {"int64", 8, {}},
    {"uint8", 1, {}},
    {"uint16", 2, {}},
    {"uint32", 4, {}},
    {"uint64", 8, {}},
    {"bool", 1, {}},
}};

const Traits& traits_of(DType dtype) { return traits.at(static_cast<size_t>(dtype) - OC_FLOAT32); }

int64_t unused_bits(DType dtype) { return 64 - 8 * size_of(dtype); }

}  // namespace

std::string_view name_of(DType dtype) { return traits_of(dtype).name; }
int64_t size_of(DType dtype) { return traits_of(dtype).size; }
FloatFormat format_of(DType dtype) { return traits_of(dtype).format; }

int64_t lowest_integer(DType dtype) {
  return is_unsigned(dtype) ? 0 : std::numeric_limits<int64_t>::min() >> unused_bits(dtype);
}

uint64_t highest_integer(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return std::numeric_limits<uint64_t>::max() >>
         (unused_bits(dtype) + (is_unsigned(dtype) ? 0 : 1));
}

int64_t wrap_integer(DType dtype, int64_t value) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  const int64_t shift = unused_bits(dtype);
  const uint64_t high = static_cast<uint64_t>(value) << shift;
  return is_unsigned(dtype) ? static_cast<int64_t>(high >> shift)
                            : static_cast<int64_t>(high) >> shift;
}

std::string_view name_of(Precision precision) {
  constexpr std::array<std::string_view, 3> names{"fp32", "fp16", "bf16"};
  return names.at(static_cast<size_t>(precision));
}

DType dtype_of(Precision precision) {
  constexpr std::array dtypes{DType::float32, DType::float16, DType::bfloat16};
  return dtypes.at(static_cast<size_t>(precision));
}

}  // namespace opconform
