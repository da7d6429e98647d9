// Frames on a byte stream: four bytes of magic, eight of length, and the payload. All numbers are
// little-endian. A stream is all that ssh and adb give.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/tensor/packing.hpp"

namespace opconform::wire {

inline constexpr std::string_view magic = "OCWF";
inline constexpr size_t header_size = 12;

/// Fills in the first header_size bytes of `frame`.
void write_header(Bytes& frame, uint64_t payload_size);
Bytes empty_frame();

/// Puts one frame together from reads of any size.
class FrameReader {
 public:
  /// Where the next bytes go. It never reaches past the end of the frame.
  std::span<std::byte> room();
  /// Throws ProtocolError if the header is not one.
  void received(size_t count);
  bool is_complete() const { return payload_size_ && filled_ == *payload_size_; }
  Bytes take_payload() { return std::move(bytes_); }

 private:
  Bytes bytes_ = Bytes(header_size);
  size_t filled_ = 0;
  std::optional<uint64_t> payload_size_;
};

}  // namespace opconform::wire
