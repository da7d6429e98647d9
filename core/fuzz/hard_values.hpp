// The kinds of data on which kernels go wrong, and which an op's own `draw` leaves out.
#pragma once

#include "core/ops/draw.hpp"

namespace opconform::fuzz {

enum class Hardship {
  non_finite,    ///< Some NaN and infinities; of integers, some of the type's ends.
  range_ends,    ///< Some of the largest, least and subnormal values of each format.
  kinks,         ///< Zeros of both signs, and the points where activations bend.
  ties,          ///< Few different values.
  large_offset,  ///< A small spread far from zero.
  all_negative,
  rescaled,  ///< By orders of magnitude; integers, to their type's whole range.
  constant,
};

Hardship draw_hardship(Draw& draw);

/// The result may lie outside the op's domain.
Tensor with_hardship(Tensor tensor, Hardship hardship, Draw& draw);

}  // namespace opconform::fuzz
