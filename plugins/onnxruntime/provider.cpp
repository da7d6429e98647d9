#include "plugins/onnxruntime/provider.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

namespace opconform::onnxruntime {
namespace {

using Settings = std::map<std::string, std::string>;

constexpr std::string_view name_suffix = "ExecutionProvider";

std::string short_name(const std::string& name) { return name.substr(0, name.find(name_suffix)); }

bool is_named(const std::string& provider, const std::string& name) {
  const auto is_same = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  return std::ranges::equal(provider, name, is_same) ||
         std::ranges::equal(provider + std::string(name_suffix), name, is_same);
}

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  if (first == std::string::npos) return "";
  return text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

Settings settings_of(const sdk::Config& config, const std::string& option) {
  Settings settings;
  std::istringstream list(config.text(option).value_or(""));
  for (std::string item; std::getline(list, item, ',');) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos)
      throw std::invalid_argument("option " + option + " takes KEY=VALUE,..., not " + item);
    settings[trimmed(item.substr(0, equals))] = trimmed(item.substr(equals + 1));
  }
  return settings;
}

// It points into its Settings.
struct SettingLists {
  explicit SettingLists(const Settings& settings) {
    for (const auto& [key, value] : settings) {
      keys.push_back(key.c_str());
      values.push_back(value.c_str());
    }
  }

  std::vector<const char*> keys;
  std::vector<const char*> values;
};

void configure_sessions(OrtSessionOptions& options, const Settings& settings) {
  for (const auto& [key, value] : settings)
    check(api().AddSessionConfigEntry(&options, key.c_str(), value.c_str()));
}

// Otherwise a node that the provider lacks would pass on the CPU, under the provider's name. So
// would one that the optimiser evaluates there, such as Shape.
void keep_off_the_cpu(Settings& session) {
  const Settings needed{{"session.disable_cpu_ep_fallback", "1"},
                        {"optimization.disable_specified_optimizers", "ConstantFolding"}};
  for (const auto& [key, value] : needed) {
    if (session.try_emplace(key, value).first->second == value) continue;
    throw std::invalid_argument("option session_options cannot change " + key +
                                ": the CPU's results would pass for the provider's");
  }
}

// A declaration of tf32 widens the allowance of every op, so it is off where that can be asked.
bool settle_tf32(const std::string& name, Settings& settings) {
  const char* const forced = std::getenv("NVIDIA_TF32_OVERRIDE");
  const bool is_allowed = forced == nullptr || std::string_view(forced) != "0";
  if (is_named("Tensorrt", name) || is_named("NvTensorRTRTX", name)) return is_allowed;
  if (!is_named("CUDA", name)) return false;
  const std::string& value = settings.try_emplace("use_tf32", "0").first->second;
  return is_allowed && value != "0" && value != "false" && value != "False";
}

// ---- Providers that are built in

std::vector<std::string> available_providers() {
  char** names = nullptr;
  int count = 0;
  check(api().GetAvailableProviders(&names, &count));
  std::vector<std::string> providers(names, names + count);
  check(api().ReleaseAvailableProviders(names, count));
  for (std::string& name : providers) name = short_name(name);
  return providers;
}

void add_built_in(const std::string& name, const Settings& settings, OrtSessionOptions& options) {
  const SettingLists lists(settings);
  const auto append_own = [&](auto release, auto make, auto update, auto append) {
    const auto own = create(release, make);
    check(update(own.get(), lists.keys.data(), lists.values.data(), settings.size()));
    check(append(&options, own.get()));
  };
  if (name == "CPU") {
    configure_sessions(options, settings);  // It reads its options from there.
  } else if (name == "CUDA") {
    append_own(api().ReleaseCUDAProviderOptions, api().CreateCUDAProviderOptions,
               api().UpdateCUDAProviderOptions,
               api().SessionOptionsAppendExecutionProvider_CUDA_V2);
  } else if (name == "Tensorrt") {
    append_own(api().ReleaseTensorRTProviderOptions, api().CreateTensorRTProviderOptions,
               api().UpdateTensorRTProviderOptions,
               api().SessionOptionsAppendExecutionProvider_TensorRT_V2);
  } else if (name == "Dnnl") {
    append_own(api().ReleaseDnnlProviderOptions, api().CreateDnnlProviderOptions,
               api().UpdateDnnlProviderOptions, api().SessionOptionsAppendExecutionProvider_Dnnl);
  } else {
    check(api().SessionOptionsAppendExecutionProvider(
        &options, (name + std::string(name_suffix)).c_str(), lists.keys.data(), lists.values.data(),
        settings.size()));
  }
}

