#include "plugins/opencl/device.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <stdexcept>
#include <vector>

#include "plugins/opencl/health.hpp"

namespace opconform::opencl {
namespace {

/// Runtimes for CPUs read these as they load, and would otherwise each take every core.
void limit_runtime_threads(int threads) {
  for (const char* variable : {"POCL_MAX_PTHREAD_COUNT", "DPCPP_CPU_NUM_CUS"}) {
    setenv(variable, std::to_string(threads).c_str(), /*overwrite=*/0);
  }
}

std::string device_name(cl_device_id device) {
  cl_platform_id platform = nullptr;
  check(clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, nullptr),
        "finding a device's platform");
  return query_text(clGetDeviceInfo, device, CL_DEVICE_NAME) + " (" +
         query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) + ")";
}

bool is_gpu_device(cl_device_id device) {
  return (query<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

/// A platform whose driver fails to answer has no devices, and does not hide those of the others.
std::vector<cl_device_id> all_devices() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
    throw sdk::NoDevice("no OpenCL platform is installed");
  }
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "listing the platforms");

  std::vector<cl_device_id> devices;
  std::string names;
  for (cl_platform_id platform : platforms) {
    names +=
        (names.empty() ? "" : ", ") + query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
    if (count == 0) continue;
    devices.resize(devices.size() + count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, &*(devices.end() - count), nullptr),
          "listing the devices");
  }
  if (devices.empty()) throw sdk::NoDevice("no OpenCL platform has a device (" + names + ")");
  return devices;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

/// Digits are only ever an index: "1" must not pick device 0 for being a "GTX 1080".
bool matches(const std::string& choice, size_t index, const std::string& name) {
  if (choice.find_first_not_of("0123456789") == std::string::npos) {
    return choice == std::to_string(index);
  }
  return lower_case(name).find(lower_case(choice)) != std::string::npos;
}

cl_device_id choose_device(const sdk::Config& config) {
  const std::optional<std::string> choice = config.text("device");
  limit_runtime_threads(config.thread_hint());
  const std::vector<cl_device_id> devices = all_devices();
  if (!choice) {
    const auto gpu = std::find_if(devices.begin(), devices.end(), is_gpu_device);
    return gpu != devices.end() ? *gpu : devices.front();
  }
  std::string list;
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string name = device_name(devices[i]);
    if (matches(*choice, i, name)) return devices[i];
    list += (i == 0 ? "" : "; ") + std::to_string(i) + ": " + name;
  }
  throw std::invalid_argument("option device=" + *choice +
                              " matches no OpenCL device. The devices are " + list);
}

}  // namespace

Device::Device(const sdk::Config& config)
    : id_(choose_device(config)), largest_buffer_(info<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE)) {
  cl_int status = CL_SUCCESS;
  context_.reset(clCreateContext(nullptr, 1, &id_, nullptr, nullptr, &status));
  opencl::check(status, "creating a context on " + device_name(id_));
  queue_.reset(clCreateCommandQueue(context(), id_, CL_QUEUE_PROFILING_ENABLE, &status));
  opencl::check(status, "creating a queue on " + device_name(id_));
}

std::string Device::description() const {
  return device_name(id_) + ", driver " + query_text(clGetDeviceInfo, id_, CL_DRIVER_VERSION);
}

bool Device::is_gpu() const { return is_gpu_device(id_); }

bool Device::has_extension(std::string_view name) const {
  const std::string list = " " + query_text(clGetDeviceInfo, id_, CL_DEVICE_EXTENSIONS) + " ";
  return list.find(" " + std::string(name) + " ") != std::string::npos;
}

bool Device::keeps_subnormals(cl_device_info fp_config) const {
  return (info<cl_device_fp_config>(fp_config) & CL_FP_DENORM) != 0;
}

void Device::check(cl_int status, std::string_view action) const {
  if (status != CL_SUCCESS && is_lost(status, context(), queue()))
    throw sdk::NoDevice(failure_text(status, action));
  opencl::check(status, action);
}

Device::~Device() {
  if (!staged_.empty()) clFinish(queue());
}

void Device::finish(std::span<const EventHandle> kernels) const {
  check(clFinish(queue()), "waiting for the kernels");
  for (const EventHandle& kernel : kernels) check(outcome_of(kernel.get()), "a kernel");
}

MemoryHandle Device::create_buffer(uint64_t size, const void* contents) const {
  if (size > largest_buffer_) {
    throw sdk::Unsupported("a buffer of " + std::to_string(size) +
                           " bytes is needed, and the device's largest has " +
                           std::to_string(largest_buffer_));
  }
  // OpenCL has no empty buffers.
  if (size == 0) return create_buffer(1);
  const cl_mem_flags flags =
      contents != nullptr ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
  cl_int status = CL_SUCCESS;
  MemoryHandle buffer(clCreateBuffer(context(), flags, size, const_cast<void*>(contents), &status));
  check(status, "creating a buffer");
  return buffer;
}

void Device::deallocate(void* buffer) noexcept { clReleaseMemObject(static_cast<cl_mem>(buffer)); }

void Device::write(void* buffer, uint64_t offset, const void* bytes, uint64_t size) {
  if (size == 0) return;
  // Copying a small operand costs less than waiting for the device to take it.
  const bool waits = size > 65536 || staged_.size() >= 64;
  const auto* first = static_cast<const std::byte*>(bytes);
  if (!waits) bytes = staged_.emplace_back(first, first + size).data();
  check(clEnqueueWriteBuffer(queue(), static_cast<cl_mem>(buffer), waits ? CL_TRUE : CL_FALSE,
                             offset, size, bytes, 0, nullptr, nullptr),
        "writing a buffer");
}

void Device::read(void* buffer, uint64_t offset, void* bytes, uint64_t size) {
  if (size == 0) return;
  check(clEnqueueReadBuffer(queue(), static_cast<cl_mem>(buffer), CL_TRUE, offset, size, bytes, 0,
                            nullptr, nullptr),
        "reading a buffer");
  staged_.clear();
}

}  // namespace opconform::opencl
