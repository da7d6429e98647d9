// Which buffers a step reads and writes.
#pragma once

#include <vector>

#include "plugins/lowering/plan.hpp"

namespace opconform::lowering {

struct Dataflow {
  std::vector<BufferId> reads;
  std::vector<BufferId> writes;
};

Dataflow dataflow(const Step& step);

/// Whether these two operands of the call may be one memory: every element of the input has been
/// read by the time that the same element of the output is written.
bool may_overwrite(const Plan& plan, size_t output, size_t input);

/// Drops the steps that no output depends on, and empties the temporaries and tables that no step
/// names any more.
void remove_dead_steps(Plan& plan);

}  // namespace opconform::lowering
