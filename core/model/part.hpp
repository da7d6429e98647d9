// Some steps of a trace, as a graph of their own.
#pragma once

#include <span>
#include <vector>

#include "core/model/trace.hpp"
#include "core/ops/graph.hpp"

namespace opconform::model {

struct Part {
  /// In the trace's order.
  std::vector<size_t> steps;
  /// What the steps read and do not make. A fixed tensor is always read.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
};

/// Those of `steps` that the outputs need. Outputs that they do not make are dropped.
Part part_for(const Trace& trace, std::span<const size_t> steps, std::span<const TensorId> outputs);

/// All that the model's outputs need, but for what is fixed.
Part whole_of(const Trace& trace);

/// Some steps of `part`. They give what the rest of it, or `part` itself, takes from them.
Part cut_from(const Trace& trace, const Part& part, std::span<const size_t> steps);

struct WiredPart {
  std::vector<Node> nodes;
  std::vector<Wire> outputs;
};

/// The graph's inputs are the part's, in their order.
WiredPart wire_up(const Trace& trace, const Part& part);

/// Of the layers that the steps belong to, each once.
std::vector<std::string> node_names(const Trace& trace, const Part& part);

/// Makes every step's result an ordinary tensor, so that parts keep their shape arithmetic.
void unfix_results(Trace& trace);

}  // namespace opconform::model
