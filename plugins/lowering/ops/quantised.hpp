// What the quantised ops share.
#pragma once

#include "plugins/lowering/context.hpp"

namespace opconform::lowering {

/// Rounds, shifts and saturates.
Expr quantise(const Expr& scaled, const Expr& zero_point, oc_dtype dtype);

/// a x b as int64, for dense float32 matrices of whole numbers up to 255 in size.
Tensor exact_product(Context& c, const Dims& shape, const Tensor& a, const Tensor& b);

/// The values of dense bytes in one of GGUF's block formats, such as "q4_0", into the dense `to`.
void decode_blocks(Context& c, std::string_view format, const Tensor& bytes, const Tensor& to);

}  // namespace opconform::lowering
