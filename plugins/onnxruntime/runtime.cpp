#include "plugins/onnxruntime/runtime.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

namespace opconform::onnxruntime {
namespace {

constexpr int usual_opset = 24;
// The CPU provider keeps its kernels up to date. In older opsets it gains only the expansions of
// ONNX's functions, which would put other ops under test.
constexpr int oldest_opset_on_cpu = 21;

// A provider may have its kernel for any version of an op: most often an older one than usual.
std::vector<int> opsets_to_try(int oldest) {
  std::vector<int> opsets;
  const int first = std::max(oldest, usual_opset);
  for (int opset = first; opset >= oldest; --opset) opsets.push_back(opset);
  for (int opset = first + 1; opset <= onnx_model::newest_opset; ++opset) opsets.push_back(opset);
  return opsets;
}

bool lacks_the_opset(const sdk::Unsupported& refusal) {
  return std::string_view(refusal.what()).find("official support") != std::string_view::npos;
}

// From 1.29 on, release builds send usage data, and start on that as the environment is made.
Owned<OrtEnv> silent_environment() {
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  auto environment =
      create(api().ReleaseEnv, api().CreateEnv, ORT_LOGGING_LEVEL_FATAL, "opconform");
  check(api().DisableTelemetryEvents(environment.get()));
  return environment;
}

GraphOptimizationLevel optimisation_level(const std::string& name) {
  static const std::map<std::string, GraphOptimizationLevel> levels{
      {"none", ORT_DISABLE_ALL},
      {"basic", ORT_ENABLE_BASIC},
      {"extended", ORT_ENABLE_EXTENDED},
      {"all", ORT_ENABLE_ALL}};
  if (levels.contains(name)) return levels.at(name);
  throw std::invalid_argument("option optimise must be none, basic, extended or all, not " + name);
}

// The C API has ONNX's codes, but numbers these three in the order in which it got them.
ONNXTensorElementDataType element_type_of(oc_dtype dtype) {
  static const std::map<oc_dtype, int> own{{OC_UINT2, 24}, {OC_INT2, 25}, {OC_FLOAT8_E8M0FNU, 26}};
  return static_cast<ONNXTensorElementDataType>(own.contains(dtype) ? own.at(dtype)
                                                                    : onnx_type_of(dtype));
}

Output output_of(OrtValue* value) {
  Output output{{value, api().ReleaseValue}};
  const auto info = create(api().ReleaseTensorTypeAndShapeInfo, api().GetTensorTypeAndShape, value);
  size_t rank = 0;
  check(api().GetDimensionsCount(info.get(), &rank));
  output.type.shape.resize(rank);
  check(api().GetDimensions(info.get(), output.type.shape.data(), rank));
  ONNXTensorElementDataType type{};
  check(api().GetTensorElementType(info.get(), &type));
  while (element_type_of(output.type.dtype) != type) ++output.type.dtype;
  void* data = nullptr;
  check(api().GetTensorMutableData(value, &data));
  output.data = data;
  return output;
}

}  // namespace

Runtime::Runtime(const sdk::Config& config)
    : environment_(silent_environment()),
      options_(create(api().ReleaseSessionOptions, api().CreateSessionOptions)) {
  const int64_t threads = config.integer("threads").value_or(config.thread_hint());
  if (threads < 1 || threads > 1024)
    throw std::invalid_argument("option threads must be from 1 to 1024");
  check(api().SetIntraOpNumThreads(options_.get(), static_cast<int>(threads)));
  check(api().SetSessionGraphOptimizationLevel(
      options_.get(), optimisation_level(config.text("optimise").value_or("all"))));
  provider_ = add_provider(config, *environment_, *options_);
}

std::string Runtime::description() const {
  return std::string("ONNX Runtime ") + OrtGetApiBase()->GetVersionString() + ", " +
         provider_.description;
}

LoadedModel Runtime::load(const std::function<Model(int opset)>& model_in) const {
  std::optional<sdk::Unsupported> refusal;
  const int needed = model_in(usual_opset).needed_opset;
  for (const int opset :
       opsets_to_try(std::max(needed, provider_.is_cpu ? oldest_opset_on_cpu : 0))) {
    Model model = model_in(opset);
    const std::string bytes = model.bytes(opset);
    try {
      auto session = create(api().ReleaseSession, api().CreateSessionFromArray, environment_.get(),
                            bytes.data(), bytes.size(), options_.get());
      return {std::move(model), std::move(session)};
    } catch (const sdk::Unsupported& latest) {
      if (!refusal || lacks_the_opset(*refusal)) refusal = latest;
      if (opset > usual_opset && lacks_the_opset(latest)) break;
    }
  }
  throw sdk::Unsupported(refusal.value());
}

std::vector<Output> run_model(OrtSession& session, const Model& model, const oc_call& call,
                              const std::vector<const void*>& data) {
  const auto host = create(api().ReleaseMemoryInfo, api().CreateCpuMemoryInfo, OrtDeviceAllocator,
                           OrtMemTypeDefault);
  std::vector<Owned<OrtValue>> owners;
  std::vector<const OrtValue*> inputs;
  std::vector<std::string> input_names;
  for (const uint32_t i : model.fed_inputs) {
    const oc_tensor& input = *call.inputs[i];
    owners.push_back(create(api().ReleaseValue, api().CreateTensorWithDataAsOrtValue, host.get(),
                            const_cast<void*>(data[inputs.size()]), input.byte_size, input.shape,
                            static_cast<size_t>(input.rank), element_type_of(input.dtype)));
    inputs.push_back(owners.back().get());
    input_names.push_back(tensor_name(i));
  }
  std::vector<std::string> output_names;
  output_names.reserve(model.outputs.size());
  for (const uint32_t i : model.outputs) output_names.push_back(tensor_name(call.input_count + i));
  std::vector<OrtValue*> values(output_names.size());
  check(api().Run(&session, nullptr, pointers_to(input_names).data(), inputs.data(), inputs.size(),
                  pointers_to(output_names).data(), values.size(), values.data()));
  std::vector<Output> outputs;
  outputs.reserve(values.size());
  for (OrtValue* value : values) outputs.push_back(output_of(value));
  return outputs;
}

}  // namespace opconform::onnxruntime
