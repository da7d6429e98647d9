// Running each layer of a model on the reference's activations, and then the model as a whole.
#pragma once

#include "core/model/model_task.hpp"
#include "core/model/replay.hpp"

namespace opconform::model {

/// The cases of a model: one for each layer, and one for the whole.
struct ModelPlan {
  ModelPlan(const Trace& trace, const std::string& model_name, const Selection& selection);

  /// By layer. Empty for one that is not selected, and is only computed.
  std::vector<std::string> case_names;
  std::string whole_case_name;
  /// What a report says of its cases. It has no files.
  Plan summary{.is_of_model = true};
};

/// Reports in the model's order, and uses of the hooks `on_result`, `on_case`, `is_done` and
/// `should_stop`. Gives the reference's outputs, or nothing if the run stopped early. Throws
/// std::runtime_error, naming the node, if the inputs are not valid for one.
std::optional<Activations> run_model(const ModelTask& task, const ModelPlan& plan,
                                     const RunHooks& hooks);

}  // namespace opconform::model
