// Calls that must be refused, found by changing valid ones until a constraint of the op breaks.
#pragma once

#include <vector>

#include "core/cases/case.hpp"

namespace opconform::fuzz {

/// The smallest that was found for each constraint, each way of breaking it, and each attribute
/// with a list of choices. The same op always gives the same cases.
std::vector<Case> bad_calls_of(const Op& op);

}  // namespace opconform::fuzz
