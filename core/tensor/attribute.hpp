// The values that an op's attributes can take.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor/tensor.hpp"

namespace opconform {

/// In the order of AttributeValue's alternatives.
enum class AttributeKind { integer, real, text, integers, reals, dtype, tensor };

/// Floats are float32, so that every side computes with the same value.
using AttributeValue = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                                    std::vector<float>, DType, TensorPtr>;
using Attributes = std::map<std::string, AttributeValue, std::less<>>;

inline AttributeKind kind_of(const AttributeValue& value) {
  return static_cast<AttributeKind>(value.index());
}

}  // namespace opconform
