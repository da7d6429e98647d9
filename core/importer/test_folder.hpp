// ONNX's backend tests: folders with a model and test_data_set_* beside it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/cases/case.hpp"

namespace opconform::importer {

/// The folders at or under `root` that hold test data or a model.onnx, in sorted order. Throws
/// BadInput.
std::vector<std::filesystem::path> find_test_folders(const std::filesystem::path& root);

/// One valid case for each data set. Throws BadInput, NotImportable or InvalidCall.
std::vector<Case> import_test_folder(const std::filesystem::path& folder, const std::string& name);

}  // namespace opconform::importer
