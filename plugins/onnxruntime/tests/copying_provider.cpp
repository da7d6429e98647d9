// An execution provider in a library of its own, which takes the name that it is registered under.
// Its one kernel is Identity.
//
// Its options are `version`, the only version of Identity that it takes, and under the name CUDA
// `use_tf32`, which cuts float32 values to tf32 unless it is 0.
#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include <onnxruntime_c_api.h>

namespace {

const OrtApi* api = nullptr;

// No call of this file's can fail, unless the file itself is wrong.
void must(OrtStatus* status) {
  if (status != nullptr) std::abort();
}

OrtStatus* copy_tensor(OrtKernelContext* context, bool cuts) {
  const OrtValue* input = nullptr;
  must(api->KernelContext_GetInput(context, 0, &input));
  OrtTensorTypeAndShapeInfo* info = nullptr;
  must(api->GetTensorTypeAndShape(input, &info));
  size_t rank = 0;
  must(api->GetDimensionsCount(info, &rank));
  std::vector<int64_t> shape(rank);
  must(api->GetDimensions(info, shape.data(), rank));
  api->ReleaseTensorTypeAndShapeInfo(info);

  OrtValue* output = nullptr;
  must(api->KernelContext_GetOutput(context, 0, shape.data(), rank, &output));
  size_t size = 0;
  const void* from = nullptr;
  void* to = nullptr;
  must(api->GetTensorSizeInBytes(input, &size));
  must(api->GetTensorData(input, &from));
  must(api->GetTensorMutableData(output, &to));
  if (size > 0) std::memcpy(to, from, size);
  for (uint32_t& bits : std::span(static_cast<uint32_t*>(to), cuts ? size / 4 : 0))
    bits &= ~0x1FFFU;
  return nullptr;
}

struct CopyKernel : OrtNodeComputeInfo {
  explicit CopyKernel(bool is_tf32) : OrtNodeComputeInfo{ORT_API_VERSION}, cuts(is_tf32) {
    CreateState = [](auto*, auto*, void** state) -> OrtStatus* {
      *state = nullptr;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
      return copy_tensor(context, static_cast<CopyKernel*>(self)->cuts);
    };
    ReleaseState = [](auto*, void*) {};
  }

  bool cuts;
};

struct CopyingProvider : OrtEp {
  CopyingProvider(std::string full_name, const OrtSessionOptions* options)
      : OrtEp{ORT_API_VERSION},
        name(std::move(full_name)),
        version(option(options, "version")),
        kernel(name.starts_with("CUDA") && option(options, "use_tf32") != "0") {
    GetName = [](const OrtEp* self) noexcept {
      return static_cast<const CopyingProvider*>(self)->name.c_str();
    };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* taken) noexcept {
      return static_cast<CopyingProvider*>(self)->take_nodes(graph, taken);
    };
    Compile = [](OrtEp* self, const OrtGraph**, const OrtNode**, size_t count,
                 OrtNodeComputeInfo** kernels, OrtNode**) noexcept -> OrtStatus* {
      std::fill_n(kernels, count, &static_cast<CopyingProvider*>(self)->kernel);
      return nullptr;
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo**, size_t) noexcept {};
  }

  std::string option(const OrtSessionOptions* options, const std::string& key) const {
    std::string entry = "ep." + name + "." + key;
    for (char& letter : entry) letter = static_cast<char>(std::tolower(letter));
    int is_set = 0;
    must(api->HasSessionConfigEntry(options, entry.c_str(), &is_set));
    std::array<char, 64> value{};
    size_t size = value.size();
    if (is_set != 0) must(api->GetSessionConfigEntry(options, entry.c_str(), value.data(), &size));
    return value.data();
  }

  OrtStatus* take_nodes(const OrtGraph* graph, OrtEpGraphSupportInfo* taken) const {
    size_t count = 0;
    must(api->Graph_GetNumNodes(graph, &count));
    std::vector<const OrtNode*> nodes(count);
    must(api->Graph_GetNodes(graph, nodes.data(), count));
    for (const OrtNode* node : nodes) {
      const char* op = nullptr;
      int since = 0;
      must(api->Node_GetOperatorType(node, &op));
      must(api->Node_GetSinceVersion(node, &since));
      if (std::string_view(op) == "Identity" &&
          (version.empty() || version == std::to_string(since)))
        must(api->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(taken, &node, 1, nullptr));
    }
    return nullptr;
  }

  std::string name;
  std::string version;
  CopyKernel kernel;
};

struct CopyingFactory : OrtEpFactory {
  explicit CopyingFactory(const char* registered)
      : OrtEpFactory{ORT_API_VERSION}, name(registered) {
    GetName = [](const OrtEpFactory* self) noexcept {
      return static_cast<const CopyingFactory*>(self)->name.c_str();
    };
    GetVendor = [](const OrtEpFactory*) noexcept { return "opconform"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return 0U; };
    GetVersion = [](const OrtEpFactory*) noexcept { return "1.0.0"; };
    GetSupportedDevices = offer_the_cpu;
    CreateEp = [](OrtEpFactory* self, auto*, auto*, size_t, const OrtSessionOptions* options,
                  const OrtLogger*, OrtEp** provider) noexcept -> OrtStatus* {
      // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): a test may end without memory.
      *provider = new CopyingProvider(static_cast<CopyingFactory*>(self)->name, options);
      return nullptr;
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
      delete static_cast<CopyingProvider*>(provider);
    };
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
      *transfer = nullptr;
      return nullptr;
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  }

  static OrtStatus* offer_the_cpu(OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                                  size_t count, OrtEpDevice** offered, size_t /*room*/,
                                  size_t* offered_count) noexcept {
    *offered_count = 0;
    for (const OrtHardwareDevice* device : std::span(devices, count)) {
      if (api->HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
      *offered_count = 1;
      return api->GetEpApi()->CreateEpDevice(self, device, nullptr, nullptr, offered);
    }
    return nullptr;
  }

  std::string name;
};

}  // namespace

extern "C" OrtStatus* CreateEpFactories(const char* name, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                        size_t /*room*/, size_t* count) {
  api = base->GetApi(ORT_API_VERSION);
  *factories = new CopyingFactory(name);
  *count = 1;
  return nullptr;
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<CopyingFactory*>(factory);
  return nullptr;
}
