// Constant weights of 4 bits, repacked on the host for a device that has NibbleProduct.
#pragma once

#include "plugins/lowering/context.hpp"

namespace opconform::lowering {

// Each appends the step for y = a x transpose(weights), on matrices, and says whether it could.
bool multiply_by_nbits_nibbles(Context& c, const Tensor& a, const Tensor& y);
bool multiply_by_ggml_nibbles(Context& c, const Tensor& a, const Tensor& y);

}  // namespace opconform::lowering
