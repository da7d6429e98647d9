// What the ops share that keep some slices of input 0, along an axis or of the flattened input.
#pragma once

#include <vector>

#include "core/ops/common/source_map.hpp"

namespace opconform::selecting {

inline constexpr const char* family = "Data-dependent shape";

/// Input 0 around the attribute `axis`, or flattened without one.
AxisSplit split_of(const Call& call);
/// The shape of `count` such slices.
Shape shape_of_slices(const Call& call, int64_t count);
/// Where each element of these slices lies in input 0.
Sources sources_of_slices(const Call& call, const std::vector<int64_t>& slices);

Constraint axis_in_range_if_given();
/// Sets `axis` or leaves it out, and gives the number of slices of an input with this shape.
int64_t draw_slicing(Draw& draw, const Shape& shape);

/// For a result whose very count is open: any shape that the backend found is right, and no element
/// is judged.
void waive_all(const Call& call, Waiver reason, Expectation& y);

}  // namespace opconform::selecting
