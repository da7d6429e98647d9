#include "core/importer/stored_tensor.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <limits>

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include "core/cases/place.hpp"
#include "core/importer/errors.hpp"
#include "core/importer/mapped_file.hpp"
#include "core/tensor/packing.hpp"
#include "core/tensor/slots.hpp"

namespace opconform::importer {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX's bytes are read as they lie");

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;
};

// By ONNX's code. The installed proto classes may predate the later ones.
constexpr std::array<ElementType, 29> element_types{{
    {"undefined"},
    {"float32", DType::float32},
    {"uint8", DType::uint8},
    {"int8", DType::int8},
    {"uint16", DType::uint16},
    {"int16", DType::int16},
    {"int32", DType::int32},
    {"int64", DType::int64},
    {"string"},
    {"bool", DType::boolean},
    {"float16", DType::float16},
    {"float64", DType::float64},
    {"uint32", DType::uint32},
    {"uint64", DType::uint64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::bfloat16},
    {"float8e4m3fn", DType::float8_e4m3fn},
    {"float8e4m3fnuz", DType::float8_e4m3fnuz},
    {"float8e5m2", DType::float8_e5m2},
    {"float8e5m2fnuz", DType::float8_e5m2fnuz},
    {"uint4", DType::uint4},
    {"int4", DType::int4},
    {"float4e2m1", DType::float4_e2m1fn},
    {"float8e8m0", DType::float8_e8m0fnu},
    {"uint2", DType::uint2},
    {"int2", DType::int2},
    {"float6e2m3", DType::float6_e2m3fn},
    {"float6e3m2", DType::float6_e3m2fn},
}};

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

// Where a tensor's bytes are. It is checked when it is made, and read later.
class StoredTensor {
 public:
  StoredTensor(std::shared_ptr<const onnx::TensorProto> proto, fs::path file, const fs::path& model)
      : proto_(std::move(proto)),
        file_(std::move(file)),
        type_{dtype_of_code(proto_->data_type()), {proto_->dims().begin(), proto_->dims().end()}} {
    if (const auto problem = shape_problem(type_.shape)) {
      if (std::ranges::min(type_.shape) < 0) fail(*problem);
      throw NotImportable(*problem);
    }
    const int64_t held = proto_->data_location() == onnx::TensorProto::EXTERNAL ? locate(model)
                         : proto_->has_raw_data() ? std::ssize(proto_->raw_data())
                                                  : std::ssize(typed_bytes());
    if (held != byte_size(type_)) {
      fail(fmt::format("it has {} bytes of data, but {} takes {}", held, to_string(type_),
                       byte_size(type_)));
    }
  }

  const TensorType& type() const { return type_; }

  const fs::path& external_file() const { return external_; }

  TensorPtr operator()() const {
    if (!external_.empty())
      return unpacked(MappedFile(external_, offset_, byte_size(type_)).bytes());
    return proto_->has_raw_data() ? unpacked(proto_->raw_data()) : unpacked(typed_bytes());
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw BadInput(fmt::format("{}: tensor \"{}\": {}", file_.string(), proto_->name(), cause));
  }

  // Narrow types, the 16-bit floats among them, lie in the low bytes of a wider field.
  template <typename Field>
  std::string low_bytes(const Field& field) const {
    std::string bytes;
    for (const auto& element : field) {
      bytes.append(reinterpret_cast<const char*>(&element), byte_size({type_.dtype, {1}}));
    }
    return bytes;
  }

  // Unlike the other narrow types, these have an entry for each element.
  std::string packed_six_bits() const {
    std::string bytes(bytes_for_slots(proto_->int32_data_size(), 6), '\0');
    for (int i = 0; i < proto_->int32_data_size(); ++i)
      write_slot(std::as_writable_bytes(std::span(bytes)), i, 6, proto_->int32_data(i));
    return bytes;
  }

  std::string typed_bytes() const {
    if (bits_of(type_.dtype) == 6) return packed_six_bits();
    switch (type_.dtype) {
      case DType::float32:
        return low_bytes(proto_->float_data());
      case DType::float64:
        return low_bytes(proto_->double_data());
      case DType::int64:
        return low_bytes(proto_->int64_data());
      case DType::uint32:
      case DType::uint64:
        return low_bytes(proto_->uint64_data());
      default:
        return low_bytes(proto_->int32_data());
    }
  }

