// What the random ops share.
#pragma once

#include <optional>

#include "core/ops/op.hpp"
#include "core/tensor/random.hpp"

namespace opconform::stochastic {

/// The source of the reference's one sample. It depends on the seed, and on no operand's values.
RandomStream stream_of(const Call& call);

/// A Distribution's resolution, for a generator whose uniform numbers may be held in `dtype`.
double resolution_in(const Call& call, DType dtype);

/// Of a draw that is 1 with this probability, and else 0.
std::optional<Quantiles> coin_quantiles(double probability, double x);

/// The attribute `dtype`, or else the first input's.
DType result_dtype(const Call& call);
Constraint result_dtype_in(TypeSet allowed);

/// Of enough elements to show a wrong distribution.
Shape draw_sample_shape(Draw& draw);
void draw_seed(Draw& draw);

/// Completes an op all of whose calls are random: its family, its allowance and its float `seed`.
Op random_op(Op op);

}  // namespace opconform::stochastic
