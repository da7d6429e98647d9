// Refuses calls that break a rule of their op, so that the rest of the front end can trust them.
#pragma once

#include <opconform/sdk/call.hpp>

namespace opconform::lowering {

/// Throws std::invalid_argument for bad forward inputs or attributes, in a call of either
/// direction. Of the data it sees only operands that decide geometry, and constant indices.
void check_call(const sdk::CallView& call);

}  // namespace opconform::lowering
