// The whole model in one call, on a plugin that takes graphs.
#pragma once

#include "core/model/model_task.hpp"

namespace opconform::model {

/// `identity` names the case and the plugin. If the model is wrong and `first_wrong_node` is empty,
/// it is bisected, and the smallest wrong part saved. Nothing if the plugin takes no graphs, or
/// there is no graph to run. Throws PluginLost.
std::optional<Result> run_whole_model(const ModelTask& task, size_t plugin, const Result& identity,
                                      const std::string& first_wrong_node);

}  // namespace opconform::model
