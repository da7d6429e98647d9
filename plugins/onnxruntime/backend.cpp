// The onnxruntime plugin: each call, and each whole graph, becomes a model and a session.
#include <opconform/sdk/plugin.hpp>

#include "plugins/onnxruntime/runtime.hpp"

namespace opconform::onnxruntime {
namespace {

std::string shape_text(const sdk::Dims& shape) {
  std::string text;
  for (const int64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "[" + text + "]";
}

class SessionKernel final : public sdk::Kernel {
 public:
  explicit SessionKernel(LoadedModel loaded)
      : model_(std::move(loaded.model)), session_(std::move(loaded.session)) {}

  bool is_of(const oc_call& call) const {
    return model_of(call, {.opset = model_.opset}).graph == model_.graph;
  }

  void run(const sdk::CallView& call) override {
    const std::vector<Output> outputs = outputs_of(call);
    for (size_t k = 0; k < outputs.size(); ++k) {
      const sdk::TensorView target = call.output(model_.outputs[k]);
      const sdk::OutputType& type = outputs[k].type;
      if (type.shape != target.shape() || type.dtype != target.dtype()) {
        throw std::runtime_error("ONNX Runtime gave output " + std::to_string(k) + " the shape " +
                                 shape_text(type.shape) + ", or another dtype, where " +
                                 shape_text(target.shape()) + " is expected");
      }
      if (target.element_count() > 0)
        std::memcpy(target.raw().data, outputs[k].data, target.raw().byte_size);
    }
  }

  std::vector<sdk::OutputType> run_and_find_shapes(const sdk::CallView& call) override {
    const std::vector<Output> outputs = outputs_of(call);
    std::vector<sdk::OutputType> types(call.output_count());
    for (size_t k = 0; k < outputs.size(); ++k) {
      const sdk::TensorView room = call.output(model_.outputs[k]);
      const sdk::OutputType& type = types[model_.outputs[k]] = outputs[k].type;
      int64_t bytes = sdk::size_of(type.dtype);
      for (const int64_t length : type.shape) bytes *= length;
      if (type.fits(room) && bytes > 0) std::memcpy(room.raw().data, outputs[k].data, bytes);
    }
    return types;
  }

  // From a run on stand-in data: the kernels' shapes are what users get, and not ONNX's inference.
  std::vector<sdk::OutputType> output_types(const sdk::CallView& call) const {
    const bool divides = call.op() == "Div" || call.op() == "Mod";
    std::vector<std::string> stand_ins;
    stand_ins.reserve(model_.fed_inputs.size());
    std::vector<const void*> data;
    for (const uint32_t i : model_.fed_inputs) {
      const oc_tensor& input = call.input(i).raw();
      // Never so short that it lies inside the string, where it might not be aligned.
      const std::string& filled = stand_ins.emplace_back(input.byte_size + 64, divides ? 1 : 0);
      data.push_back(input.values != nullptr ? input.values : filled.data());
    }
    std::vector<sdk::OutputType> types(call.output_count());
    const std::vector<Output> outputs = run_model(*session_, model_, call.raw(), data);
    for (size_t k = 0; k < outputs.size(); ++k) types[model_.outputs[k]] = outputs[k].type;
    return types;
  }

 private:
  std::vector<Output> outputs_of(const sdk::CallView& call) const {
    std::vector<const void*> data;
    data.reserve(model_.fed_inputs.size());
    for (const uint32_t i : model_.fed_inputs) data.push_back(call.input(i).raw().data);
    return run_model(*session_, model_, call.raw(), data);
  }

  Model model_;
  Owned<OrtSession> session_;
};

class OnnxRuntimeBackend final : public sdk::Backend {
 public:
  explicit OnnxRuntimeBackend(const sdk::Config& config) : runtime_(config) {}

  std::string device() const override { return runtime_.description(); }

  std::optional<sdk::Accuracy> accuracy(oc_dtype storage) const override {
    if (storage != OC_FLOAT32 || !runtime_.provider().uses_tf32) return std::nullopt;
    return sdk::Accuracy{.compute_type = OC_COMPUTE_TF32};
  }

  std::optional<std::vector<sdk::OutputType>> infer(const sdk::CallView& call) override try {
    inferred_ = kernel_of(call.raw());
    return inferred_->output_types(call);
  } catch (const std::runtime_error&) {
    return std::nullopt;  // `prepare` or `run` meets it again, unless the stand-ins caused it.
  }

  std::unique_ptr<sdk::Kernel> prepare(const sdk::CallView& call) override {
    if (inferred_ && inferred_->is_of(call.raw())) return std::move(inferred_);
    return kernel_of(call.raw());
  }

  bool finds_shapes() const override { return true; }
  uint32_t small_types() const override { return OC_ALL_SMALL_TYPES; }
  bool fuses() const override { return true; }
  std::unique_ptr<sdk::Kernel> prepare_graph(const oc_graph& graph) override {
    return kernel_of(graph);
  }

 private:
  template <typename CallOrGraph>
  std::unique_ptr<SessionKernel> kernel_of(const CallOrGraph& whole) const {
    return std::make_unique<SessionKernel>(
        runtime_.load([&](int opset) { return model_of(whole, {.opset = opset}); }));
  }

  Runtime runtime_;
  /// Kept for the `prepare` that follows, since making a session takes longer than most runs.
  std::unique_ptr<SessionKernel> inferred_;
};

}  // namespace
}  // namespace opconform::onnxruntime

const oc_plugin* opconform_plugin_v1() {
  using namespace opconform;
  static const oc_plugin plugin = sdk::make_plugin<onnxruntime::OnnxRuntimeBackend>(
      {.name = "onnxruntime", .version = OPCONFORM_VERSION, .dtypes = sdk::all_dtypes});
  return &plugin;
}
