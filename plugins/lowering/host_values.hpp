// Reads the operands that the host may see: those that decide geometry, and constant weights.
#pragma once

#include <vector>

#include "plugins/lowering/dims.hpp"

namespace opconform::lowering {

/// Element `index` of an array of a floating type.
double widen(oc_dtype dtype, const void* elements, int64_t index);

/// The elements of an operand of any type; none if it was left out. Fractions are truncated.
Dims host_integers(const sdk::TensorView& operand);
std::vector<double> host_reals(const sdk::TensorView& operand);

}  // namespace opconform::lowering
