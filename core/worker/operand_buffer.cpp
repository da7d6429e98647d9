#include "core/worker/operand_buffer.hpp"

#include <cstring>

#include "core/tensor/random.hpp"

namespace opconform::worker {

std::span<const std::byte> next_guard_pattern(size_t size) {
  constexpr size_t starts = 16384;
  static const std::vector<uint64_t> words = [] {
    RandomStream random(0, "guard bands");
    std::vector<uint64_t> all(starts + 2 * largest_guard / sizeof(uint64_t));
    for (uint64_t& word : all) word = (random.bits() & 0x07FF07FF07FF07FFU) | 0x7000700070007000U;
    return all;
  }();
  static size_t start = 0;
  start = (start + 6151) % starts;  // An odd step visits every start before it repeats one.
  return std::as_bytes(std::span(words).subspan(start)).first(size);
}

void note_damage(wire::Damage::Where where, int64_t start, std::span<const std::byte> is,
                 std::span<const std::byte> should, std::vector<wire::Damage>& damage) {
  if (should.empty() || std::memcmp(is.data(), should.data(), should.size()) == 0) return;
  int64_t first = 0;
  int64_t last = std::ssize(should) - 1;
  while (first < last && is[first] == should[first]) ++first;
  while (last > first && is[last] == should[last]) --last;
  if (damage.empty() || damage.back().where != where)
    damage.push_back({.where = where, .first_byte = start + first});
  damage.back().last_byte = start + last;
}

}  // namespace opconform::worker
