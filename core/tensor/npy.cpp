#include "core/tensor/npy.hpp"

#include <algorithm>
#include <charconv>

#include "core/tensor/packing.hpp"

namespace opconform {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

std::string type_code(DType dtype) {
  if (dtype == DType::boolean) return "b1";
  const char* kind = is_unsigned(dtype) ? "u" : "i";
  return (is_floating(dtype) ? "f" : kind) + std::to_string(bits_of(dtype) / 8);
}

struct Parts {
  std::string_view header;
  std::string_view data;
};

Parts split_file(std::string_view file) {
  if (file.starts_with("PK"))
    throw NpyError("this is an .npz archive; save one array with np.save");
  if (!file.starts_with(magic) || file.size() < 12) throw NpyError("this is not an .npy file");
  const int version = static_cast<unsigned char>(file[6]);
  if (version < 1 || version > 3) {
    throw NpyError(".npy version " + std::to_string(version) + " is not one of 1, 2 and 3");
  }
  const size_t start = version == 1 ? 10 : 12;
  size_t length = 0;
  for (size_t i = start; i > 8; --i)
    length = length * 256 + static_cast<unsigned char>(file[i - 1]);
  if (length > file.size() - start) throw NpyError("the file ends inside its header");
  return {file.substr(start, length), file.substr(start + length)};
}

// The header is a Python dictionary. This gives its text from the value of `key` on.
std::string_view value_of(std::string_view header, const std::string& key) {
  size_t at = header.find(key);
  if (at != std::string_view::npos) at = header.find(':', at);
  if (at != std::string_view::npos) at = header.find_first_not_of(' ', at + 1);
  if (at == std::string_view::npos) throw NpyError("the header has no " + key);
  return header.substr(at);
}

std::string_view read_descriptor(std::string_view header) {
  const std::string_view value = value_of(header, "descr");
  const size_t end = value.find(value[0], 1);
  if ((value[0] != '\'' && value[0] != '"') || end == std::string_view::npos) {
    throw NpyError("the array holds records, not numbers");
  }
  return value.substr(1, end - 1);
}

std::string_view without_byte_order(std::string_view descriptor) {
  return descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
}

// What ml_dtypes writes. Only its float8_e5m2 passes for a float.
bool is_typeless(std::string_view descriptor) {
  const std::string_view code = without_byte_order(descriptor);
  return code == "V1" || code == "V2" || code == "f1";
}

// The integers that hold the bits of such an array, with each element in whole bytes.
DType carrier_of(std::string_view descriptor, std::optional<DType> named) {
  const bool is_wide = descriptor.ends_with('2');
  if (named && (is_wide ? *named == DType::bfloat16 : is_small(*named)))
    return is_wide ? DType::uint16 : DType::uint8;
  throw NpyError("NumPy type \"" + std::string(descriptor) + "\" is " +
                 (is_wide ? "bfloat16" : "one of the small types") +
                 " of ml_dtypes, but the dtype is " +
                 (named ? std::string(name_of(*named)) : "not given"));
}

DType dtype_for(std::string_view descriptor) {
  for (const DType dtype : all_dtypes) {
    if (!row_of(dtype).numpy_stand_in && without_byte_order(descriptor) == type_code(dtype))
      return dtype;
  }
  throw NpyError("NumPy type \"" + std::string(descriptor) + "\" is not a float, integer or bool");
}

Shape read_shape(std::string_view header) {
  std::string_view text = value_of(header, "shape");
  const size_t end = text.find(')');
  if (text[0] != '(' || end == std::string_view::npos) throw NpyError("the shape is not a tuple");
  text = text.substr(1, end - 1);
  Shape shape;
  // Python 2 wrote an L after each dimension.
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    const auto read = std::from_chars(&text[at], text.data() + text.size(), shape.emplace_back());
    if (read.ec != std::errc()) throw NpyError("the shape is not a tuple of integers");
    at = read.ptr - text.data();
  }
  if (const auto problem = shape_problem(shape)) throw NpyError(*problem);
  return shape;
}

Tensor from_fortran_order(const Tensor& stored) {
  Tensor tensor(stored.type());
  for_each_index(tensor.shape(), [&](const Index& at, int64_t flat) {
    int64_t source = 0;
    for (int64_t axis = tensor.rank() - 1; axis >= 0; --axis) {
      source = source * tensor.dim(axis) + at[axis];
    }
    tensor.copy(flat, stored, source);
  });
  return tensor;
}

}  // namespace

Tensor parse_npy(std::string_view file, std::optional<DType> named) {
  const auto [header, data] = split_file(file);
  const std::string_view descriptor = read_descriptor(header);
  const TensorType type{
      is_typeless(descriptor) ? carrier_of(descriptor, named) : dtype_for(descriptor),
      read_shape(header)};
  if (std::ssize(data) != byte_size(type)) {
    throw NpyError("the file has " + std::to_string(data.size()) + " bytes of data, but " +
                   to_string(type) + " takes " + std::to_string(byte_size(type)));
  }
  std::span<const std::byte> bytes = std::as_bytes(std::span(data));
  Bytes swapped;
  if (descriptor.starts_with('>')) {
    swapped.assign(bytes.begin(), bytes.end());
    const int64_t size = bits_of(type.dtype) / 8;
    for (auto at = swapped.begin(); at != swapped.end(); at += size) std::reverse(at, at + size);
    bytes = swapped;
  }
  Tensor tensor = unpack(type, bytes);
  if (is_typeless(descriptor)) tensor = from_codes(named.value(), tensor);
  if (value_of(header, "fortran_order").starts_with("True")) return from_fortran_order(tensor);
  return tensor;
}

std::string to_npy(const Tensor& tensor) {
  const DType dtype = row_of(tensor.dtype()).numpy_stand_in.value_or(tensor.dtype());
  const TensorType type{dtype, tensor.shape()};
  const Bytes data =
      pack(tensor.is_floating() ? Tensor(type, tensor.reals()) : Tensor(type, tensor.integers()));

  std::string header = "{'descr': '<" + type_code(dtype) + "', 'fortran_order': False, 'shape': (";
  for (const int64_t dim : tensor.shape()) header += std::to_string(dim) + ", ";
  header += "), }";
  header.append(63 - (header.size() + 10) % 64, ' ');  // NumPy aligns the data to 64 bytes.
  header += '\n';

  std::string file(magic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return (file + header).append(reinterpret_cast<const char*>(data.data()), data.size());
}

}  // namespace opconform
