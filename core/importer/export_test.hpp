// A case as one of ONNX's test folders, for people who do not have this tool.
#pragma once

#include <filesystem>

#include "core/runner/trial.hpp"

namespace opconform::importer {

/// Writes model.onnx, data.json and test_data_set_0 into `folder`. Gives a sentence for each thing
/// of the case that such a test cannot say. Throws NotImportable if ONNX cannot express it, and
/// std::runtime_error if the folder cannot be written.
std::vector<std::string> export_test(Trial& trial, const std::filesystem::path& folder);

}  // namespace opconform::importer
