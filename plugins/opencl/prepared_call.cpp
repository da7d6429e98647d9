#include "plugins/opencl/prepared_call.hpp"

#include <array>
#include <utility>

#include "plugins/lowering/checks/indices.hpp"

namespace opconform::opencl {

using lowering::Storage;

PreparedCall::PreparedCall(const Device& device, Schedule schedule, Pairs in_place)
    : device_(&device),
      schedule_(std::move(schedule)),
      in_place_(std::move(in_place)),
      parameters_(device.create_buffer(schedule_.parameters.size(), schedule_.parameters.data())) {
  for (lowering::Buffer& buffer : schedule_.buffers) {
    MemoryHandle& memory = owned_.emplace_back();
    if (buffer.storage == Storage::temporary) {
      memory = device.create_buffer(buffer.byte_size());
    } else if (buffer.storage == Storage::table) {
      const std::vector<std::byte> contents = std::move(buffer.contents);
      memory = device.create_buffer(contents.size(), contents.data());
    }
  }
}

void PreparedCall::set_arguments(const Launch& launch, const sdk::CallView& call) const {
  cl_uint index = 0;
  const auto set = [&](cl_mem memory, cl_ulong offset) {
    cl_kernel kernel = launch.kernel.handle;
    device_->check(clSetKernelArg(kernel, index++, sizeof(cl_mem), &memory),
                   "setting a buffer argument");
    device_->check(clSetKernelArg(kernel, index++, sizeof offset, &offset),
                   "setting an offset argument");
  };
  set(parameters_.get(), launch.parameter_offset);
  for (const BufferId id : launch.operands) {
    if (id == lowering::no_buffer) {
      set(nullptr, 0);
    } else if (owned_[id]) {
      set(owned_[id].get(), 0);
    } else {
      const oc_tensor& operand = lowering::bound_operand(schedule_.buffers[id], call);
      set(static_cast<cl_mem>(operand.buffer), operand.offset);
    }
  }
}

EventHandle PreparedCall::enqueue(const Launch& launch) const {
  // PoCL compiles a kernel a second time for a grid with a side over 65535, so lines are folded.
  constexpr int64_t widest_grid = 32768;
  const int64_t group = launch.kernel.geometry.group();
  const int64_t rows = divide_up(launch.groups, widest_grid / group);
  const std::array<size_t, 2> local{static_cast<size_t>(group), 1};
  const std::array<size_t, 2> global{static_cast<size_t>(divide_up(launch.groups, rows) * group),
                                     static_cast<size_t>(rows)};
  cl_event event = nullptr;
  device_->check(clEnqueueNDRangeKernel(device_->queue(), launch.kernel.handle, 2, nullptr,
                                        global.data(), local.data(), 0, nullptr, &event),
                 "launching a kernel");
  return EventHandle(event);
}

void PreparedCall::run(const sdk::CallView& call) {
  lowering::check_indices(call, [this](const oc_tensor& operand, void* to) {
    device_->check(
        clEnqueueReadBuffer(device_->queue(), static_cast<cl_mem>(operand.buffer), CL_TRUE,
                            operand.offset, operand.byte_size, to, 0, nullptr, nullptr),
        "reading indices");
  });
  events_.clear();
  for (const Launch& launch : schedule_.launches) {
    set_arguments(launch, call);
    events_.push_back(enqueue(launch));
  }
  device_->finish(events_);
}

std::vector<sdk::OutputType> PreparedCall::run_and_find_shapes(const sdk::CallView& call) {
  run(call);
  int64_t count = 0;
  device_->check(clEnqueueReadBuffer(device_->queue(), owned_[schedule_.found.buffer].get(),
                                     CL_TRUE, 0, sizeof count, &count, 0, nullptr, nullptr),
                 "reading a count");
  return schedule_.found.types(call, count);
}

std::optional<uint64_t> PreparedCall::last_run_ns() const {
  if (events_.empty()) return std::nullopt;
  return query<cl_ulong>(clGetEventProfilingInfo, events_.back().get(), CL_PROFILING_COMMAND_END) -
         query<cl_ulong>(clGetEventProfilingInfo, events_[0].get(), CL_PROFILING_COMMAND_START);
}

}  // namespace opconform::opencl
