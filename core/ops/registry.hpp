// The op catalogue.
#pragma once

#include <string_view>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform {

/// By family, in the order of the manual.
const std::vector<Op>& all_ops();

/// Null if there is no op of exactly this name.
const Op* find_op(std::string_view name);

}  // namespace opconform
