// ONNX's test data: test_data_set_* folders beside a model.
#pragma once

#include "core/importer/onnx_file.hpp"

namespace opconform::importer {

/// In sorted order. Throws BadInput.
std::vector<std::filesystem::path> subfolders_of(const std::filesystem::path& folder);
std::vector<std::filesystem::path> data_sets_in(const std::filesystem::path& folder);
/// "0" for test_data_set_0.
std::string suffix_of(const std::filesystem::path& data_set);

/// The model of a test folder: model.onnx, or else its only .onnx file if it has test data. Throws
/// BadInput if there are several to choose from.
std::optional<std::filesystem::path> model_in(const std::filesystem::path& folder);

// A tensor for each input or output of the model. They are matched by name if all have one, or
// else by position. Both throw BadInput or NotImportable.

Operands read_inputs(const std::filesystem::path& data_set, const OnnxModel& model);
Operands read_outputs(const std::filesystem::path& data_set, const OnnxModel& model);

}  // namespace opconform::importer
