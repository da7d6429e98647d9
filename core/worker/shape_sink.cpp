#include "core/worker/shape_sink.hpp"

#include <span>

#include "core/worker/plugin.hpp"

namespace opconform::worker {

void ShapeSink::record(void* context, uint32_t index, const oc_tensor* tensor) noexcept {
  auto& sink = *static_cast<ShapeSink*>(context);
  if (index >= sink.types_.size() || tensor == nullptr || !is_dtype_code(tensor->dtype) ||
      tensor->rank < 0 || tensor->rank > max_rank) {
    sink.is_malformed_ = true;
    return;
  }
  TensorType& type = sink.types_[index].emplace();
  type.dtype = static_cast<DType>(tensor->dtype);
  type.shape.assign(tensor->shape, tensor->shape + tensor->rank);
  for (const oc_lod_level* level : std::span(tensor->lod, tensor->lod_levels)) {
    type.lod.emplace_back(level->offsets, level->offsets + level->count);
  }
}

Types ShapeSink::types_of(const Types& asked, const std::string& function) const {
  if (is_malformed_)
    throw PluginFailure(OC_ERROR, function + " reported an output with a bad index, dtype or rank");
  Types types(asked.size());
  for (size_t i = 0; i < asked.size(); ++i) {
    if (!asked[i]) continue;
    if (!types_[i])
      throw PluginFailure(OC_ERROR, function + " did not report output " + std::to_string(i));
    types[i] = types_[i];
    types[i]->layout = asked[i]->layout;  // The host chooses that.
  }
  return types;
}

}  // namespace opconform::worker
