// Arithmetic on shapes and axes.
#pragma once

#include <cstdint>

#include <opconform/sdk/call.hpp>

namespace opconform::lowering {

using sdk::Dims;

int64_t product(const Dims& dims);
/// The entries [first, last).
Dims part(const Dims& dims, int64_t first, int64_t last);
/// The entries from `first` on.
Dims tail(const Dims& dims, int64_t first);
Dims join(std::initializer_list<Dims> parts);
/// A copy with one entry replaced.
Dims with(Dims dims, int64_t axis, int64_t value);
/// first, first + 1, ..., last - 1.
Dims sequence(int64_t first, int64_t last);
/// Every axis below `rank` that is not in `axes`.
Dims other_axes(int64_t rank, const Dims& axes);
bool contains(const Dims& dims, int64_t value);

/// The result of NumPy's broadcasting.
Dims broadcast(const Dims& a, const Dims& b);
/// {everything before `axis`, the axis, everything after it}
Dims around(const Dims& shape, int64_t axis);

/// A negative axis counts from the end.
inline int64_t wrap_axis(int64_t axis, int64_t rank) { return axis < 0 ? axis + rank : axis; }
Dims wrap_axes(Dims axes, int64_t rank);

/// Division by a positive number, rounded down or up whatever the sign of `a`.
inline int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
inline int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

}  // namespace opconform::lowering
