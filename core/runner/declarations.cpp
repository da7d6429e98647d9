#include "core/runner/declarations.hpp"

#include <fmt/core.h>

namespace opconform {
namespace {

struct ComputeType {
  std::string_view name;
  FloatFormat format;
};

// In the order of the ABI's codes.
constexpr std::array<ComputeType, 5> compute_types{{{"fp32", fp32_format},
                                                    {"fp64", fp64_format},
                                                    {"tf32", tf32_format},
                                                    {"fp16", fp16_format},
                                                    {"bf16", bf16_format}}};

std::optional<std::string> undeclared_type(const wire::PluginInfo& plugin, const TensorType& type) {
  if ((plugin.dtypes & OC_BIT(static_cast<int>(type.dtype))) == 0) {
    return fmt::format("the dtype {}", name_of(type.dtype));
  }
  if ((plugin.layouts & OC_BIT(static_cast<int>(type.layout))) == 0) {
    return fmt::format("the layout {}", name_of(type.layout));
  }
  if (!type.lod.empty() && (plugin.features & OC_FEATURE_LOD) == 0) return "LoD";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> undeclared_need(const wire::PluginInfo& plugin,
                                           const wire::Request& request) {
  std::optional<std::string> need;
  if (request.is_backward && (plugin.features & OC_FEATURE_GRADIENTS) == 0) need = "gradients";
  for (const auto& input : request.inputs) {
    if (input && !need) need = undeclared_type(plugin, input->type);
  }
  for (const auto& output : request.outputs) {
    if (output && !need) need = undeclared_type(plugin, *output);
  }
  for (const TensorType& type : request.inner_tensors) {
    if (!need) need = undeclared_type(plugin, type);
  }
  return need ? std::optional("the plugin does not declare " + *need) : std::nullopt;
}

Arithmetic declared_arithmetic(const wire::PluginInfo& plugin, DType storage, SumBound sums) {
  Arithmetic arithmetic{.storage = format_of(storage), .sums = sums};
  for (const wire::Accuracy& accuracy : plugin.accuracy) {
    if (accuracy.storage != storage) continue;
    arithmetic.compute = compute_types.at(accuracy.compute_type).format;
    arithmetic.flushes_subnormals = (accuracy.flags & OC_FLUSHES_SUBNORMALS) != 0;
    arithmetic.winograd = (accuracy.flags & OC_WINOGRAD_F23) != 0;
    arithmetic.bias_after_store = (accuracy.flags & OC_BIAS_AFTER_STORE) != 0;
    arithmetic.truncating_accumulator = (accuracy.flags & OC_TRUNCATING_ACCUMULATOR) != 0;
  }
  return arithmetic;
}

std::vector<DType> flushed_dtypes(const wire::PluginInfo& plugin) {
  std::vector<DType> dtypes;
  for (const wire::Accuracy& accuracy : plugin.accuracy) {
    if ((accuracy.flags & OC_FLUSHES_SUBNORMALS) != 0) dtypes.push_back(accuracy.storage);
  }
  return dtypes;
}

std::string to_string(const wire::Accuracy& accuracy) {
  std::string text(compute_types.at(accuracy.compute_type).name);
  if ((accuracy.flags & OC_FLUSHES_SUBNORMALS) != 0) text += ", flushes subnormals";
  if ((accuracy.flags & OC_WINOGRAD_F23) != 0) text += ", Winograd F(2,3)";
  if ((accuracy.flags & OC_BIAS_AFTER_STORE) != 0) text += ", bias after store";
  if ((accuracy.flags & OC_TRUNCATING_ACCUMULATOR) != 0) text += ", truncating accumulator";
  return text;
}

}  // namespace opconform
