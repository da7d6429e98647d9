// Bytes that a plugin can work on: a buffer of its device, or pages of this process.
#pragma once

#include "core/wire/memory_file.hpp"
#include "core/worker/plugin.hpp"

namespace opconform::worker {

/// Everything here may throw PluginFailure.
class RawMemory {
 public:
  RawMemory(const Plugin& plugin, size_t size);
  RawMemory(const RawMemory&) = delete;
  RawMemory& operator=(const RawMemory&) = delete;
  ~RawMemory();

  /// Null for a device's.
  const wire::Mapping* pages() const { return pages_ ? &*pages_ : nullptr; }
  void write(size_t offset, std::span<const std::byte> bytes) const;
  void read(size_t offset, std::span<std::byte> bytes) const;
  /// The tensor's first element is to be at `offset`.
  void bind(oc_tensor& tensor, size_t offset) const;

 private:
  const Plugin& plugin_;
  std::optional<wire::Mapping> pages_;
  void* buffer_ = nullptr;
};

}  // namespace opconform::worker
