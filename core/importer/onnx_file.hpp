// ONNX's model files, read into plain values.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/importer/scope.hpp"

namespace opconform::importer {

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

struct OnnxGraph;

struct OnnxNode {
  std::string name;
  /// With its domain in front, unless that is the standard one.
  std::string op;
  /// Tells apart local functions of one name.
  std::string overload;
  Attributes attributes;
  std::map<std::string, std::shared_ptr<const OnnxGraph>> graphs;
  /// In a function: the attributes that take the value of one of the call's.
  std::map<std::string, std::string> references;
  /// An empty name leaves an operand out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// The names that nothing after it in its graph reads.
  std::vector<std::string> last_uses;
  /// Why no case can hold its attributes, or empty.
  std::string problem;
};

struct OnnxGraph {
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  /// The tensors whose rank it states.
  std::map<std::string, Declaration> declared;
  /// The initializers, and the outputs of Constant nodes.
  Bindings constants;
  /// Without those Constant nodes.
  std::vector<OnnxNode> nodes;
};

struct OnnxFunction {
  int64_t opset = 1;
  OnnxGraph body;
  Attributes defaults;
  std::string problem;
};

struct OnnxModel {
  std::filesystem::path path;
  /// Of the standard domain.
  int64_t opset = 1;
  /// Its inputs are those without an initializer.
  OnnxGraph graph;
  std::vector<Declaration> inputs_with_defaults;
  /// By op and overload.
  std::map<std::pair<std::string, std::string>, OnnxFunction> functions;
  /// Those that hold its weights.
  std::set<std::filesystem::path> data_files;
};

/// Weights stay in their files until they are loaded. Throws BadInput.
OnnxModel read_model(const std::filesystem::path& path);

/// What a Constant node with this attribute gives. Throws NotImportable.
ValuePtr constant_of(const AttributeValue& value);

}  // namespace opconform::importer
