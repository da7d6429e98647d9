// What becomes of the reference's outputs for a whole model.
#pragma once

#include "core/importer/onnx_file.hpp"
#include "core/model/replay.hpp"

namespace opconform::importer {

/// Writes NAME.npy for each into `folder`. Throws std::runtime_error.
void save_outputs(const model::Trace& trace, const model::Activations& outputs,
                  const std::filesystem::path& folder);

/// A sentence on how far they are from the expected outputs of the test data.
std::string compare_with_data_set(const OnnxModel& model, const model::Trace& trace,
                                  const model::Activations& outputs,
                                  const std::filesystem::path& data_set);

}  // namespace opconform::importer
