// A schedule with its buffers on the device, ready to run.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "plugins/opencl/schedule.hpp"

namespace opconform::opencl {

class PreparedCall final : public sdk::Kernel {
 public:
  /// Of an output and an input.
  using Pairs = std::set<std::pair<uint32_t, uint32_t>>;

  PreparedCall(const Device& device, Schedule schedule, Pairs in_place);

  bool may_share(const sdk::CallView& /*call*/, uint32_t output, uint32_t input) const override {
    return in_place_.contains({output, input});
  }

  void run(const sdk::CallView& call) override;
  std::vector<sdk::OutputType> run_and_find_shapes(const sdk::CallView& call) override;
  /// From the start of the first launch to the end of the last.
  std::optional<uint64_t> last_run_ns() const override;

 private:
  void set_arguments(const Launch& launch, const sdk::CallView& call) const;
  EventHandle enqueue(const Launch& launch) const;

  const Device* device_;
  Schedule schedule_;
  Pairs in_place_;
  MemoryHandle parameters_;
  std::vector<MemoryHandle> owned_;  ///< For each buffer; null for inputs and outputs.
  std::vector<EventHandle> events_;  ///< Of the last run.
};

}  // namespace opconform::opencl
