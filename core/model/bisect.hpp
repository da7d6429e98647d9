// From a graph that is wrong to the fewest of its steps that still are.
#pragma once

#include "core/model/graph_judge.hpp"

namespace opconform::model {

struct WrongPart {
  Part part;
  /// The reference's values for those of its inputs that are not fixed.
  Activations given;
  GraphOutcome outcome;
};

using JudgePart = std::function<GraphOutcome(const Part&, const Activations&)>;

/// Each part that it tries gets the reference's activations. The last is wrong with the verdict of
/// the first, and no longer so without any one of its steps.
WrongPart bisect(const Trace& trace, WrongPart whole, const JudgePart& judge);

}  // namespace opconform::model
