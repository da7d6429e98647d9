// Writing ONNX files for tests, from protobuf's text format.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/tensor/shape.hpp"

namespace opconform::importer {

/// A TensorProto, with its values in the typed field.
struct TextTensor {
  std::string name;
  std::string text;
  int type_code = 1;
};

TextTensor floats(const std::string& name, const Shape& shape, const std::vector<double>& values);
TextTensor int64s(const std::string& name, const Shape& shape, const std::vector<int64_t>& values);

// These give fields of a GraphProto, to be joined with +.

/// Operands are separated by spaces, and an attribute is written as "axis i: 1".
std::string node(const std::string& op, const std::string& inputs, const std::string& outputs,
                 const std::vector<std::string>& attributes = {});
std::string initializer(const TextTensor& tensor);
/// `field` is input, output or value_info. `sizes` are numbers or symbols, separated by spaces.
std::string declare(const std::string& field, const std::string& name, const std::string& sizes,
                    int type_code = 1);

void write_model(const std::filesystem::path& path, int opset, const std::string& graph);

struct OnnxTest {
  int opset = 0;
  std::string graph;
  std::vector<TextTensor> inputs;
  std::vector<TextTensor> outputs;
};

/// Declares the inputs and outputs itself.
void write_test(const std::filesystem::path& folder, const OnnxTest& test);

}  // namespace opconform::importer
