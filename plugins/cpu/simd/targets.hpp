// The Highway targets that the kernels are compiled for. Include it before any Highway header.
#pragma once

// Each target costs build time, so those that add little are left out, as are the scalable ones,
// whose vectors cannot form the arrays that a GEMM tile is. The bit after HWY_NEON is NEON without
// AES, which older releases of Highway have no name for.
#define HWY_DISABLED_TARGETS \
  (~(HWY_SCALAR | HWY_EMU128 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_NEON | (HWY_NEON << 1)))

#include "plugins/cpu/simd/kernels.hpp"

namespace opconform::cpu {

// Each gives the kernels of the target that Highway has chosen at the time.
MatrixKernels chosen_matrix_kernels();
ElementKernels chosen_element_kernels();
FusedKernels chosen_fused_kernels();
decltype(Kernels::nibble_panel) chosen_nibble_kernel();

}  // namespace opconform::cpu
