// The inputs that a model runs on: the user's files, test data beside it, or drawn ones.
#pragma once

#include "core/importer/dimensions.hpp"

namespace opconform::importer {

struct InputRequest {
  /// NAME=FILE, or an .npz file, a folder of ONNX test data, or the file of the only input.
  std::vector<std::string> given;
  Dimensions dimensions;
  uint64_t seed = 0;
};

struct ModelInputs {
  Bindings values;
  /// Those asked for, and those that the given inputs show.
  Dimensions dimensions;
  /// The test data that they are from, if they all are.
  std::optional<std::filesystem::path> data_set;
  std::vector<std::string> drawn;
  /// A sentence for each folder of test data beside the model that is not used.
  std::vector<std::string> unused_data;
};

/// Test data beside the model is used if the request names no input and no size. Throws BadInput.
ModelInputs choose_inputs(const OnnxModel& model, const InputRequest& request);

/// Whether `--dim NAME=N` can have an effect on the model.
bool has_dimension(const OnnxModel& model, const std::string& name);

}  // namespace opconform::importer
