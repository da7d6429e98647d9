// Turns expressions into the Loop of one step.
#pragma once

#include <vector>

#include "plugins/lowering/expr.hpp"

namespace opconform::lowering {

struct CompiledLoop {
  Loop loop;
  std::vector<int> values;    ///< The instruction that computes each expression.
  std::vector<View> targets;  ///< Each target, over the loop's axes.
};

/// A loop over `shape` that evaluates `values` and can store to `targets`. `inner_axes` become its
/// inner axes, in their order. Throws std::logic_error if it exceeds a limit of plan.hpp.
CompiledLoop compile_loop(const Dims& shape, const Dims& inner_axes,
                          const std::vector<Expr>& values, const std::vector<Tensor>& targets);

/// The buffers that a loop's program reads, each once.
std::vector<BufferId> buffers_read(const Loop& loop);

}  // namespace opconform::lowering
