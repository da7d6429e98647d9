// Following a model's nodes, through its branches, loops and functions.
#pragma once

#include "core/importer/dimensions.hpp"
#include "core/importer/tracer.hpp"

namespace opconform::importer {

/// Of layers, and of turns of loops. A loop that never ends is stopped here.
inline constexpr size_t max_layers = 200'000;

enum class Walk {
  /// As the model runs on these inputs.
  as_it_runs,
  /// For its nodes and not its values. Both branches are taken where the data decides, and the
  /// shapes that the model declares carry the walk past a node that is left out.
  every_node,
};

/// Gives the model's outputs. A node that cannot be traced becomes a layer that is left out. Throws
/// BadInput.
std::vector<Binding> walk_model(const OnnxModel& model, const Bindings& inputs, Tracer& tracer,
                                Walk walk = Walk::as_it_runs, Dimensions dimensions = {});

model::Trace trace_model(const OnnxModel& model, const Bindings& inputs, Walk walk,
                         const Dimensions& dimensions);

/// How many layers are left out, for each root cause.
std::map<std::string, int64_t> left_out_by_cause(const model::Trace& trace);

}  // namespace opconform::importer
