#include "core/tensor/packing.hpp"

#include <numeric>
#include <stdexcept>
#include <type_traits>

#include "core/tensor/slots.hpp"

namespace opconform {
namespace {

// Gives `body` the usual widths as constants, which turns the copy of a slot into one instruction.
template <typename Body>
void with_width(int bits, const Body& body) {
  switch (bits) {
    case 8:
      return body(std::integral_constant<int, 8>());
    case 16:
      return body(std::integral_constant<int, 16>());
    case 32:
      return body(std::integral_constant<int, 32>());
    case 64:
      return body(std::integral_constant<int, 64>());
    default:
      return body(bits);
  }
}

template <typename Value, typename Encode>
Bytes store_all(const TensorType& type, const std::vector<Value>& values, Encode encode) {
  Bytes bytes(byte_size(type));
  const MemoryOrder order(type.shape, type.layout);
  with_width(bits_of(type.dtype), [&](auto bits) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      write_slot(bytes, order.slot(i), bits, encode(values[i]));
    }
  });
  return bytes;
}

template <typename Decode>
Tensor load_all(const TensorType& type, std::span<const std::byte> bytes, Decode decode) {
  std::vector<decltype(decode(0))> values(element_count(type.shape));
  const MemoryOrder order(type.shape, type.layout);
  with_width(bits_of(type.dtype), [&](auto bits) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = decode(read_slot(bytes, order.slot(i), bits));
    }
  });
  return {type, std::move(values)};
}

// Most large tensors are these, which a plain loop converts a vector at a time.
bool is_plain_float32(const TensorType& type) {
  return type.dtype == DType::float32 && type.layout == Layout::nchw;
}

Bytes pack_float32(const std::vector<double>& values) {
  Bytes bytes(values.size() * sizeof(float));
  std::byte* next = bytes.data();
  for (const double value : values) {
    const auto narrow = static_cast<float>(value);
    next = static_cast<std::byte*>(std::memcpy(next, &narrow, sizeof narrow)) + sizeof narrow;
  }
  return bytes;
}

std::vector<double> unpack_float32(std::span<const std::byte> bytes) {
  std::vector<double> values(bytes.size() / sizeof(float));
  for (size_t i = 0; i < values.size(); ++i) {
    float narrow = 0;
    std::memcpy(&narrow, &bytes[i * sizeof narrow], sizeof narrow);
    values[i] = narrow;
  }
  return values;
}

}  // namespace

int64_t slot_count(const TensorType& type) {
  return MemoryOrder(type.shape, type.layout).slot_count();
}

int64_t byte_size(const TensorType& type) {
  return bytes_for_slots(slot_count(type), bits_of(type.dtype));
}

Bytes pack(const Tensor& tensor) {
  if (is_plain_float32(tensor.type())) return pack_float32(tensor.reals());
  if (tensor.is_floating()) {
    return store_all(tensor.type(), tensor.reals(), row_of(tensor.dtype()).encoding.encode);
  }
  return store_all(tensor.type(), tensor.integers(),
                   [](int64_t value) { return static_cast<uint64_t>(value); });
}

Tensor unpack(const TensorType& type, std::span<const std::byte> bytes) {
  if (std::ssize(bytes) != byte_size(type)) {
    throw std::invalid_argument(std::to_string(bytes.size()) + " bytes do not make a tensor of " +
                                to_string(type));
  }
  if (is_plain_float32(type)) return {type, unpack_float32(bytes)};
  if (is_floating(type.dtype)) return load_all(type, bytes, row_of(type.dtype).encoding.decode);
  // Shifting up and back extends the sign.
  const int shift = is_unsigned(type.dtype) ? 0 : 64 - bits_of(type.dtype);
  return load_all(type, bytes,
                  [shift](uint64_t code) { return static_cast<int64_t>(code << shift) >> shift; });
}

Tensor unpack(const TensorType& type, std::span<const std::byte> bytes, const Slab& slab) {
  const AxisSplit whole(type.shape, slab.axis);
  const int64_t width = bits_of(type.dtype) / 8;
  const auto run = [&](int64_t outer) {
    return bytes.subspan(whole.flat(outer, slab.first, 0) * width,
                         slab.count * whole.inner * width);
  };
  TensorType part = type;
  part.shape[slab.axis] = slab.count;
  if (whole.outer == 1) return unpack(part, run(0));
  Bytes gathered(byte_size(part));
  auto next = gathered.begin();
  for (int64_t outer = 0; outer < whole.outer; ++outer)
    next = std::copy_n(run(outer).data(), run(outer).size(), next);
  return unpack(part, gathered);
}

Tensor from_codes(DType dtype, const Tensor& codes) {
  const TensorType type{dtype, codes.shape()};
  return unpack(type, store_all(type, codes.integers(),
                                [](int64_t code) { return static_cast<uint64_t>(code); }));
}

Tensor finite_values(DType dtype) {
  std::vector<int64_t> codes(int64_t{1} << bits_of(dtype));
  std::iota(codes.begin(), codes.end(), 0);
  Tensor all = from_codes(dtype, {{DType::int64, {std::ssize(codes)}}, codes});
  if (!all.is_floating()) return all;
  std::vector<double> values = all.reals();
  std::erase_if(values, [](double x) { return !std::isfinite(x); });
  return {{dtype, {std::ssize(values)}}, values};
}

std::vector<int64_t> filler_slots(const TensorType& type) {
  const MemoryOrder order(type.shape, type.layout);
  std::vector<bool> used(order.slot_count());
  for (int64_t i = 0, count = element_count(type.shape); i < count; ++i) used[order.slot(i)] = true;
  std::vector<int64_t> filler;
  for (int64_t slot = 0; slot < order.slot_count(); ++slot) {
    if (!used[slot]) filler.push_back(slot);
  }
  return filler;
}

}  // namespace opconform
