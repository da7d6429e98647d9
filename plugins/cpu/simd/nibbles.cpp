// The product with 4-bit weights. They are decoded in registers, and the activations stay float32.
#include <algorithm>
#include <array>

#include "plugins/cpu/simd/targets.hpp"
#include "plugins/lowering/plan.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/nibbles.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opconform::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t panel_width = lowering::NibbleProduct::panel;
constexpr int64_t block_depth = lowering::NibbleProduct::block;

/// `rows` rows from `first` on, and one vector of columns from `column` on.
template <int rows>
void multiply_rows(const NibblePanel& panel, int64_t first, int64_t column) {
  // Enough sums at a time to hide the latency of an addition.
  constexpr int chains = std::max(4 / rows, 1);
  const Full d;
  const hn::Rebind<int32_t, Full> integers;
  const hn::Rebind<uint8_t, Full> bytes;
  hn::Vec<Full> sums[rows][chains];  // NOLINT(modernize-avoid-c-arrays): it stays in registers.
  for (auto& row : sums) {
    for (auto& sum : row) sum = hn::Zero(d);
  }
  for (int64_t start = 0; start < panel.depth; start += block_depth) {
    const float* factors = panel.factors + start / block_depth * 2 * panel_width + column;
    const auto scale = hn::LoadU(d, factors);
    const auto minimum = hn::LoadU(d, factors + panel_width);
#pragma GCC unroll 1
    for (int64_t k = start; k < start + block_depth; k += 4) {
      const float* a = panel.a + first * panel.depth + k;
#pragma GCC unroll 4
      for (int term = 0; term < 4; ++term) {
        const auto pair = hn::PromoteTo(
            integers, hn::LoadU(bytes, panel.codes + (k / 2 + term / 2) * panel_width + column));
        const auto code =
            term % 2 == 0 ? hn::And(pair, hn::Set(integers, 15)) : hn::ShiftRight<4>(pair);
        const auto weight = hn::MulSub(hn::ConvertTo(d, code), scale, minimum);
#pragma GCC unroll 8
        for (int row = 0; row < rows; ++row) {
          auto& sum = sums[row][term % chains];
          sum = hn::MulAdd(weight, hn::Set(d, a[row * panel.depth + term]), sum);
        }
      }
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < rows; ++row) {
    auto total = sums[row][0];
    for (int chain = 1; chain < chains; ++chain) total = hn::Add(total, sums[row][chain]);
    std::array<float, lanes> results{};
    hn::StoreU(total, d, results.data());
    std::copy_n(results.begin(), std::min(lanes, panel.columns - column),
                panel.y + (first + row) * panel.y_stride + column);
  }
}

void nibble_panel(const NibblePanel& panel) {
  for (int64_t column = 0; column < panel.columns; column += lanes) {
    int64_t row = 0;
    for (; row + 8 <= panel.rows; row += 8) multiply_rows<8>(panel, row, column);
    for (; row + 3 <= panel.rows; row += 3) multiply_rows<3>(panel, row, column);
    for (; row < panel.rows; ++row) multiply_rows<1>(panel, row, column);
  }
}

decltype(Kernels::nibble_panel) nibble_kernel() { return nibble_panel; }

}  // namespace
}  // namespace opconform::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opconform::cpu {

HWY_EXPORT(nibble_kernel);
decltype(Kernels::nibble_panel) chosen_nibble_kernel() {
  return HWY_DYNAMIC_DISPATCH(nibble_kernel)();
}

}  // namespace opconform::cpu
#endif
