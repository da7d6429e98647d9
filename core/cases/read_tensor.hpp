// Reading one tensor of a case.
#pragma once

#include "core/cases/case.hpp"
#include "core/cases/field.hpp"

namespace opconform {

enum class TensorRole { input, output, attribute };

TensorSpec read_tensor(const Field& field, TensorRole role);

}  // namespace opconform
