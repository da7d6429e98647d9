// Typed views of the ABI's structs. They own nothing, and last as long as what they look at.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <opconform/abi.h>
#include <opconform/sdk/errors.hpp>

namespace opconform::sdk {

using Dims = std::vector<int64_t>;
using Lod = std::vector<std::vector<int64_t>>;

/// Declines a code that a later ABI may have added, rather than read it as a known one.
[[noreturn]] inline void decline_code(std::string_view what, int32_t code) {
  throw Unsupported("unknown " + std::string(what) + " " + std::to_string(code));
}

/// Whether `code` is in a mask of OC_BITs.
constexpr bool has_code(uint32_t mask, int32_t code) {
  return code >= 0 && code < 32 && (mask & OC_BIT(code)) != 0;
}

/// Without the small types, which a backend asks for in `small_types`.
inline constexpr uint32_t all_dtypes = (OC_BIT(OC_BOOL) << 1U) - OC_BIT(OC_FLOAT32);
inline constexpr uint32_t all_layouts = (OC_BIT(OC_C4NHW4) << 1U) - OC_BIT(OC_NCHW);

/// Of 16 bits or more.
inline bool is_floating(oc_dtype dtype) {
  return dtype == OC_FLOAT32 || dtype == OC_FLOAT16 || dtype == OC_BFLOAT16 || dtype == OC_FLOAT64;
}

/// bool counts as unsigned.
inline bool is_unsigned(oc_dtype dtype) {
  return dtype == OC_UINT8 || dtype == OC_UINT16 || dtype == OC_UINT32 || dtype == OC_UINT64 ||
         dtype == OC_BOOL || dtype == OC_UINT4 || dtype == OC_UINT2;
}

inline int64_t size_of(oc_dtype dtype) {
  if (dtype == OC_FLOAT64 || dtype == OC_INT64 || dtype == OC_UINT64) return 8;
  if (dtype == OC_FLOAT32 || dtype == OC_INT32 || dtype == OC_UINT32) return 4;
  if (dtype == OC_FLOAT16 || dtype == OC_BFLOAT16 || dtype == OC_INT16 || dtype == OC_UINT16)
    return 2;
  if (dtype == OC_INT8 || dtype == OC_UINT8 || dtype == OC_BOOL) return 1;
  decline_code("dtype", dtype);
}

inline bool is_small(oc_dtype dtype) { return has_code(OC_ALL_SMALL_TYPES, dtype); }
inline bool is_small_float(oc_dtype dtype) { return is_small(dtype) && dtype < OC_INT4; }

inline int64_t bits_of(oc_dtype dtype) {
  if (dtype == OC_INT2 || dtype == OC_UINT2) return 2;
  if (dtype == OC_INT4 || dtype == OC_UINT4 || dtype == OC_FLOAT4_E2M1FN) return 4;
  if (dtype == OC_FLOAT6_E2M3FN || dtype == OC_FLOAT6_E3M2FN) return 6;
  return is_small(dtype) ? 8 : 8 * size_of(dtype);
}

/// An operand. One that was left out is false, and must not be asked anything else.
class TensorView {
 public:
  explicit TensorView(const oc_tensor* tensor = nullptr) : tensor_(tensor) {}

  explicit operator bool() const { return tensor_ != nullptr; }
  const oc_tensor& raw() const { return *tensor_; }

  oc_dtype dtype() const { return tensor_->dtype; }
  oc_layout layout() const { return tensor_->layout; }
  int64_t rank() const { return tensor_->rank; }
  Dims shape() const { return {tensor_->shape, tensor_->shape + tensor_->rank}; }
  /// A negative axis counts from the end.
  int64_t dim(int64_t axis) const { return tensor_->shape[axis < 0 ? axis + rank() : axis]; }
  int64_t element_count() const { return static_cast<int64_t>(tensor_->element_count); }

  /// Only a backend with `views` meets one.
  bool is_strided() const { return oc_strides(tensor_) != nullptr; }
  /// Of an operand that `is_strided`, in elements.
  Dims strides() const { return {tensor_->strides, tensor_->strides + tensor_->rank}; }

  Lod lod() const {
    Lod levels;
    for (const oc_lod_level* level : std::span(tensor_->lod, tensor_->lod_levels)) {
      levels.emplace_back(level->offsets, level->offsets + level->count);
    }
    return levels;
  }

