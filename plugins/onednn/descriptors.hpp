// Describing the ABI's tensors to oneDNN.
#pragma once

#include <opconform/sdk/call.hpp>

#include "plugins/onednn/versions.hpp"

namespace opconform::onednn {

using sdk::CallView;
using sdk::Dims;
using sdk::TensorView;

inline constexpr memory::data_type f32 = memory::data_type::f32;

memory::data_type type_of(const TensorView& tensor);

/// With ones in front up to `rank`, as broadcasting aligns it. oneDNN has no rank 0.
Dims dims_of(const TensorView& tensor, int64_t rank = 1);
/// The number of elements on the axes from `first` to before `last`.
int64_t extent(const TensorView& tensor, int64_t first, int64_t last);
/// The attribute `axis`, counted from the front of the first input.
int64_t axis_of(const CallView& call);

/// Row-major.
Desc plain(const Dims& dims, memory::data_type type = f32);
Desc plain(const TensorView& tensor);
/// The tensor as it lies in memory.
Desc stored(const TensorView& tensor);
/// Leaves the format to the primitive.
Desc any_format(const Desc& desc);
/// The same memory with two axes exchanged. Negative axes count from the end.
Desc swapped(const Desc& desc, int a, int b);

}  // namespace opconform::onednn
