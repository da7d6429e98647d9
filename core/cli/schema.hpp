// The JSON Schema of case files, for editors.
#pragma once

#include <string>

namespace opconform::cli {

/// case.schema.json, with the ops and their attributes filled in from the definitions.
std::string case_schema();

}  // namespace opconform::cli
