// A graph's forward pass as one call, for a backend with the graph extension.
#pragma once

#include "core/runner/step.hpp"
#include "core/runner/trial.hpp"

namespace opconform {

/// Refers to its trial.
class FusedGraph {
 public:
  explicit FusedGraph(Trial& trial);

  const Step& step() const { return step_; }
  /// The outputs of the step, on their wires.
  WireValues on_wires(const Operands& got) const;

  /// `stepped` is what the backend gave node by node, if it could. That has been judged more
  /// closely, so an element that equals it passes.
  Assessment judge(const Operands& got, const WireValues* stepped,
                   const wire::PluginInfo& plugin) const;

 private:
  void add_node(size_t index, const WireValues& values);
  int32_t id_of(const Wire& wire) const;

  Trial& trial_;
  Step step_;
  std::vector<Wire> outputs_;
  std::vector<Wire> inner_;
};

}  // namespace opconform
