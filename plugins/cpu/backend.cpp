// The cpu plugin: lowers each call to a plan, and runs its steps with Highway and TBB.
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include <opconform/sdk/plugin.hpp>
#include <sys/utsname.h>

#include "plugins/cpu/aligned_buffer.hpp"
#include "plugins/cpu/double_steps.hpp"
#include "plugins/cpu/task.hpp"
#include "plugins/lowering/checks/indices.hpp"
#include "plugins/lowering/dataflow.hpp"
#include "plugins/lowering/lowering.hpp"

namespace opconform::cpu {
namespace {

using lowering::Storage;

class CpuKernel : public sdk::Kernel {
 public:
  CpuKernel(const sdk::CallView& call, Device& device) : device_(device) { compile(call); }

  void reshape(const sdk::CallView& call) override { compile(call); }

  bool may_share(const sdk::CallView& /*call*/, uint32_t output, uint32_t input) const override {
    return lowering::may_overwrite(plan_, output, input);
  }

  void run(const sdk::CallView& call) override {
    lowering::check_indices(call, [](const oc_tensor& operand, void* to) {
      std::memcpy(to, operand.data, operand.byte_size);
    });
    for (size_t i = 0; i < plan_.buffers.size(); ++i) {
      const lowering::Buffer& buffer = plan_.buffers[i];
      if (buffer.storage == Storage::input || buffer.storage == Storage::output) {
        addresses_[i] = lowering::bound_operand(buffer, call).data;
      }
    }
    for (const std::unique_ptr<Task>& task : tasks_) task->run(Memory(addresses_));
  }

  std::vector<sdk::OutputType> run_and_find_shapes(const sdk::CallView& call) override {
    run(call);
    return plan_.found.types(call, *Memory(addresses_).at<int64_t>(plan_.found.buffer));
  }

 private:
  // Temporaries are kept across a reshape, and only ever grow.
  void compile(const sdk::CallView& call) {
    tasks_.clear();
    plan_ = lowering::lower(
        call, {.softmax = true, .layer_norm = true, .gelu = true, .nibble_product = true},
        lowering::Float64::taken);
    addresses_.assign(plan_.buffers.size(), nullptr);
    temporaries_.resize(plan_.buffers.size());
    for (size_t i = 0; i < plan_.buffers.size(); ++i) {
      lowering::Buffer& buffer = plan_.buffers[i];
      if (buffer.storage == Storage::table) addresses_[i] = buffer.contents.data();
      if (buffer.storage == Storage::temporary) {
        addresses_[i] = temporaries_[i].reserve(buffer.byte_size());
      }
    }
    for (const lowering::Step& step : plan_.steps) {
      const auto make = [&](const auto& kind) { return make_task(kind, plan_, device_); };
      tasks_.push_back(plan_.is_double ? make_double_task(step, plan_, device_)
                                       : std::visit(make, step));
    }
  }

  Device& device_;
  lowering::Plan plan_;
  std::vector<void*> addresses_;
  std::vector<AlignedBuffer<std::byte>> temporaries_;
  std::vector<std::unique_ptr<Task>> tasks_;
};

int thread_count(const sdk::Config& config) {
  constexpr int64_t most = 1024;
  const int64_t threads = config.integer("threads").value_or(config.thread_hint());
  if (threads < 1 || threads > most) {
    throw std::invalid_argument("option threads must be from 1 to " + std::to_string(most) +
                                ", not " + std::to_string(threads));
  }
  return static_cast<int>(threads);
}

/// The model, or the architecture where the kernel names no model, as on most Arm boards.
std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  utsname system{};
  return uname(&system) == 0 ? system.machine : "unknown CPU";
}

class CpuBackend : public sdk::Backend {
 public:
  explicit CpuBackend(const sdk::Config& config)
      : device_{select_kernels(config.text("isa").value_or(available_isas().front())),
                ThreadPool(thread_count(config))} {}

  std::string device() const override {
    const int threads = device_.pool.threads();
    return processor_name() + ", " + device_.kernels.isa + " (available: " + isa_list() + "), " +
           std::to_string(threads) + (threads == 1 ? " thread" : " threads");
  }

  std::optional<std::vector<sdk::OutputType>> infer(const sdk::CallView& call) override {
    return lowering::infer(call, lowering::Float64::taken);
  }

  std::unique_ptr<sdk::Kernel> prepare(const sdk::CallView& call) override {
    return std::make_unique<CpuKernel>(call, device_);
  }

  bool reshapes() const override { return true; }
  bool finds_shapes() const override { return true; }
  uint32_t small_types() const override { return OC_ALL_SMALL_TYPES; }
  uint32_t views() const override { return OC_INPUT_VIEWS | OC_OUTPUT_VIEWS; }

 private:
  Device device_;
};

}  // namespace
}  // namespace opconform::cpu

const oc_plugin* opconform_plugin_v1() {
  using namespace opconform;
  static const oc_plugin plugin =
      sdk::make_plugin<cpu::CpuBackend>({.name = "cpu",
                                         .version = OPCONFORM_VERSION,
                                         .dtypes = lowering::supported_dtypes | OC_BIT(OC_FLOAT64),
                                         .layouts = sdk::all_layouts,
                                         .features = OC_FEATURE_GRADIENTS | OC_FEATURE_LOD});
  return &plugin;
}
