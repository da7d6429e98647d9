// A case for each distinct node of a model, and each distinct chain, at the model's own shapes.
#pragma once

#include <string>
#include <vector>

#include "core/cases/case.hpp"
#include "core/model/trace.hpp"

namespace opconform::importer {

/// The cases are named NAME/Op/NUMBER and NAME/Op+Op/NUMBER. A layer that is not valid on drawn
/// data is marked as left out in the trace.
std::vector<Case> distinct_cases(model::Trace& trace, const std::string& name,
                                 const std::string& file_name);

}  // namespace opconform::importer
