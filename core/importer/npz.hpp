// NumPy's files, as inputs of a model.
#pragma once

#include "core/importer/stored_tensor.hpp"

namespace opconform::importer {

// Both throw BadInput.

TensorPtr read_npy(const std::filesystem::path& path, DType declared);
/// As `savez` and `savez_compressed` write it.
std::vector<NamedTensor> read_npz(const std::filesystem::path& path);

}  // namespace opconform::importer
