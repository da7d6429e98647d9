// For an op that contains another op of the catalogue, and takes its rules and formulas from there.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform {

/// A checked call of `op`, in the arithmetic of `outer`. Throws InvalidCall.
Call inner_call(const Call& outer, std::string_view op, Attributes attributes, Operands inputs);
/// Holds if `make` gives a call.
Constraint inner_call_is_valid(const std::string& subject, const std::string& rule,
                               std::function<Call(const Call&)> make);

// Both give results that are not yet stored, as the start of a formula of `outer`.
std::vector<Bounded> inner_results(const Call& outer, const Call& inner);
/// The gradient of the only input, when each incoming one is 1.
std::vector<Bounded> inner_slopes(const Call& outer, const Call& inner);

}  // namespace opconform
