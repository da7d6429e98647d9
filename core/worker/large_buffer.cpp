#include "core/worker/large_buffer.hpp"

#include <algorithm>

namespace opconform::worker {
namespace {

// A piece stays in the cache while it is compared.
constexpr size_t piece_size = size_t{1} << 18U;

}  // namespace

LargeBuffer::LargeBuffer(const Plugin& plugin, size_t size, const wire::MemoryFile* input)
    : size_(size), memory_(plugin, size + 2 * largest_guard) {
  if (const wire::Mapping* pages = memory_.pages()) {
    // The front band is a whole number of pages of any size in use.
    input != nullptr ? pages->overlay(largest_guard, *input) : pages->advise(true);
  } else if (input != nullptr) {
    fill_in_pieces([&](size_t offset, std::span<std::byte> room) { input->read(offset, room); });
  }
  memory_.write(0, guards_.first(largest_guard));
  memory_.write(largest_guard + size, guards_.last(largest_guard));
}

void LargeBuffer::fill(const Source& source) {
  memory_.pages() != nullptr ? source(0, in_host(0, size_)) : fill_in_pieces(source);
}

void LargeBuffer::fill_in_pieces(const Source& source) const {
  Bytes piece(piece_size);
  for (size_t offset = 0; offset < size_; offset += piece_size) {
    piece.resize(std::min(piece_size, size_ - offset));
    source(offset, piece);
    memory_.write(largest_guard + offset, piece);
  }
}

std::vector<wire::Damage> LargeBuffer::inspect() {
  using Where = wire::Damage::Where;
  std::vector<wire::Damage> damage;
  Bytes band(largest_guard);
  memory_.read(0, band);
  note_damage(Where::before, -int64_t{largest_guard}, band, guards_.first(largest_guard), damage);
  memory_.read(largest_guard + size_, band);
  note_damage(Where::after, static_cast<int64_t>(size_), band, guards_.last(largest_guard), damage);
  return damage;
}

void LargeBuffer::visit(const Visitor& visitor) const {
  Bytes piece;
  for (size_t offset = 0; offset < size_; offset += piece_size) {
    const size_t size = std::min(piece_size, size_ - offset);
    if (memory_.pages() != nullptr) {
      visitor(offset, in_host(offset, size));
      continue;
    }
    piece.resize(size);
    memory_.read(largest_guard + offset, piece);
    visitor(offset, piece);
  }
}

std::span<std::byte> LargeBuffer::in_host(size_t offset, size_t size) const {
  return memory_.pages()->bytes().subspan(largest_guard + offset, size);
}

}  // namespace opconform::worker
