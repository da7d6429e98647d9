// A call that breaks a rule of its op, which a backend must decline or fail on.
#pragma once

#include "core/runner/stage.hpp"
#include "core/runner/trial.hpp"

namespace opconform {

/// The rule that the case's call breaks. Throws a CaseError if there is none, or if no plugin could
/// be sent the call.
std::string rule_broken_by(const Instance& instance);

/// Throws Interruption.
Stage run_bad_call(Trial& trial, Channel& channel);

}  // namespace opconform
