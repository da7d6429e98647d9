// Reading one case, after `vary` has been expanded.
#pragma once

#include "core/cases/case.hpp"
#include "core/cases/field.hpp"

namespace opconform {

inline constexpr size_t max_nodes = 4096;

/// Checks all that can be checked without making tensors. Throws CaseError.
Case read_case(const Field& field, std::string name);

/// Refuses a "format" that this version does not know.
void check_format(const Field& field);

}  // namespace opconform
