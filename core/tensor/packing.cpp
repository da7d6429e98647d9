#include "core/tensor/packing.hpp"

#include <bit>
#include <cstring>
#include <stdexcept>

namespace opconform {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor bytes are little-endian");

template <typename Encode>
Bytes store_all(const TensorType& type, const Encode& encode) {
  Bytes bytes(byte_size(type));
  const MemoryOrder order(type.shape, type.layout);
  for (int64_t i = 0, count = element_count(type.shape); i < count; ++i) {
    const auto stored = encode(i);
    std::memcpy(&bytes[order.slot(i) * sizeof stored], &stored, sizeof stored);
  }
  return bytes;
}

template <typename Stored>
Bytes store_integers(const Tensor& tensor) {
  return store_all(tensor.type(),
                   [&](int64_t i) { return static_cast<Stored>(tensor.integer(i)); });
}

template <typename Stored, typename Decode>
Tensor load_all(const TensorType& type, std::span<const std::byte> bytes, const Decode& decode) {
  std::vector<decltype(decode(Stored{}))> values(element_count(type.shape));
  const MemoryOrder order(type.shape, type.layout);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    Stored stored{};
    std::memcpy(&stored, &bytes[order.slot(i) * sizeof stored], sizeof stored);
    values[i] = decode(stored);
  }
  return {type, std::move(values)};
}

template <typename Stored, typename Wide = int64_t>
Tensor load_widened(const TensorType& type, std::span<const std::byte> bytes) {
  return load_all<Stored>(type, bytes, [](Stored stored) { return static_cast<Wide>(stored); });
}

}  // namespace

int64_t byte_size(const TensorType& type) {
  return MemoryOrder(type.shape, type.layout).slot_count() * size_of(type.dtype);
}

Bytes pack(const Tensor& tensor) {
  const TensorType& type = tensor.type();
  const std::vector<double>& reals = tensor.reals();
  switch (type.dtype) {
    case DType::float64:
      return store_all(type, [&](int64_t i) { return reals[i]; });
    case DType::float32:
      return store_all(type, [&](int64_t i) { return static_cast<float>(reals[i]); });
    case DType::float16:
      return store_all(type, [&](int64_t i) { return to_fp16_bits(reals[i]); });
    case DType::bfloat16:
      return store_all(type, [&](int64_t i) { return to_bf16_bits(reals[i]); });
    default:
      break;
  }
  const int64_t size = size_of(type.dtype);
  if (size == 1) return store_integers<uint8_t>(tensor);
  if (size == 2) return store_integers<uint16_t>(tensor);
  return size == 4 ? store_integers<uint32_t>(tensor) : store_integers<uint64_t>(tensor);
}

Tensor unpack(const TensorType& type, std::span<const std::byte> bytes) {
  if (std::ssize(bytes) != byte_size(type)) {
    throw std::invalid_argument(std::to_string(bytes.size()) + " bytes do not make a tensor of " +
                                to_string(type));
  }
  switch (type.dtype) {
    case DType::float64:
      return load_widened<double, double>(type, bytes);
    case DType::float32:
      return load_widened<float, double>(type, bytes);
    case DType::float16:
      return load_all<uint16_t>(type, bytes, from_fp16_bits);
    case DType::bfloat16:
      return load_all<uint16_t>(type, bytes, from_bf16_bits);
    case DType::int8:
      return load_widened<int8_t>(type, bytes);
    case DType::int16:
      return load_widened<int16_t>(type, bytes);
    case DType::int32:
      return load_widened<int32_t>(type, bytes);
    case DType::uint16:
      return load_widened<uint16_t>(type, bytes);
    case DType::uint32:
      return load_widened<uint32_t>(type, bytes);
    case DType::int64:
    case DType::uint64:
      return load_widened<int64_t>(type, bytes);
    default:
      return load_widened<uint8_t>(type, bytes);
  }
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
