// The guarded buffers of all the operands of one call.
#pragma once

#include <optional>
#include <vector>

#include "core/worker/abi_call.hpp"
#include "core/worker/guarded_buffer.hpp"
#include "core/worker/shape_sink.hpp"

namespace opconform::worker {

/// Points the call's tensors at its buffers. The request and the call must outlive it.
class OperandMemory {
 public:
  OperandMemory(const Plugin& plugin, const wire::Request& request, AbiCall& call);

  /// Poisons the outputs, and for an attempt in place gives one of them its input's memory.
  void arrange(const wire::Attempt& attempt);
  /// Brings every buffer back from the device, and lists what should not have changed.
  std::vector<wire::Damage> inspect() const;
  /// As of the last `inspect`: as much of each output as these types take, which fit their rooms.
  std::vector<Bytes> outputs(const Types& types) const;

 private:
  bool is_in_place() const { return attempt_.kind == wire::Attempt::Kind::in_place; }
  void load_input(size_t i) const;

  const wire::Request& request_;
  AbiCall& call_;
  std::vector<std::optional<GuardedBuffer>> inputs_;
  std::vector<std::optional<GuardedBuffer>> outputs_;
  wire::Attempt attempt_;
};

}  // namespace opconform::worker