  /// Host memory, during `run`.
  template <typename T>
  T* data() const {
    return static_cast<T*>(tensor_->data);
  }

  bool has_values() const { return tensor_->values != nullptr; }

  /// The elements of an int32 or int64 operand that decides the op's geometry.
  Dims integer_values() const {
    if (!has_values() || (dtype() != OC_INT32 && dtype() != OC_INT64)) {
      throw std::invalid_argument("the operand is not a list of integers known to the host");
    }
    if (dtype() == OC_INT32) {
      const auto* first = static_cast<const int32_t*>(tensor_->values);
      return {first, first + element_count()};
    }
    const auto* first = static_cast<const int64_t*>(tensor_->values);
    return {first, first + element_count()};
  }

 private:
  const oc_tensor* tensor_;
};

/// A forward or backward call, with operands numbered as the forward op numbers them.
class CallView {
 public:
  explicit CallView(const oc_call& call) : call_(&call) {}

  const oc_call& raw() const { return *call_; }
  std::string_view op() const { return call_->op; }
  uint32_t revision() const { return call_->revision; }
  bool is_backward() const { return call_->direction == OC_BACKWARD; }

  size_t input_count() const { return is_backward() ? call_->output_count : call_->input_count; }
  size_t output_count() const {
    return is_backward() ? (call_->input_count - call_->output_count) / 2 : call_->output_count;
  }

  TensorView input(size_t index) const {
    return TensorView(index < input_count() ? call_->inputs[index] : nullptr);
  }
  /// Forward: where to write. Backward: what this backend wrote there.
  TensorView output(size_t index) const {
    if (index >= output_count()) return TensorView();
    return TensorView(is_backward() ? call_->inputs[input_count() + index] : call_->outputs[index]);
  }
  /// Backward only: the incoming gradient. Absent means zero.
  TensorView output_gradient(size_t index) const {
    if (!is_backward() || index >= output_count()) return TensorView();
    return TensorView(call_->inputs[input_count() + output_count() + index]);
  }
  /// Backward only: where to write. Absent means not wanted.
  TensorView input_gradient(size_t index) const {
    return TensorView(is_backward() && index < input_count() ? call_->outputs[index] : nullptr);
  }

  bool has(std::string_view name) const { return find(name) != nullptr; }
  int64_t integer(std::string_view name) const {
    return values<int64_t>(name, OC_ATTRIBUTE_INT)[0];
  }
  float real(std::string_view name) const { return values<float>(name, OC_ATTRIBUTE_FLOAT)[0]; }
  oc_dtype dtype(std::string_view name) const {
    return values<oc_dtype>(name, OC_ATTRIBUTE_DTYPE)[0];
  }
  std::string_view text(std::string_view name) const {
    const auto bytes = values<char>(name, OC_ATTRIBUTE_STRING);
    return {bytes.data(), bytes.size()};
  }
  Dims integers(std::string_view name) const {
    const auto list = values<int64_t>(name, OC_ATTRIBUTE_INTS);
    return {list.begin(), list.end()};
  }
  std::vector<float> reals(std::string_view name) const {
    const auto list = values<float>(name, OC_ATTRIBUTE_FLOATS);
    return {list.begin(), list.end()};
  }
  TensorView tensor(std::string_view name) const {
    return TensorView(values<oc_tensor>(name, OC_ATTRIBUTE_TENSOR).data());
  }

 private:
  const oc_attribute* find(std::string_view name) const {
    for (const oc_attribute* attribute : std::span(call_->attributes, call_->attribute_count)) {
      if (attribute->name == name) return attribute;
    }
    return nullptr;
  }

  template <typename T>
  std::span<const T> values(std::string_view name, oc_attribute_kind kind) const {
    const oc_attribute* attribute = find(name);
    if (attribute == nullptr || attribute->kind != kind) {
      throw std::invalid_argument(std::string(op()) + " has no attribute " + std::string(name) +
                                  " of the kind asked for");
    }
    return {static_cast<const T*>(attribute->value), static_cast<size_t>(attribute->count)};
  }

  const oc_call* call_;
};

}  // namespace opconform::sdk
