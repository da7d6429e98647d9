#include "core/importer/tests/onnx_files.hpp"

#include <cctype>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

namespace opconform::importer {
namespace {

namespace fs = std::filesystem;

template <typename Message>
void write_message(const fs::path& path, const std::string& text) {
  Message message;
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) {
    throw std::invalid_argument("not in the text format: " + text);
  }
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << message.SerializeAsString();
}

std::vector<std::string> words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string write_tensors(const fs::path& folder, const std::string& role,
                          const std::vector<TextTensor>& tensors) {
  std::string declarations;
  for (size_t i = 0; i < tensors.size(); ++i) {
    write_message<onnx::TensorProto>(folder / fmt::format("{}_{}.pb", role, i), tensors[i].text);
    declarations += fmt::format(R"({} {{name: "{}" type {{tensor_type {{elem_type: {}}}}}}})", role,
                                tensors[i].name, tensors[i].type_code);
  }
  return declarations;
}

}  // namespace

TextTensor floats(const std::string& name, const Shape& shape, const std::vector<double>& values) {
  return {name, fmt::format(R"(name: "{}" data_type: 1 dims: {} float_data: [{}])", name,
                            to_string(shape), fmt::join(values, ", "))};
}

TextTensor int64s(const std::string& name, const Shape& shape, const std::vector<int64_t>& values) {
  return {name,
          fmt::format(R"(name: "{}" data_type: 7 dims: {} int64_data: {})", name, to_string(shape),
                      to_string(values)),
          onnx::TensorProto::INT64};
}

std::string node(const std::string& op, const std::string& inputs, const std::string& outputs,
                 const std::vector<std::string>& attributes) {
  std::string text = fmt::format(R"(op_type: "{}")", op);
  for (const std::string& name : words(inputs)) text += fmt::format(R"( input: "{}")", name);
  for (const std::string& name : words(outputs)) text += fmt::format(R"( output: "{}")", name);
  for (const std::string& attribute : attributes) {
    const size_t space = attribute.find(' ');
    text += fmt::format(R"( attribute {{name: "{}" {}}})", attribute.substr(0, space),
                        attribute.substr(space));
  }
  return "node {" + text + "}";
}

std::string initializer(const TextTensor& tensor) { return "initializer {" + tensor.text + "}"; }

std::string declare(const std::string& field, const std::string& name, const std::string& sizes,
                    int type_code) {
  std::string dims;
  for (const std::string& size : words(sizes)) {
    dims += std::isdigit(size[0]) != 0 ? "dim {dim_value: " + size + "}"
                                       : "dim {dim_param: \"" + size + "\"}";
  }
  return fmt::format(R"({} {{name: "{}" type {{tensor_type {{elem_type: {} shape {{{}}}}}}}}})",
                     field, name, type_code, dims);
}

void write_model(const fs::path& path, int opset, const std::string& graph) {
  write_message<onnx::ModelProto>(
      path, fmt::format("ir_version: 8 graph {{{}}} opset_import {{version: {}}}", graph, opset));
}

void write_test(const fs::path& folder, const OnnxTest& test) {
  const fs::path data_set = folder / "test_data_set_0";
  write_model(folder / "model.onnx", test.opset,
              test.graph + write_tensors(data_set, "input", test.inputs) +
                  write_tensors(data_set, "output", test.outputs));
}

}  // namespace opconform::importer
