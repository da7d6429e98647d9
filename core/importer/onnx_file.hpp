// ONNX's model and tensor files, read into plain values. Nothing else sees protobuf.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/importer/step.hpp"

namespace opconform::importer {

/// The dtype of one of ONNX's type codes. Throws NotImportable if there is none.
DType dtype_of_code(int64_t code);

/// What a model says of one of its tensors.
struct Declaration {
  struct Dimension {
    std::optional<int64_t> size;
    std::string symbol;
  };

  std::string name;
  DType dtype = DType::float32;
  std::optional<std::vector<Dimension>> shape;
  /// Why no case can hold it, or empty.
  std::string problem;
};

struct OnnxNode {
  std::string name;
  /// With its domain in front, unless that is the standard one.
  std::string op;
  Attributes attributes;
  /// An empty name leaves an operand out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Why no case can hold its attributes, or empty.
  std::string problem;
};

struct OnnxModel {
  /// Of the standard domain.
  int64_t opset = 1;
  /// Without those that have an initializer.
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Declaration> value_info;
  /// The initializers, and the outputs of Constant nodes.
  Scope constants;
  /// Without Constant nodes.
  std::vector<OnnxNode> nodes;
};

/// Throws BadInput.
OnnxModel read_model(const std::filesystem::path& path);

struct NamedTensor {
  std::string name;
  TensorPtr tensor;
};

/// A file of a test's data set. Throws BadInput or NotImportable.
NamedTensor read_tensor_file(const std::filesystem::path& path,
                             const std::filesystem::path& model_path);

}  // namespace opconform::importer
