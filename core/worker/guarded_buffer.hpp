// The memory of one operand, between two guard bands.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/worker/plugin.hpp"

namespace opconform::worker {

/// The host keeps an image of the whole buffer. A plugin works on that image itself, unless it has
/// device memory: then `upload` and `download` move it there and back.
class GuardedBuffer {
 public:
  GuardedBuffer(const Plugin& plugin, size_t size);
  ~GuardedBuffer();
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;

  std::span<std::byte> contents() const { return {image_.get() + front_size, size_}; }
  void upload() const;
  void download() const;
  /// Points the tensor at this buffer.
  void bind(oc_tensor& tensor) const;

  /// What differs from the guard pattern, and from `unchanged` if that is given.
  std::vector<wire::Damage> find_damage(const Bytes* unchanged) const;

 private:
  struct Free {
    void operator()(std::byte* image) const;
  };
  static constexpr size_t front_size = 1024;

  size_t total_size() const { return size_ + guards_.size(); }

  const Plugin& plugin_;
  size_t size_;
  /// The front band and then the back one.
  std::span<const std::byte> guards_;
  std::unique_ptr<std::byte, Free> image_;
  void* device_buffer_ = nullptr;
};

}  // namespace opconform::worker
