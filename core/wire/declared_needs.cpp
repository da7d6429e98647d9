#include "core/wire/declared_needs.hpp"

namespace opconform {
namespace {

std::optional<std::string> undeclared_type(const wire::PluginInfo& plugin, const TensorType& type) {
  if ((plugin.dtypes & OC_BIT(static_cast<int>(type.dtype))) == 0) {
    return "the dtype " + std::string(name_of(type.dtype));
  }
  if ((plugin.layouts & OC_BIT(static_cast<int>(type.layout))) == 0) {
    return "the layout " + std::string(name_of(type.layout));
  }
  if (!type.lod.empty() && (plugin.features & OC_FEATURE_LOD) == 0) return "LoD";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> undeclared_need(const wire::PluginInfo& plugin,
                                           const wire::Request& request) {
  std::optional<std::string> need;
  if (request.is_backward && (plugin.features & OC_FEATURE_GRADIENTS) == 0) need = "gradients";
  if (request.finds_shapes && !plugin.finds_shapes)
    need = "the extension " OC_DATA_SHAPE_EXTENSION ", for shapes that depend on data";
  if (request.has_input_views() && (plugin.views & OC_INPUT_VIEWS) == 0)
    need = "the extension " OC_VIEWS_EXTENSION ", for inputs with strides";
  if (request.has_output_views() && (plugin.views & OC_OUTPUT_VIEWS) == 0)
    need = "the extension " OC_VIEWS_EXTENSION ", for outputs with strides";
  for (const auto& input : request.inputs) {
    if (input && !need) need = undeclared_type(plugin, input->type);
  }
  for (const auto& output : request.outputs) {
    if (output && !need) need = undeclared_type(plugin, *output);
  }
  for (const auto& [name, value] : request.attributes) {
    const auto* tensor = std::get_if<TensorPtr>(&value);
    if (tensor != nullptr && is_small((*tensor)->dtype()) && !need)
      need = undeclared_type(plugin, (*tensor)->type());
  }
  for (const TensorType& type : request.inner_tensors) {
    if (!need) need = undeclared_type(plugin, type);
  }
  return need ? std::optional("the plugin does not declare " + *need) : std::nullopt;
}

}  // namespace opconform
