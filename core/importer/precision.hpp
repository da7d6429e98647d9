// Choosing which float32 tensors of an imported case follow the run's precision.
#pragma once

#include "core/cases/case.hpp"

namespace opconform::importer {

void add_note(Case& spec, const std::string& sentence);

/// Takes a case that states every dtype, and clears those of the float32 tensors that are free.
/// A tensor stays float32 if an op fixes its type, if its values decide a shape, or if it must
/// match such a tensor or a Cast to float32. All stay if the case is invalid once they are rounded.
/// Gives the last node's call at fp32. Throws InvalidCall if the case is invalid as it stands.
Call follow_precision(Case& spec);

}  // namespace opconform::importer
