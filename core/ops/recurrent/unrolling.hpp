// Runs a cell over the sequences of a call, and back through time for the gradients.
#pragma once

#include "core/ops/recurrent/layer.hpp"

namespace opconform::recurrent {

/// How many activations the cell takes in one direction.
int64_t function_count(const Cell& cell);

void unroll_forward(const Cell& cell, const Call& call, Expectation& y);
void unroll_backward(const Cell& cell, const Call& call, const Operands& dy, Expectation& dx);

}  // namespace opconform::recurrent