// ---- Providers in a library of their own

std::vector<const OrtEpDevice*> devices_in(const OrtEnv& environment) {
  const OrtEpDevice* const* devices = nullptr;
  size_t count = 0;
  check(api().GetEpDevices(&environment, &devices, &count));
  return {devices, devices + count};
}

// Returns the devices that it adds. Some libraries call their provider as they are registered.
std::vector<const OrtEpDevice*> register_library(const std::string& path, const std::string& name,
                                                 OrtEnv& environment) {
  const std::vector<const OrtEpDevice*> before = devices_in(environment);
  const std::string registered = short_name(name) + std::string(name_suffix);
  try {
    // ONNX Runtime would look for a relative path in its own folder.
    check(api().RegisterExecutionProviderLibrary(&environment, registered.c_str(),
                                                 std::filesystem::absolute(path).c_str()));
  } catch (const std::exception& error) {
    throw std::invalid_argument("cannot load the provider_library " + path + ": " + error.what());
  }
  std::vector<const OrtEpDevice*> added = devices_in(environment);
  std::erase_if(added, [&](const auto* device) { return std::ranges::count(before, device) > 0; });
  return added;
}

std::string provider_of(const OrtEpDevice* device) {
  return short_name(api().EpDevice_EpName(device));
}

const OrtEpDevice* choose_device(std::vector<const OrtEpDevice*> devices, const std::string& name,
                                 int64_t index) {
  std::set<std::string> names;
  for (const OrtEpDevice* device : devices) names.insert(provider_of(device));
  std::erase_if(devices, [&](const auto* device) { return !is_named(provider_of(device), name); });
  if (index >= 0 && index < std::ssize(devices)) return devices[index];
  std::string message = "the provider_library has no device " + std::to_string(index) + " for " +
                        name + (names.empty() ? "; it found none" : "; it has devices for");
  for (const std::string& other : names) message += " " + other;
  throw sdk::NoDevice(message);
}

std::string describe(const OrtEpDevice* device, int64_t index) {
  static const std::map<OrtHardwareDeviceType, std::string> kinds{
      {OrtHardwareDeviceType_CPU, ", a CPU"},
      {OrtHardwareDeviceType_GPU, ", a GPU"},
      {OrtHardwareDeviceType_NPU, ", an NPU"}};
  const auto kind = kinds.find(api().HardwareDevice_Type(api().EpDevice_Device(device)));
  return provider_of(device) + " provider, device " + std::to_string(index) +
         (kind != kinds.end() ? kind->second : "");
}

}  // namespace

Provider add_provider(const sdk::Config& config, OrtEnv& environment, OrtSessionOptions& options) {
  const std::string asked = config.text("provider").value_or("CPU");
  const std::optional<std::string> library = config.text("provider_library");
  Settings settings = settings_of(config, "provider_options");
  Settings session = settings_of(config, "session_options");
  if (!is_named("CPU", asked)) {
    keep_off_the_cpu(session);
  } else if (library) {
    throw std::invalid_argument("option provider_library needs provider=NAME, other than CPU");
  }
  configure_sessions(options, session);
  const bool uses_tf32 = settle_tf32(asked, settings);

  if (library) {
    const int64_t index = config.integer("provider_device").value_or(0);
    const OrtEpDevice* device =
        choose_device(register_library(*library, asked, environment), asked, index);
    const SettingLists lists(settings);
    check(api().SessionOptionsAppendExecutionProvider_V2(&options, &environment, &device, 1,
                                                         lists.keys.data(), lists.values.data(),
                                                         settings.size()));
    return {describe(device, index), uses_tf32};
  }
  std::string all;
  for (const std::string& provider : available_providers()) {
    all += " " + provider;
    if (!is_named(provider, asked)) continue;
    add_built_in(provider, settings, options);
    return {provider + " provider", uses_tf32, provider == "CPU"};
  }
  throw sdk::NoDevice("this ONNX Runtime has no provider " + asked + "; it has" + all);
}

}  // namespace opconform::onnxruntime
