// A part of a trace as one call to a backend that takes graphs.
#pragma once

#include "core/model/replay.hpp"
#include "core/runner/step.hpp"

namespace opconform::model {

struct GraphRequest {
  /// Its inputs and outputs are the part's, in their order.
  Step step;
  /// What the reference gives for the outputs.
  Activations expected;
  /// Whether a node draws at random, so that those are only one sample.
  bool is_random = false;
};

/// It runs the reference, since a call's revision may depend on its values. Throws InvalidCall.
GraphRequest graph_request(const Trace& trace, const Part& part, const Activations& given);

}  // namespace opconform::model
