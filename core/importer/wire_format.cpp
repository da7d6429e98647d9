#include "core/importer/wire_format.hpp"

#include <array>
#include <map>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

namespace opconform::importer {
namespace {

using google::protobuf::internal::WireFormatLite;

constexpr size_t most_inline_bytes = 1024;
constexpr int most_nested_messages = 100;  // As in protobuf's parser.

struct WireField {
  int number = 0;
  std::string_view whole;
  /// Of a text or a message.
  std::optional<std::string_view> payload;
};

std::optional<std::vector<WireField>> fields_of(std::string_view message) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()),
                                                static_cast<int>(message.size()));
  std::vector<WireField> fields;
  for (size_t start = 0; start < message.size(); start = stream.CurrentPosition()) {
    const uint32_t tag = stream.ReadTag();
    WireField field{WireFormatLite::GetTagFieldNumber(tag)};
    if (WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      int length = 0;
      if (!stream.ReadVarintSizeAsInt(&length) || !stream.Skip(length)) return std::nullopt;
      field.payload = message.substr(stream.CurrentPosition() - length, length);
    } else if (tag == 0 || !WireFormatLite::SkipField(&stream, tag)) {
      return std::nullopt;
    }
    field.whole = message.substr(start, stream.CurrentPosition() - start);
    fields.push_back(field);
  }
  return fields;
}

std::string varint_of(size_t value) {
  std::array<uint8_t, 10> bytes{};
  return {bytes.data(),
          google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data())};
}

enum class Holder { model, function, graph, node, attribute, tensor };

// The fields that lead to a tensor.
const std::map<std::pair<Holder, int>, Holder> ways_to_tensors{
    {{Holder::model, onnx::ModelProto::kGraphFieldNumber}, Holder::graph},
    {{Holder::model, onnx::ModelProto::kFunctionsFieldNumber}, Holder::function},
    {{Holder::function, onnx::FunctionProto::kNodeFieldNumber}, Holder::node},
    {{Holder::graph, onnx::GraphProto::kNodeFieldNumber}, Holder::node},
    {{Holder::graph, onnx::GraphProto::kInitializerFieldNumber}, Holder::tensor},
    {{Holder::node, onnx::NodeProto::kAttributeFieldNumber}, Holder::attribute},
    {{Holder::attribute, onnx::AttributeProto::kTFieldNumber}, Holder::tensor},
    {{Holder::attribute, onnx::AttributeProto::kGFieldNumber}, Holder::graph}};

// Fields of a TensorProto. Joining two messages merges them.
std::string reference_to(std::string_view bytes, std::string_view file) {
  onnx::TensorProto reference;
  reference.set_data_location(onnx::TensorProto::EXTERNAL);
  const auto add = [&](const char* key, int64_t value) {
    onnx::StringStringEntryProto& entry = *reference.add_external_data();
    entry.set_key(key);
    entry.set_value(std::to_string(value));
  };
  add("offset", bytes.data() - file.data());
  add("length", std::ssize(bytes));
  return reference.SerializeAsString();
}

std::optional<std::string> slimmed(std::string_view message, Holder holder, std::string_view file,
                                   int depth) {
  const auto fields = depth < most_nested_messages ? fields_of(message) : std::nullopt;
  if (!fields) return std::nullopt;
  std::string slim;
  std::string reference;
  for (const WireField& field : *fields) {
    const bool is_large = field.payload && field.payload->size() > most_inline_bytes;
    const auto way = ways_to_tensors.find({holder, field.number});
    if (is_large && holder == Holder::tensor &&
        field.number == onnx::TensorProto::kRawDataFieldNumber) {
      reference = reference_to(*field.payload, file);
    } else if (is_large && way != ways_to_tensors.end()) {
      const std::optional<std::string> inner =
          slimmed(*field.payload, way->second, file, depth + 1);
      if (!inner) return std::nullopt;
      slim += varint_of(
          WireFormatLite::MakeTag(field.number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED));
      slim += varint_of(inner->size()) + *inner;
    } else {
      slim += field.whole;
    }
  }
  return slim + reference;  // Last, to override a data_location that spells out the default.
}

}  // namespace

std::optional<std::string> without_weights(std::string_view file) {
  return slimmed(file, Holder::model, file, 0);
}

std::vector<std::string> payloads_of(std::string_view message, int field_number) {
  std::vector<std::string> payloads;
  for (const WireField& field : fields_of(message).value_or(std::vector<WireField>{})) {
    if (field.number == field_number && field.payload) payloads.emplace_back(*field.payload);
  }
  return payloads;
}

}  // namespace opconform::importer
