// The memory of one operand, with bytes around it that must not change.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/wire/messages.hpp"

namespace opconform::worker {

/// Its contents are those of a dense tensor, and come in pieces, each with its offset in them.
class OperandBuffer {
 public:
  using Source = std::function<void(size_t offset, std::span<std::byte> room)>;
  using Visitor = std::function<void(size_t offset, std::span<const std::byte> piece)>;

  OperandBuffer() = default;
  OperandBuffer(const OperandBuffer&) = delete;
  OperandBuffer& operator=(const OperandBuffer&) = delete;
  virtual ~OperandBuffer() = default;

  virtual void fill(const Source& source) = 0;
  /// Points the tensor at this buffer.
  virtual void bind(oc_tensor& tensor) const = 0;
  /// What has changed outside the contents.
  virtual std::vector<wire::Damage> inspect() = 0;
  /// After `inspect`.
  virtual void visit(const Visitor& visitor) const = 0;
};

/// Each buffer has its own pattern, or a copy that overruns two buffers alike would go unseen. Read
/// as any floating type the values are large, so that a stray read spoils the result.
std::span<const std::byte> next_guard_pattern(size_t size);
inline constexpr size_t largest_guard = 65536;

/// Notes where `is` differs from `should`, if it does. Both begin at `start` in the tensor. Damage
/// of the kind that was noted last is added to that.
void note_damage(wire::Damage::Where where, int64_t start, std::span<const std::byte> is,
                 std::span<const std::byte> should, std::vector<wire::Damage>& damage);

}  // namespace opconform::worker
