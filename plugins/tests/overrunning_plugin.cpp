// Relu on an OpenCL device, with the commonest bug of GPU kernels: the launch is rounded up to
// whole work-groups, and the kernel does not check its index.
#include <opconform/sdk/plugin.hpp>

#include "plugins/opencl/device.hpp"

namespace opconform::opencl {
namespace {

class UncheckedRelu : public sdk::Kernel {
 public:
  explicit UncheckedRelu(const Device& device) : queue_(device.queue()) {
    const char* source =
        R"(kernel void relu(global const float* x, ulong from, global float* y, ulong to) {
      y[to + get_global_id(0)] = fmax(x[from + get_global_id(0)], 0.0f);
    })";
    cl_int status = CL_SUCCESS;
    program_.reset(clCreateProgramWithSource(device.context(), 1, &source, nullptr, &status));
    check(clBuildProgram(program_.get(), 0, nullptr, "", nullptr, nullptr), "building");
    kernel_.reset(clCreateKernel(program_.get(), "relu", &status));
    check(status, "making the kernel");
  }

  void run(const sdk::CallView& call) override {
    bind(0, call.input(0).raw());
    bind(2, call.output(0).raw());
    constexpr size_t group = 16;
    const size_t items = (call.input(0).element_count() + group - 1) / group * group;
    check(clEnqueueNDRangeKernel(queue_, kernel_.get(), 1, nullptr, &items, &group, 0, nullptr,
                                 nullptr),
          "launching");
    check(clFinish(queue_), "waiting");
  }

 private:
  void bind(cl_uint first, const oc_tensor& tensor) {
    const cl_ulong start = tensor.offset / sizeof(float);
    check(clSetKernelArg(kernel_.get(), first, sizeof tensor.buffer, &tensor.buffer), "binding");
    check(clSetKernelArg(kernel_.get(), first + 1, sizeof start, &start), "binding");
  }

  cl_command_queue queue_;
  ProgramHandle program_;
  KernelHandle kernel_;
};

class OverrunningBackend : public sdk::Backend {
 public:
  explicit OverrunningBackend(const sdk::Config& config) : device_(config) {}

  std::unique_ptr<sdk::Kernel> prepare(const sdk::CallView& call) override {
    if (call.op() != "Relu") throw sdk::Unsupported("only Relu");
    return std::make_unique<UncheckedRelu>(device_);
  }
  sdk::DeviceMemory* memory() override { return &device_; }

 private:
  Device device_;
};

}  // namespace
}  // namespace opconform::opencl

const oc_plugin* opconform_plugin_v1() {
  static const oc_plugin plugin =
      opconform::sdk::make_plugin<opconform::opencl::OverrunningBackend>({.name = "overrunning"});
  return &plugin;
}
