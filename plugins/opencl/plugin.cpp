// The opencl backend: the shared lowering, run by OpenCL 1.2 kernels. docs/opencl.md is its manual.

#include <memory>
#include <stdexcept>

#include <opconform/sdk/plugin.hpp>

#include "plugins/lowering/dataflow.hpp"
#include "plugins/lowering/lowering.hpp"
#include "plugins/opencl/prepared_call.hpp"

namespace opconform::opencl {
namespace {

/// CL_DEVICE_HALF_FP_CONFIG, which belongs to cl_khr_fp16 and so is not in cl.h.
constexpr cl_device_info half_fp_config = 0x1033;

struct Options {
  std::optional<Tiles> tiles;
  bool half = false;
};

Options read_options(const sdk::Config& config) {
  Options options;
  if (const std::optional<std::string> tiles = config.text("tiles")) {
    if (tiles != "cpu" && tiles != "gpu") {
      throw std::invalid_argument("option tiles must be cpu or gpu, not \"" + *tiles + "\"");
    }
    options.tiles = tiles == "cpu" ? Tiles::cpu : Tiles::gpu;
  }
  const int64_t half = config.integer("half").value_or(0);
  if (half != 0 && half != 1) {
    throw std::invalid_argument("option half must be 0 or 1, not " + std::to_string(half));
  }
  options.half = half == 1;
  return options;
}

/// The first input has the type of a product's terms. Those of quantised ops are integers, whose
/// sums must be exact even when their scales are fp16.
bool multiplies_fp16(const sdk::CallView& call) {
  return call.input(0) && call.input(0).dtype() == OC_FLOAT16;
}

PreparedCall::Pairs pairs_in_place(const lowering::Plan& plan, const oc_call& call) {
  PreparedCall::Pairs pairs;
  for (uint32_t output = 0; output < call.output_count; ++output) {
    for (uint32_t input = 0; call.outputs[output] != nullptr && input < call.input_count; ++input) {
      const oc_tensor* given = call.inputs[input];
      if (given != nullptr && given->byte_size == call.outputs[output]->byte_size &&
          lowering::may_overwrite(plan, output, input))
        pairs.emplace(output, input);
    }
  }
  return pairs;
}

class OpenClBackend final : public sdk::Backend {
 public:
  explicit OpenClBackend(const sdk::Config& config)
      : options_(read_options(config)),
        device_(config),
        programs_(device_, options_.tiles.value_or(device_.is_gpu() ? Tiles::gpu : Tiles::cpu)),
        flushes_float_(!device_.keeps_subnormals(CL_DEVICE_SINGLE_FP_CONFIG)) {
    if (!options_.half) return;
    if (!device_.has_extension("cl_khr_fp16")) {
      throw std::invalid_argument("option half=1 needs cl_khr_fp16, which " +
                                  device_.description() + " does not have");
    }
    flushes_half_ = !device_.keeps_subnormals(half_fp_config);
  }

  std::unique_ptr<sdk::Kernel> prepare(const sdk::CallView& call) override {
    const Source products =
        options_.half && multiplies_fp16(call) ? Source::half_products : Source::products;
    lowering::Plan plan = lowering::lower(call);
    PreparedCall::Pairs in_place = pairs_in_place(plan, call.raw());
    return std::make_unique<PreparedCall>(
        device_, make_schedule(std::move(plan), programs_, products), std::move(in_place));
  }

  std::string device() const override {
    return device_.description() + (programs_.tiles() == Tiles::cpu ? ", cpu" : ", gpu") +
           " tiles" + (options_.half ? ", half arithmetic" : "");
  }

  sdk::DeviceMemory* memory() override { return &device_; }
  bool finds_shapes() const override { return true; }
  uint32_t small_types() const override { return OC_ALL_SMALL_TYPES; }
  uint32_t views() const override { return OC_INPUT_VIEWS | OC_OUTPUT_VIEWS; }

  std::optional<std::vector<sdk::OutputType>> infer(const sdk::CallView& call) override {
    return lowering::infer(call);
  }

  /// fp16's subnormals are normal floats, so only half arithmetic can lose them.
  std::optional<sdk::Accuracy> accuracy(oc_dtype storage) const override {
    if (storage == OC_FLOAT64) return std::nullopt;
    const bool fp16 = storage == OC_FLOAT16;
    sdk::Accuracy declared;
    if (fp16 && options_.half) declared.compute_type = OC_COMPUTE_FP16;
    if (fp16 ? flushes_half_ : flushes_float_) declared.flags = OC_FLUSHES_SUBNORMALS;
    return declared;
  }

 private:
  Options options_;
  Device device_;
  Programs programs_;
  bool flushes_float_;
  bool flushes_half_ = false;
};

}  // namespace
}  // namespace opconform::opencl

const oc_plugin* opconform_plugin_v1() {
  using namespace opconform;
  static const oc_plugin plugin =
      sdk::make_plugin<opencl::OpenClBackend>({.name = "opencl",
                                               .version = OPCONFORM_VERSION,
                                               .dtypes = lowering::supported_dtypes,
                                               .layouts = sdk::all_layouts,
                                               .features = OC_FEATURE_GRADIENTS | OC_FEATURE_LOD});
  return &plugin;
}
