#include "core/numerics/panel_kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>

// Scalable vectors cannot form the arrays that a tile is.
#define HWY_DISABLED_TARGETS \
  (~(HWY_SCALAR | HWY_EMU128 | HWY_AVX2 | HWY_AVX3 | HWY_NEON | (HWY_NEON << 1)))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numerics/panel_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opconform::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
using Vector = hn::Vec<Tag>;

constexpr int64_t lanes = hn::MaxLanes(Tag());
constexpr int64_t tile_rows = 6;
constexpr int64_t tile_vectors = lanes >= 8 ? 4 : 2;
// So much of a panel stays in the nearest cache while the rows pass.
constexpr int64_t steps_at_once = 128;

template <bool OfSizes>
HWY_INLINE Vector as_factor(Vector x) {
  return OfSizes ? hn::Abs(x) : x;
}

template <bool OfSizes, int64_t Rows>
HWY_NOINLINE void add_tile(const PanelProduct& tile, double* sums) {
  Vector held[Rows * tile_vectors];  // NOLINT(modernize-avoid-c-arrays): it must stay in registers.
  const auto place = [&](int64_t i) {
    return sums + i / tile_vectors * panel_width + i % tile_vectors * lanes;
  };
#pragma GCC unroll 24
  for (int64_t i = 0; i < Rows * tile_vectors; ++i) held[i] = hn::LoadU(Tag(), place(i));
  for (int64_t k = 0; k < tile.depth; ++k) {
#pragma GCC unroll 24
    for (int64_t i = 0; i < Rows * tile_vectors; ++i) {
      const Vector a = hn::Set(Tag(), tile.left[i / tile_vectors * tile.stride + k]);
      const Vector b = hn::LoadU(Tag(), tile.panel + k * panel_width + i % tile_vectors * lanes);
      held[i] = hn::MulAdd(as_factor<OfSizes>(a), as_factor<OfSizes>(b), held[i]);
    }
  }
#pragma GCC unroll 24
  for (int64_t i = 0; i < Rows * tile_vectors; ++i) hn::StoreU(held[i], Tag(), place(i));
}

template <int64_t Rows>
void add_rows(PanelProduct part, double* totals, double* magnitudes) {
  const double* panel = part.panel;
  for (int64_t column = 0; column < panel_width; column += tile_vectors * lanes) {
    part.panel = panel + column;
    add_tile<false, Rows>(part, totals + column);
    add_tile<true, Rows>(part, magnitudes + column);
  }
}

void add_product(const PanelProduct& whole, double* totals, double* magnitudes) {
  for (int64_t k = 0; k < whole.depth; k += steps_at_once) {
    for (int64_t row = 0; row < whole.rows;) {
      const PanelProduct part{
          whole.left + row * whole.stride + k, whole.rows - row >= tile_rows ? tile_rows : 1,
          whole.stride, whole.panel + k * panel_width, std::min(steps_at_once, whole.depth - k)};
      const auto add = part.rows == 1 ? add_rows<1> : add_rows<tile_rows>;
      add(part, totals + row * panel_width, magnitudes + row * panel_width);
      row += part.rows;
    }
  }
}

HWY_INLINE void add_small_step(double a, const double* b, const double* limits, double* sums) {
  for (int64_t j = 0; j < panel_width; j += lanes) {
    const Vector size = hn::Abs(hn::Mul(hn::Set(Tag(), a), hn::LoadU(Tag(), b + j)));
    const Vector small = hn::IfThenElseZero(hn::Lt(size, hn::LoadU(Tag(), limits + j)), size);
    hn::StoreU(hn::Add(hn::LoadU(Tag(), sums + j), small), Tag(), sums + j);
  }
}

// Few steps of the sum have such a term, and the others are passed over a vector at a time.
void add_small(const PanelProduct& row, const double* least_sizes, const double* limits,
               double* sums) {
  const Vector highest = hn::Set(Tag(), *std::max_element(limits, limits + panel_width));
  int64_t k = 0;
  for (; k + lanes <= row.depth; k += lanes) {
    const Vector a = hn::Abs(hn::LoadU(Tag(), row.left + k));
    const Vector least = hn::Mul(a, hn::LoadU(Tag(), least_sizes + k));
    const auto may_be_small = hn::And(hn::Lt(least, highest), hn::Gt(a, hn::Zero(Tag())));
    if (hn::AllFalse(Tag(), may_be_small)) continue;
    std::array<uint8_t, 8> bits{};
    hn::StoreMaskBits(Tag(), may_be_small, bits.data());
    for (unsigned left = bits[0]; left != 0; left &= left - 1) {
      const int64_t step = k + __builtin_ctz(left);
      add_small_step(row.left[step], row.panel + step * panel_width, limits, sums);
    }
  }
  for (; k < row.depth; ++k) add_small_step(row.left[k], row.panel + k * panel_width, limits, sums);
}

}  // namespace opconform::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opconform {

HWY_EXPORT(add_product);
HWY_EXPORT(add_small);

void add_panel_product(const PanelProduct& product, double* totals, double* magnitudes) {
  HWY_DYNAMIC_DISPATCH(add_product)(product, totals, magnitudes);
}

void add_small_terms(const PanelProduct& product, const double* least_sizes, const double* limits,
                     double* sums) {
  HWY_DYNAMIC_DISPATCH(add_small)(product, least_sizes, limits, sums);
}

}  // namespace opconform
#endif
