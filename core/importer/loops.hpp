// Loop and Scan, unrolled.
#pragma once

#include "core/importer/onnx_file.hpp"

namespace opconform::importer {

/// What a loop needs of the walk that it is in.
struct LoopBody {
  const OnnxGraph& graph;
  /// For slicing the inputs and stacking the outputs.
  StepBuilder build;
  /// Runs the body for one more turn.
  std::function<GraphValues(const GraphValues&)> run;
};

// These give the node's outputs, and throw NotImportable.

GraphValues unroll_loop(GraphValues inputs, const LoopBody& body);
GraphValues unroll_scan(const OnnxNode& node, int64_t opset, const GraphValues& inputs,
                        const LoopBody& body);

/// The one element of a condition or a trip count.
int64_t only_element(const ValuePtr& value, std::string_view what);

}  // namespace opconform::importer
