// Between logical values and the bytes that a backend sees.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/tensor/tensor.hpp"

namespace opconform {

using Bytes = std::vector<std::byte>;

/// The elements and the filler lanes.
int64_t slot_count(const TensorType& type);
/// Of all the slots, rounded up to a whole byte.
int64_t byte_size(const TensorType& type);

/// Rounds to the dtype and orders by the layout, with zeros in the filler lanes.
Bytes pack(const Tensor& tensor);

/// `bytes` must be byte_size(type) long. A bool keeps its whole byte, so that a wrong one shows.
Tensor unpack(const TensorType& type, std::span<const std::byte> bytes);

/// The same for a part of a row-major tensor whose elements are whole bytes.
Tensor unpack(const TensorType& type, std::span<const std::byte> bytes, const Slab& slab);

/// The values whose bit patterns are the low bits of the integers `codes`.
Tensor from_codes(DType dtype, const Tensor& codes);
/// The values of a small type that are numbers, in the order of their codes.
Tensor finite_values(DType dtype);

/// The slots of a packed layout that hold no element.
std::vector<int64_t> filler_slots(const TensorType& type);

}  // namespace opconform
