// How an op declares its inputs and outputs.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "core/tensor/dtype.hpp"

namespace opconform {

class TypeSet {
 public:
  constexpr TypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) mask_ |= OC_BIT(static_cast<int>(dtype));
  }
  constexpr bool has(DType dtype) const { return (mask_ & OC_BIT(static_cast<int>(dtype))) != 0; }
  constexpr TypeSet operator|(TypeSet other) const {
    other.mask_ |= mask_;
    return other;
  }
  bool operator==(const TypeSet&) const = default;

  std::vector<DType> members() const;

 private:
  uint32_t mask_ = 0;
};

/// "floating, int32 or int64"
std::string to_string(TypeSet set);

namespace types {
inline constexpr TypeSet floating{DType::float32, DType::float16, DType::bfloat16, DType::float64};
inline constexpr TypeSet integer{DType::int8,  DType::int16,  DType::int32,  DType::int64,
                                 DType::uint8, DType::uint16, DType::uint32, DType::uint64};
inline constexpr TypeSet boolean{DType::boolean};
inline constexpr TypeSet index{DType::int32, DType::int64};
inline constexpr TypeSet numeric = floating | integer;
inline constexpr TypeSet any = numeric | boolean;

// None of the sets above has a small type.
inline constexpr TypeSet float8{DType::float8_e4m3fn, DType::float8_e4m3fnuz, DType::float8_e5m2,
                                DType::float8_e5m2fnuz};
/// Those with a sign, in which data is held. float8_e8m0fnu is for scales.
inline constexpr TypeSet small_float =
    float8 | TypeSet{DType::float6_e2m3fn, DType::float6_e3m2fn, DType::float4_e2m1fn};
inline constexpr TypeSet small_integer{DType::int4, DType::uint4, DType::int2, DType::uint2};
inline constexpr TypeSet small = small_float | small_integer | TypeSet{DType::float8_e8m0fnu};
inline constexpr TypeSet any_or_small = any | small;
}  // namespace types

/// Built in one expression: `input("bias", types::floating).like(0).optional().differentiable()`.
struct Input {
  std::string name;
  TypeSet types = types::any;
  std::optional<size_t> same_dtype_as;
  std::optional<DType> assumed_dtype;
  bool is_optional = false;
  bool is_variadic = false;
  bool is_differentiable = false;
  bool is_geometry = false;
  bool is_factor = false;

  /// Has the dtype of that earlier input.
  Input like(size_t other) const;
  /// The dtype when a case gives none, where that is not what `default_dtype` would choose.
  Input assume(DType dtype) const;
  Input optional() const;
  /// The last input, given once or more, always with one dtype.
  Input variadic() const;
  /// Has a gradient whenever it is floating.
  Input differentiable() const;
  /// Decides a shape or an axis, so that backends see its values while they prepare.
  Input geometry() const;
  /// Is multiplied in a matrix product or a convolution, which a device may do on narrowed
  /// operands.
  Input factor() const;

  /// The dtype when a case gives none. Nothing: it follows the run's precision.
  std::optional<DType> default_dtype() const;
};

Input input(std::string name, TypeSet types);

struct Output {
  std::string name;
  bool is_optional = false;
  bool is_variadic = false;
  /// A floating output takes an incoming gradient unless this is cleared.
  bool is_differentiable = true;
};

}  // namespace opconform
