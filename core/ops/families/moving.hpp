// Ops that only move the elements of their first input. Each says where an output element comes
// from, and its forward and backward formulas follow from that.
#pragma once

#include <functional>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform {

/// The source of an output element that is zero.
inline constexpr int64_t no_source = -1;

/// For each element of output 0, a flat index into input 0, or no_source.
using Sources = std::vector<int64_t>;

/// Calls source(coordinates) for each element of output 0.
Sources sources_by_index(const Call& call, const std::function<int64_t(const Index&)>& source);
/// Each element stays at its flat index.
Sources same_order(const Call& call);

/// dx[j] = Σ dy[i] over the i whose source is j. A copy if no source is used twice.
void scatter_gradient(const Call& call, const Sources& sources, const Tensor& dy, Expected& dx);

/// Completes `op` with its family, allowance, forward and backward formulas.
Op moving_op(Op op, Sources (*sources)(const Call&));

}  // namespace opconform
