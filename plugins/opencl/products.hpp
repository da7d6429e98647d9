// The launches of kernels/products.cl and its two sets of tiles.
#pragma once

#include "plugins/opencl/schedule.hpp"

namespace opconform::opencl {

void add_gemm(Schedule& schedule, Programs& programs, Source source, const lowering::Gemm& gemm);
void add_conv(Schedule& schedule, Programs& programs, Source source, const lowering::Conv& conv);

}  // namespace opconform::opencl
