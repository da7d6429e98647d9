// Running a part of a model as one graph, and holding it to the errors that its nodes may make.
#pragma once

#include "core/model/replay.hpp"
#include "core/runner/examine.hpp"
#include "core/runner/run_settings.hpp"

namespace opconform::model {

struct GraphOutcome {
  /// The fields that identify it are left to the caller.
  Result result;
  std::optional<TensorId> first_wrong_output;
};

struct GraphBackend {
  Backend& backend;
  const wire::PluginInfo& plugin;
  /// It adds to what the plugin declares.
  const Profile& chosen;
  const RunSettings& settings;
};

/// A case's graph is judged by 32 noisy runs of the reference that keep every tensor, which a real
/// model cannot afford. This takes a few, and pools the errors of neighbouring elements. So a
/// `fail` on values is a suspicion, which a case must confirm. Throws Interruption.
GraphOutcome judge_graph(const Trace& trace, const Part& part, const Activations& given,
                         const GraphBackend& on);

}  // namespace opconform::model
