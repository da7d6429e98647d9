// Reading an op and its attributes.
#pragma once

#include "core/cases/case.hpp"
#include "core/cases/field.hpp"

namespace opconform {

/// Reads the keys "op" and "attrs" of a case or of a graph's node. The caller wires it.
NodeSpec read_node(const Field& field, bool may_be_wrong = false);

}  // namespace opconform
