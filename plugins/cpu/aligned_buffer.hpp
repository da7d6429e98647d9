// Memory that starts on a cache line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace opconform::cpu {

/// Uninitialised elements of a trivial type.
template <typename T>
class AlignedBuffer {
 public:
  AlignedBuffer() = default;
  explicit AlignedBuffer(int64_t count) { reserve(count); }

  T* data() const { return data_.get(); }

  /// Makes room for `count` elements. Growing loses the contents.
  T* reserve(int64_t count) {
    if (count > capacity_) {
      data_.reset(static_cast<T*>(::operator new(count * sizeof(T), alignment)));
      capacity_ = count;
    }
    return data();
  }

 private:
  static constexpr std::align_val_t alignment{64};

  struct Release {
    void operator()(T* data) const { ::operator delete(data, alignment); }
  };

  std::unique_ptr<T, Release> data_;
  int64_t capacity_ = 0;
};

}  // namespace opconform::cpu
