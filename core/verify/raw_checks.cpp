#include "core/verify/raw_checks.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "core/tensor/slots.hpp"
#include "core/verify/evidence.hpp"

namespace opconform {

std::optional<Fault> check_type(const TensorType& expected, const TensorType& got,
                                const std::string& label) {
  const auto fault = [&](const char* kind, const char* what, std::string_view is,
                         std::string_view should) {
    return Fault{kind, label, fmt::format("wrong {}: got {}, expected {}", what, is, should)};
  };
  if (got.shape != expected.shape) {
    return fault("shape", "shape", to_string(got.shape), to_string(expected.shape));
  }
  if (got.dtype != expected.dtype) {
    return fault("dtype", "dtype", name_of(got.dtype), name_of(expected.dtype));
  }
  if (got.lod != expected.lod)
    return fault("lod", "LoD", to_string(got.lod), to_string(expected.lod));
  return std::nullopt;
}

std::optional<Fault> check_written(const TensorType& type, const PoisonedRun& first,
                                   const PoisonedRun& second, const std::string& label) {
  const int bits = bits_of(type.dtype);
  const auto is_poison = [&](const PoisonedRun& run, int64_t slot) {
    // Eight slots fill whole bytes, so the pattern repeats after them.
    std::array<std::byte, 64> untouched{};
    untouched.fill(run.poison);
    return read_slot(run.bytes, slot, bits) == read_slot(untouched, slot % 8, bits);
  };
  const MemoryOrder order(type.shape, type.layout);
  Evidence evidence(type.shape);
  for (int64_t i = 0, count = element_count(type.shape); i < count; ++i) {
    const int64_t slot = order.slot(i);
    if (is_poison(first, slot) && is_poison(second, slot)) evidence.add(i, 0, {}, {}, 0);
  }
  if (evidence.count() == 0) return std::nullopt;
  Fault fault = evidence.to_fault("unwritten", label, "never written");
  if (fault.wrong > 1 && fault.wrong < fault.total) {
    fault.message += "; the first is " + to_string(fault.worst.front().at);
  }
  fault.worst.clear();
  return fault;
}

std::optional<Fault> check_filler(const TensorType& type, const Bytes& bytes,
                                  const std::string& label) {
  const std::vector<int64_t> filler = filler_slots(type);
  if (filler.empty()) return std::nullopt;
  const Tensor slots = unpack({type.dtype, {slot_count(type)}}, bytes);
  const auto is_dirty = [&](int64_t slot) { return slots[slot] != 0; };
  const int64_t dirty = std::count_if(filler.begin(), filler.end(), is_dirty);
  if (dirty == 0) return std::nullopt;
  const int64_t first = *std::find_if(filler.begin(), filler.end(), is_dirty);
  return Fault{
      "filler", label,
      fmt::format("{} of {} filler lanes are not zero; the first is slot {} of the {} memory",
                  dirty, filler.size(), first, name_of(type.layout)),
      dirty, std::ssize(filler)};
}

}  // namespace opconform
