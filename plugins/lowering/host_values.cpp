#include "plugins/lowering/host_values.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

namespace opconform::lowering {
namespace {

template <typename T>
T element(const void* elements, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(elements) + index * sizeof(T), sizeof(T));
  return value;
}

float widen_half(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFFU;
  float value = std::numeric_limits<float>::quiet_NaN();
  if (magnitude < 0x0400U) {
    value = static_cast<float>(magnitude) * 0x1p-24F;
  } else if (magnitude < 0x7C00U) {
    value = std::bit_cast<float>(magnitude << 13U) * 0x1p112F;
  } else if (magnitude == 0x7C00U) {
    value = std::numeric_limits<float>::infinity();
  }
  return magnitude == bits ? value : -value;
}

int64_t integer_element(oc_dtype dtype, const void* elements, int64_t index) {
  switch (dtype) {
    case OC_INT8:
      return element<int8_t>(elements, index);
    case OC_INT16:
      return element<int16_t>(elements, index);
    case OC_INT32:
      return element<int32_t>(elements, index);
    case OC_UINT8:
    case OC_BOOL:
      return element<uint8_t>(elements, index);
    case OC_UINT16:
      return element<uint16_t>(elements, index);
    case OC_UINT32:
      return element<uint32_t>(elements, index);
    case OC_INT64:
    case OC_UINT64:
      return element<int64_t>(elements, index);
    default:
      sdk::decline_code("dtype", dtype);
  }
}

template <typename T>
std::vector<T> host_elements(const sdk::TensorView& operand) {
  if (!operand || operand.element_count() == 0) return {};
  if (!operand.has_values()) {
    throw std::invalid_argument("an operand that decides the geometry came without its values");
  }
  const oc_dtype dtype = operand.dtype();
  const void* values = operand.raw().values;
  std::vector<T> elements(operand.element_count());
  for (int64_t i = 0; i < operand.element_count(); ++i) {
    elements[i] = sdk::is_floating(dtype) ? static_cast<T>(widen(dtype, values, i))
                                          : static_cast<T>(integer_element(dtype, values, i));
  }
  return elements;
}

}  // namespace

double widen(oc_dtype dtype, const void* elements, int64_t index) {
  if (dtype == OC_FLOAT64) return element<double>(elements, index);
  if (dtype == OC_FLOAT32) return element<float>(elements, index);
  if (dtype != OC_FLOAT16 && dtype != OC_BFLOAT16) sdk::decline_code("dtype", dtype);
  const auto bits = element<uint16_t>(elements, index);
  return dtype == OC_FLOAT16 ? widen_half(bits) : std::bit_cast<float>(uint32_t{bits} << 16U);
}

Dims host_integers(const sdk::TensorView& operand) { return host_elements<int64_t>(operand); }

std::vector<double> host_reals(const sdk::TensorView& operand) {
  return host_elements<double>(operand);
}

}  // namespace opconform::lowering
