// The memory of an ordinary operand, between two guard bands.
#pragma once

#include <memory>

#include "core/worker/operand_buffer.hpp"
#include "core/worker/raw_memory.hpp"

namespace opconform::worker {

/// The worker keeps an image of the whole buffer. A plugin works on that image itself, unless it
/// has device memory: then it is moved there and back in one piece.
class GuardedBuffer : public OperandBuffer {
 public:
  GuardedBuffer(const Plugin& plugin, size_t size);

  void fill(const Source& source) override;
  void bind(oc_tensor& tensor) const override;
  std::vector<wire::Damage> inspect() override;
  void visit(const Visitor& visitor) const override { visitor(0, contents()); }

 private:
  struct Free {
    void operator()(std::byte* image) const;
  };

  static constexpr size_t front_size = 1024;

  std::span<std::byte> whole() const { return {image_.get(), size_ + guards_.size()}; }
  std::span<std::byte> contents() const { return whole().subspan(front_size, size_); }

  size_t size_;
  /// The front band and then the back one.
  std::span<const std::byte> guards_;
  std::unique_ptr<std::byte, Free> image_;
  std::optional<RawMemory> device_;
};

}  // namespace opconform::worker
