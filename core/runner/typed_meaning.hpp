// Which meaning of its ops a case's typed values are of.
#pragma once

#include <optional>

#include "core/runner/trial.hpp"

namespace opconform {

/// Makes the trial of `spec` at its finest precision, and checks the typed values. If they fit only
/// the older meaning of the ops, this points the nodes at that meaning and returns true. Throws a
/// CaseError about the newest meaning if they fit neither.
bool adopt_typed_meaning(Case& spec, uint64_t seed, std::optional<Trial>& trial,
                         const TrialKinds& kinds = {});

}  // namespace opconform
