// What CumSum and CumProd share.
#pragma once

#include "core/ops/draw.hpp"

namespace opconform::reduction {

/// Completes an op that has its descriptions and formulas. Drawn data lies in `range`.
Op scanning_op(Op op, Range range);

/// From input 1, counted from the front.
int64_t scan_axis(const Call& call);

}  // namespace opconform::reduction
