// Rewriting a case so that it needs neither a seed nor the reference to say what it means.
#pragma once

#include <vector>

#include "core/cases/case.hpp"

namespace opconform {

// Everything here throws CaseError if the case is wrong.

/// With the random inputs and incoming gradients that it has at this precision and seed listed,
/// and with the `sums` that they stood for.
Case with_inputs_spelt_out(Case spec, Precision precision, uint64_t seed);

/// With the reference's outputs and gradients at this precision, wherever none are typed.
Case with_expected_values(Case spec, Precision precision);

/// A spelt-out case that runs in this precision alone, with the expected values that hold there.
Case at_one_precision(Case spelt, Precision precision);

/// Spelt out and with expected values, at the finest of its precisions. An explicit tolerance
/// measures from the typed values, and those of one precision may be too far from another's. Such a
/// precision gets a case of its own after the first, with "/PRECISION" added to the name.
std::vector<Case> recorded_cases(const Case& spec, uint64_t seed);

}  // namespace opconform
