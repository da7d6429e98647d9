// Types of 8 bits and fewer. Devices know nothing of them: they see bytes, and the steps that turn
// those into wider elements and back.
#pragma once

#include "plugins/lowering/builder.hpp"

namespace opconform::lowering {

/// Among the values of a small float. All but the first are for float8_e8m0fnu.
enum class SmallRounding : uint8_t { nearest_even, nearest_up, up, down };

/// The dtype of the temporaries that hold elements of this one.
oc_dtype staged_dtype(oc_dtype dtype);

/// The first `count` numbers of `bits` bits in dense bytes, lowest first, as a vector.
Tensor unpack_codes(Builder& builder, const Tensor& bytes, int64_t bits, int64_t count);

/// Both take a dense tensor of the staged dtype, and the bytes of its elements.
void decode_small(Builder& builder, oc_dtype dtype, const Tensor& bytes, const Tensor& staged);
void encode_small(Builder& builder, oc_dtype dtype, const Tensor& staged, const Tensor& bytes,
                  SmallRounding rounding);

/// x within the finite range of a small float. NaN is passed on.
Expr saturated_small(const Expr& x, oc_dtype dtype);

}  // namespace opconform::lowering
