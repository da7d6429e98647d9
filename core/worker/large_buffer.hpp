// The memory of an operand that is too large to keep a second image of.
#pragma once

#include "core/worker/operand_buffer.hpp"
#include "core/worker/raw_memory.hpp"

namespace opconform::worker {

class LargeBuffer : public OperandBuffer {
 public:
  /// With an `input`, it starts with those contents. In host memory they are not even copied.
  LargeBuffer(const Plugin& plugin, size_t size, const wire::MemoryFile* input);

  void fill(const Source& source) override;
  void bind(oc_tensor& tensor) const override { memory_.bind(tensor, largest_guard); }
  std::vector<wire::Damage> inspect() override;
  void visit(const Visitor& visitor) const override;

 private:
  void fill_in_pieces(const Source& source) const;
  std::span<std::byte> in_host(size_t offset, size_t size) const;

  size_t size_;
  /// The front band and then the back one.
  std::span<const std::byte> guards_ = next_guard_pattern(2 * largest_guard);
  RawMemory memory_;
};

}  // namespace opconform::worker
