// ONNX's tensors, in a model, beside it, or in files of their own.
#pragma once

#include <filesystem>
#include <set>

#include "core/importer/step.hpp"

namespace onnx {
class TensorProto;
}

namespace opconform::importer {

/// The dtype of one of ONNX's type codes. Throws NotImportable if there is none.
DType dtype_of_code(int64_t code);

/// It is checked now, and read whenever it is loaded. Adds the file of its external data, if any,
/// to `files`. Throws BadInput or NotImportable.
ValuePtr stored_value(std::shared_ptr<const onnx::TensorProto> proto,
                      const std::filesystem::path& model, std::set<std::filesystem::path>& files);

struct NamedTensor {
  std::string name;
  TensorPtr tensor;
};

/// A file of a test's data set. Throws BadInput or NotImportable.
NamedTensor read_tensor_file(const std::filesystem::path& path,
                             const std::filesystem::path& model_path);
/// The bytes of such a file.
std::string to_tensor_file(const NamedTensor& named);

}  // namespace opconform::importer
