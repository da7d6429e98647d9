// A schedule with its buffers on the device, ready to run.
#pragma once

#include <optional>
#include <vector>

#include "plugins/opencl/schedule.hpp"

namespace opconform::opencl {

class PreparedCall final : public sdk::Kernel {
 public:
  PreparedCall(const Device& device, Schedule schedule);

  void run(const sdk::CallView& call) override;
  std::vector<sdk::OutputType> run_and_find_shapes(const sdk::CallView& call) override;
  /// From the start of the first launch to the end of the last.
  std::optional<uint64_t> last_run_ns() const override;

 private:
  void set_arguments(const Launch& launch, const sdk::CallView& call) const;
  EventHandle enqueue(const Launch& launch) const;

  const Device* device_;
  Schedule schedule_;
  MemoryHandle parameters_;
  std::vector<MemoryHandle> owned_;  ///< For each buffer; null for inputs and outputs.
  std::vector<EventHandle> events_;  ///< Of the last run.
};

}  // namespace opconform::opencl