  int64_t parse_size(const onnx::StringStringEntryProto& entry) const {
    const std::string& text = entry.value();
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc() || end != text.data() + text.size() || size < 0) {
      fail(fmt::format("the {} of its external data is \"{}\"", entry.key(), text));
    }
    return size;
  }

  // Finds the external data, and gives its length.
  int64_t locate(const fs::path& model) {
    std::string location;
    int64_t length = byte_size(type_);
    for (const auto& entry : proto_->external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() == "offset") offset_ = parse_size(entry);
      if (entry.key() == "length") length = parse_size(entry);
    }
    const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
    std::error_code error;
    external_ = fs::weakly_canonical(location.empty() ? model : folder / location.c_str(), error);
    // Download caches link the model and its data to files that lie side by side elsewhere.
    const bool inside =
        is_inside(external_, folder) || is_inside(external_, fs::canonical(model).parent_path());
    if (!error && !inside) {
      fail(fmt::format("its external data \"{}\" is outside the model's folder", location));
    }
    const auto size = error ? 0 : static_cast<int64_t>(fs::file_size(external_, error));
    if (error)
      fail(fmt::format("cannot read its external data \"{}\": {}", location, error.message()));
    if (offset_ > size || length > size - offset_) {
      fail(fmt::format("its external data \"{}\" is cut short at {} bytes", location, size));
    }
    return length;
  }

  TensorPtr unpacked(std::string_view bytes) const {
    Tensor tensor = unpack(type_, std::as_bytes(std::span(bytes)));
    // Any byte but 0 is true.
    for (int64_t i = 0; type_.dtype == DType::boolean && i < tensor.size(); ++i)
      tensor.set_integer(i, tensor.integer(i));
    return share(std::move(tensor));
  }

  std::shared_ptr<const onnx::TensorProto> proto_;
  fs::path file_;
  TensorType type_;
  fs::path external_;
  int64_t offset_ = 0;
};

}  // namespace

DType dtype_of_code(int64_t code) {
  if (code < 0 || code >= std::ssize(element_types)) {
    throw NotImportable(fmt::format("the type with code {} is not in the catalogue", code));
  }
  const ElementType& type = element_types.at(code);
  if (!type.dtype)
    throw NotImportable(fmt::format("the type {} is not in the catalogue", type.name));
  return *type.dtype;
}

ValuePtr stored_value(std::shared_ptr<const onnx::TensorProto> proto, const fs::path& model,
                      std::set<fs::path>& files) {
  const StoredTensor stored(std::move(proto), model, model);
  if (!stored.external_file().empty()) files.insert(stored.external_file());
  return std::make_shared<GraphValue>(GraphValue{stored.type(), stored, Origin::weights});
}

NamedTensor read_tensor_file(const fs::path& path, const fs::path& model_path) {
  std::string bytes;
  try {
    bytes = read_file(path, std::numeric_limits<int32_t>::max());
  } catch (const std::runtime_error& error) {
    throw BadInput(fmt::format("{}: cannot read the file: {}", path.string(), error.what()));
  }
  const auto proto = std::make_shared<onnx::TensorProto>();
  if (bytes.empty() || !proto->ParseFromString(bytes))
    throw BadInput(path.string() + ": not an ONNX tensor, or corrupt or cut short");
  if (proto->data_type() == onnx::TensorProto::UNDEFINED)
    throw BadInput(path.string() + ": not an ONNX tensor, or cut short: it has no type");
  return {proto->name(), StoredTensor(proto, path, model_path)()};
}

std::string to_tensor_file(const NamedTensor& named) {
  const Tensor& tensor = *named.tensor;
  onnx::TensorProto proto;
  proto.set_name(named.name);
  const auto* type =
      std::ranges::find(element_types, std::optional(tensor.dtype()), &ElementType::dtype);
  proto.set_data_type(static_cast<int32_t>(type - element_types.begin()));
  for (const int64_t length : tensor.shape()) proto.add_dims(length);
  const Bytes bytes = pack(tensor);
  proto.mutable_raw_data()->append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return proto.SerializeAsString();
}

}  // namespace opconform::importer
