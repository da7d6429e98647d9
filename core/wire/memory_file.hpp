// Memory that the host and a worker on the same machine both reach, for large tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace opconform::wire {

/// How another process opens a MemoryFile.
struct SharedFile {
  int32_t process = 0;
  int32_t descriptor = -1;
};

/// Its size is fixed. Whatever runs out of memory throws std::bad_alloc.
class MemoryFile {
 public:
  explicit MemoryFile(size_t size);
  /// Nothing if this process cannot reach it, as from another container.
  static std::optional<MemoryFile> open(const SharedFile& name, size_t size, bool for_writing);
  MemoryFile(MemoryFile&& other) noexcept;
  MemoryFile& operator=(MemoryFile&& other) noexcept;
  ~MemoryFile();

  SharedFile name() const;
  int descriptor() const { return descriptor_; }
  size_t size() const { return size_; }

  // These two copy in the kernel, which spares a page fault for each page.
  void write(size_t offset, std::span<const std::byte> bytes) const;
  void read(size_t offset, std::span<std::byte> bytes) const;

 private:
  MemoryFile(int descriptor, size_t size) : descriptor_(descriptor), size_(size) {}

  int descriptor_;
  size_t size_;
};

/// Pages that take memory only once they are touched.
class Mapping {
 public:
  /// Zeros.
  explicit Mapping(size_t size);
  /// For reading only.
  explicit Mapping(const MemoryFile& file);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  std::span<std::byte> bytes() const { return bytes_; }
  /// Puts the file at a page boundary. What is written there stays in this process.
  void overlay(size_t offset, const MemoryFile& file) const;
  /// Whether all of it will be used, so that large pages pay.
  void advise(bool is_dense) const;

 private:
  std::span<std::byte> bytes_;
};

}  // namespace opconform::wire
