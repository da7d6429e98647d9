// The emulated plugin: honest devices whose arithmetic is not a CPU's. It declares none of that
// arithmetic, which is for experiments to find.
#include <charconv>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include <opconform/sdk/plugin.hpp>

#include "plugins/emulated/devices.hpp"
#include "plugins/emulated/steps.hpp"
#include "plugins/lowering/lowering.hpp"

namespace opconform::emulated {
namespace {

class EmulatedKernel : public sdk::Kernel {
 public:
  EmulatedKernel(const sdk::CallView& call, const Device& device)
      : plan_(lowering::lower(call)), arithmetic_(device.arithmetic(call)) {}

  void run(const sdk::CallView& call) override { run_steps(Memory(plan_, call)); }

  std::vector<sdk::OutputType> run_and_find_shapes(const sdk::CallView& call) override {
    const Memory memory(plan_, call);
    run_steps(memory);
    return plan_.found.types(call, memory[plan_.found.buffer].integer(0));
  }

 private:
  void run_steps(const Memory& memory) const {
    const auto run_step = [&](const auto& step) {
      if constexpr (requires { execute(step, memory, arithmetic_); }) {
        execute(step, memory, arithmetic_);
      } else {
        throw std::logic_error("emulated: a fused step that was not asked for");
      }
    };
    for (const lowering::Step& step : plan_.steps) std::visit(run_step, step);
  }

  lowering::Plan plan_;
  Arithmetic arithmetic_;
};

/// KIND or KIND:TERMS
Bug parse_bug(const std::string& text) {
  const std::string kind = text.substr(0, text.find(':'));
  Bug bug;
  if (kind == "drop-tail") bug = {Bug::Kind::drop_tail, 1};
  if (kind == "stale-tile") bug = {Bug::Kind::stale_tile, 32};
  if (kind != text) {
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + kind.size() + 1, end, bug.terms);
    if (parsed.ec != std::errc() || parsed.ptr != end) bug.terms = 0;
  }
  if (bug.kind == Bug::Kind::none || bug.terms < 1) {
    throw std::invalid_argument(
        "option bug must be drop-tail[:N] or stale-tile[:N], with N at least 1, not \"" + text +
        "\"");
  }
  return bug;
}

class EmulatedBackend : public sdk::Backend {
 public:
  explicit EmulatedBackend(const sdk::Config& config)
      : device_(find_device(config.text("device").value_or("plain"))), description_(device_.name) {
    if (const std::optional<std::string> bug = config.text("bug")) {
      device_.bug = parse_bug(*bug);
      device_.bug.shortest = config.integer("bug_from").value_or(0);
      description_ += ", with the bug " + *bug;
    }
  }

  std::string device() const override { return "emulated " + description_; }
  bool finds_shapes() const override { return true; }

  std::optional<std::vector<sdk::OutputType>> infer(const sdk::CallView& call) override {
    return lowering::infer(call);
  }

  std::unique_ptr<sdk::Kernel> prepare(const sdk::CallView& call) override {
    return std::make_unique<EmulatedKernel>(call, device_);
  }

 private:
  Device device_;
  std::string description_;
};

}  // namespace
}  // namespace opconform::emulated

const oc_plugin* opconform_plugin_v1() {
  using namespace opconform;
  static const oc_plugin plugin = sdk::make_plugin<emulated::EmulatedBackend>(
      {.name = "emulated",
       .version = OPCONFORM_VERSION,
       .dtypes = lowering::supported_dtypes,
       .layouts = sdk::all_layouts,
       .features = OC_FEATURE_GRADIENTS | OC_FEATURE_LOD});
  return &plugin;
}
