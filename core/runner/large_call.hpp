// A call whose tensors stay at their own width, in memory that a worker shares. The reference takes
// them a block at a time.
#pragma once

#include <deque>
#include <mutex>

#include "core/ops/cut.hpp"
#include "core/reference/oracle.hpp"
#include "core/tensor/packing.hpp"
#include "core/wire/memory_file.hpp"

namespace opconform {

/// Whether the case can be run so, with Inputs::hollow.
bool can_run_in_blocks(const Case& spec, Precision precision);

/// A row-major tensor in a file.
class PackedTensor {
 public:
  explicit PackedTensor(TensorType type)
      : type_(std::move(type)), file_(byte_size(type_)), pages_(file_) {}

  const TensorType& type() const { return type_; }
  const wire::MemoryFile& file() const { return file_; }
  std::span<const std::byte> bytes() const { return pages_.bytes(); }
  TensorPtr part(const Slab& slab) const { return share(unpack(type_, bytes(), slab)); }

 private:
  TensorType type_;
  wire::MemoryFile file_;
  wire::Mapping pages_;
};

/// Refers to the oracle, whose case `can_run_in_blocks`.
class LargeCall {
 public:
  /// Draws the hollow inputs. A call of gigabytes first waits for any other such to end.
  explicit LargeCall(const Oracle& oracle);

  /// Some of its inputs are hollow.
  const Call& call() const { return call_; }
  /// Null for one that is not hollow.
  const PackedTensor* packed_input(size_t i) const { return inputs_[i] ? &*inputs_[i] : nullptr; }
  const Cut& cut() const { return cut_; }

  /// Of the outputs.
  Slab whole() const { return {cut_.axis, 0, call_.output_types[0].shape[cut_.axis]}; }
  int64_t block_count() const { return (whole().count + width_ - 1) / width_; }
  Slab block(int64_t index) const;
  Call call_for(const Slab& slab) const;

  /// The reference's answer to the call of a block. It is kept for the next plugin if the outputs
  /// are small beside the inputs, as a product's are. Threads may ask at once, for different
  /// blocks.
  ExpectationPtr answer(int64_t block, const Call& call);

 private:
  const Oracle& oracle_;
  Call call_;
  Cut cut_;
  int64_t width_ = 1;
  std::unique_lock<std::recursive_mutex> turn_;
  std::deque<std::optional<PackedTensor>> inputs_;
  /// With the values of each input that is not cut.
  Operands uncut_;
  /// By block. Empty if none is kept.
  std::vector<std::vector<std::pair<Arithmetic, ExpectationPtr>>> answers_;
};

}  // namespace opconform
