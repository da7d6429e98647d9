// Functions that are built from exp(-|x|), which neither overflows nor cancels. They serve the
// activations, and the gates of larger ops.
#pragma once

#include "core/numerics/bounded.hpp"

namespace opconform::elementwise {

/// Where a function has settled in every format, a larger x changes nothing. Without this, a
/// formula that squares x would leave the far tails unjudged.
Bounded settled(const Bounded& x);
/// For a function that is a formula of its own: a backend that stores intermediate results rounds
/// each of `steps` more values, of the result's size plus `floor`.
Bounded with_stored_steps(const Bounded& y, double steps, double floor = 0);

double sigmoid(double x);
double softplus(double x);

Bounded sigmoid_of(const Bounded& x);
/// The same, with its leniency.
Bounded sigmoid_gate(const Bounded& x);
Bounded sigmoid_slope(const Bounded& x);
Bounded softplus_of(const Bounded& x);
Bounded tanh_of(const Bounded& x);
/// x times a gate that closes at an infinity: NaN by the formula there, and 0 by the limit.
Bounded gated_input(const Bounded& x, const Bounded& gate);

}  // namespace opconform::elementwise
