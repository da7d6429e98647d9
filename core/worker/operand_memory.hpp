// The guarded buffers of all the operands of one call.
#pragma once

#include <memory>

#include "core/worker/abi_call.hpp"
#include "core/worker/operand_buffer.hpp"
#include "core/worker/plugin.hpp"
#include "core/worker/shape_sink.hpp"

namespace opconform::worker {

/// This process cannot open a file of the request.
class NotShared : public std::exception {};

/// Points the call's tensors at its buffers. The request and the call must outlive it.
class OperandMemory {
 public:
  /// Throws NotShared.
  OperandMemory(const Plugin& plugin, const wire::Request& request, AbiCall& call);

  /// Poisons the outputs. For an attempt in place, one of them gets its input and stands for both.
  void arrange(const wire::Attempt& attempt);

  /// Brings every buffer back from the device, and lists what should not have changed.
  std::vector<wire::Damage> inspect();

  // These three are as of the last `inspect`.

  /// As much of each output as these types take, which fit their rooms. No bytes for one that has
  /// a file.
  std::vector<Bytes> outputs(const Types& types) const;
  void write_output_files() const;
  bool matches_output_files() const;

 private:
  struct Operand {
    /// Null for one that is left out.
    std::unique_ptr<OperandBuffer> buffer;
    std::optional<wire::MemoryFile> file;
  };

  OperandBuffer::Source source_of(size_t input) const;
  void note_changes(size_t input, std::vector<wire::Damage>& damage) const;

  const wire::Request& request_;
  AbiCall& call_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
};

}  // namespace opconform::worker
