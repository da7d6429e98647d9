#include "core/wire/frame.hpp"

#include <algorithm>
#include <cstring>

#include "core/wire/messages.hpp"

namespace opconform::wire {

void write_header(Bytes& frame, uint64_t payload_size) {
  std::memcpy(frame.data(), magic.data(), magic.size());
  std::memcpy(&frame[magic.size()], &payload_size, sizeof payload_size);
}

Bytes empty_frame() {
  Bytes frame(header_size);
  write_header(frame, 0);
  return frame;
}

std::span<std::byte> FrameReader::room() {
  // The buffer grows with what arrives, so that a corrupt length cannot exhaust memory.
  constexpr size_t first_size = size_t{1} << 24U;
  if (payload_size_ && filled_ == bytes_.size()) {
    const auto size = std::min<uint64_t>(*payload_size_, std::max(first_size, 4 * filled_));
    bytes_.reserve(size);  // It frees the old buffer before the new one's pages are touched.
    bytes_.resize(size);
  }
  return std::span(bytes_).subspan(filled_);
}

void FrameReader::received(size_t count) {
  filled_ += count;
  if (payload_size_ || filled_ < header_size) return;
  if (std::memcmp(bytes_.data(), magic.data(), magic.size()) != 0) {
    throw NotAFrame(std::string(reinterpret_cast<const char*>(bytes_.data()), header_size));
  }
  std::memcpy(&payload_size_.emplace(), &bytes_[magic.size()], sizeof(uint64_t));
  bytes_.clear();
  filled_ = 0;
}

}  // namespace opconform::wire
