// The chosen OpenCL device, its queue and its memory.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <opconform/sdk/backend.hpp>

#include "plugins/opencl/api.hpp"

namespace opconform::opencl {

/// The buffers of the memory extension are cl_mem handles.
class Device final : public sdk::DeviceMemory {
 public:
  /// Opens the device that the option `device` names, or else a GPU, or else the first. Throws
  /// sdk::NoDevice if the machine has none, and std::invalid_argument if the option matches none.
  explicit Device(const sdk::Config& config);
  ~Device() override;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  cl_device_id id() const { return id_; }
  cl_context context() const { return context_.get(); }
  /// In order, and with profiling.
  cl_command_queue queue() const { return queue_.get(); }

  /// The device, its platform and its driver.
  std::string description() const;
  bool is_gpu() const;
  bool has_extension(std::string_view name) const;
  bool keeps_subnormals(cl_device_info fp_config) const;

  template <typename T>
  T info(cl_device_info name) const {
    return query<T>(clGetDeviceInfo, id_, name);
  }

  /// Unless `status` is CL_SUCCESS, throws sdk::NoDevice if the context or the queue has died, and
  /// else std::runtime_error.
  void check(cl_int status, std::string_view action) const;
  /// Waits for the queue, and checks how each of these commands ended.
  void finish(std::span<const EventHandle> kernels) const;

  /// With `contents`, the buffer is a read-only copy of them.
  MemoryHandle create_buffer(uint64_t size, const void* contents = nullptr) const;

  void* allocate(uint64_t size) override { return create_buffer(size).release(); }
  void deallocate(void* buffer) noexcept override;
  void write(void* buffer, uint64_t offset, const void* bytes, uint64_t size) override;
  void read(void* buffer, uint64_t offset, void* bytes, uint64_t size) override;

 private:
  cl_device_id id_;
  uint64_t largest_buffer_;
  ContextHandle context_;
  QueueHandle queue_;
  /// The bytes of writes that may still be in the queue, which is in order.
  std::vector<std::vector<std::byte>> staged_;
};

}  // namespace opconform::opencl
