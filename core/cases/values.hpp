// Turning a source of values into a tensor.
#pragma once

#include "core/cases/case.hpp"
#include "core/tensor/random.hpp"

namespace opconform {

/// Throws a CaseError unless the source can fill this shape.
void check_fits(const Values& values, const Shape& shape);

/// Floating values come out as typed, not yet rounded to the dtype. Throws a CaseError for a value
/// that an integer dtype cannot hold.
Tensor make_tensor(const Values& values, const TensorType& type, RandomStream random);

/// The last decimal place that was typed, or 0.
int typed_decimals(const Values& values);

}  // namespace opconform
