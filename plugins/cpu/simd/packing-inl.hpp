// The copies that put operands in the order that a product wants. Included once per target.
#if defined(OPCONFORM_CPU_PACKING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPCONFORM_CPU_PACKING_INL
#undef OPCONFORM_CPU_PACKING_INL
#else
#define OPCONFORM_CPU_PACKING_INL
#endif

#include <algorithm>
#include <array>

#include "plugins/cpu/simd/kernels.hpp"
#include "plugins/cpu/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opconform::cpu::HWY_NAMESPACE {

/// A tile's sums take three quarters of the registers: 12 of 16, or 24 of 32.
inline constexpr int panel_vectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
inline constexpr int64_t panel_width = panel_vectors * lanes;

// ---- Panels ------------------------------------------------------------------------------------

/// The length of the first run of neighbouring elements, if the vector is one run or two that
/// ascend, and otherwise 0. Two runs are what a vector that crosses a row of an image is.
HWY_INLINE int first_run(const int64_t* offsets) {
  int run = 1;
  while (run < lanes && offsets[run] == offsets[0] + run) ++run;
  for (int i = run; i < lanes; ++i) {
    if (offsets[i] != offsets[run] + i - run || offsets[i] < offsets[0] + i) return 0;
  }
  return run;
}

/// Packs the vector that starts at `column`, for depths [begin, end).
HWY_INLINE void pack_vector(const Scattered& from, int64_t column, int run, int64_t begin,
                            int64_t end, float* to) {
  const Full d;
  const int64_t* depths = from.depth_offsets;
  const int64_t* columns = from.column_offsets + column;
  const float* first = from.data + columns[0];
  if (run == lanes) {
    for (int64_t k = begin; k < end; ++k) {
      hn::Store(hn::LoadU(d, first + depths[k]), d, to + k * panel_width);
    }
  } else if (run > 0) {
    // Both loads lie between the first element and the last, and so inside the operand.
    const float* second = from.data + columns[lanes - 1] - (lanes - 1);
    const auto in_first = hn::FirstN(d, run);
    for (int64_t k = begin; k < end; ++k) {
      const auto joined = hn::IfThenElse(in_first, hn::LoadU(d, first + depths[k]),
                                         hn::LoadU(d, second + depths[k]));
      hn::Store(joined, d, to + k * panel_width);
    }
  } else {
    for (int64_t k = begin; k < end; ++k) hn::Store(hn::Zero(d), d, to + k * panel_width);
    for (int64_t j = 0; j < std::min(lanes, from.columns - column); ++j) {
      const float* line = from.data + columns[j];
      for (int64_t k = begin; k < end; ++k) to[k * panel_width + j] = line[depths[k]];
    }
  }
}

inline void pack(const Scattered& from, float* panels) {
  std::array<uint8_t, max_pack_columns / lanes> runs{};
  for (int64_t j = 0; j + lanes <= from.columns; j += lanes) {
    runs[j / lanes] = first_run(from.column_offsets + j);
  }
  // A few rows at a time, from end to end: the prefetcher follows that.
  constexpr int64_t rows = 8;
  for (int64_t k = 0; k < from.depth; k += rows) {
    for (int64_t j = 0; j < from.columns; j += lanes) {
      float* to = panels + (j - j % panel_width) * from.depth + j % panel_width;
      pack_vector(from, j, runs[j / lanes], k, std::min(k + rows, from.depth), to);
    }
  }
}

// ---- Transposing -------------------------------------------------------------------------------

using Tall = hn::CappedTag<float, 8>;

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE void transpose_block(const float* from, int64_t /*from_stride*/, float* to,
                                int64_t to_stride) {
  for (int j = 0; j < 4; ++j) to[j * to_stride] = from[j];
}

#else

/// Four columns of a row in each 128-bit block: the second block has the row four further down.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const float* from, int64_t stride) {
  if constexpr (lanes_of<D> == 8) {
    return hn::Combine(d, hn::LoadU(Quad(), from + 4 * stride), hn::LoadU(Quad(), from));
  } else {
    return hn::LoadU(d, from);
  }
}

/// Transposes as many rows as `Tall` has lanes, of four columns.
HWY_INLINE void transpose_block(const float* from, int64_t from_stride, float* to,
                                int64_t to_stride) {
  const Tall d;
  const auto row0 = load_blocks(d, from, from_stride);
  const auto row1 = load_blocks(d, from + from_stride, from_stride);
  const auto row2 = load_blocks(d, from + 2 * from_stride, from_stride);
  const auto row3 = load_blocks(d, from + 3 * from_stride, from_stride);
  const auto left_even = hn::InterleaveLower(d, row0, row2);
  const auto left_odd = hn::InterleaveLower(d, row1, row3);
  const auto right_even = hn::InterleaveUpper(d, row0, row2);
  const auto right_odd = hn::InterleaveUpper(d, row1, row3);
  hn::StoreU(hn::InterleaveLower(d, left_even, left_odd), d, to);
  hn::StoreU(hn::InterleaveUpper(d, left_even, left_odd), d, to + to_stride);
  hn::StoreU(hn::InterleaveLower(d, right_even, right_odd), d, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(d, right_even, right_odd), d, to + 3 * to_stride);
}

#endif

inline void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                      int64_t rows, int64_t columns) {
  constexpr int64_t height = lanes_of<Tall>;
  if (rows < height || columns < 4) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) to[j * to_stride + i] = from[i * from_stride + j];
    }
    return;
  }
  // Bands of one cache line of the target. A block at an edge moves back to overlap its neighbour.
  constexpr int64_t band = 16;
  for (int64_t top = 0; top < rows; top += band) {
    for (int64_t left = 0; left < columns; left += 4) {
      const int64_t j = std::min(left, columns - 4);
      for (int64_t row = top; row < std::min(top + band, rows); row += height) {
        const int64_t i = std::min(row, rows - height);
        transpose_block(from + i * from_stride + j, from_stride, to + j * to_stride + i, to_stride);
      }
    }
  }
}

// ---- Rows of an image --------------------------------------------------------------------------

/// `count` is at least one vector. The last vector overlaps the one before it.
template <class D>
HWY_INLINE void copy_row(D d, const float* from, float* to, int64_t count) {
  const int64_t last = count - lanes_of<D>;
  for (int64_t i = 0; i < last; i += lanes_of<D>) hn::StoreU(hn::LoadU(d, from + i), d, to + i);
  hn::StoreU(hn::LoadU(d, from + last), d, to + last);
}

/// `count` is more than one vector, so the last one can start an element early and end in bounds.
template <class D>
HWY_INLINE void copy_every_other(D d, const float* from, float* to, int64_t count) {
  const int64_t last = count - lanes_of<D>;
  auto even = hn::Zero(d);
  auto odd = even;
  for (int64_t i = 0; i < last; i += lanes_of<D>) {
    hn::LoadInterleaved2(d, from + 2 * i, even, odd);
    hn::StoreU(even, d, to + i);
  }
  hn::LoadInterleaved2(d, from + 2 * last - 1, even, odd);
  hn::StoreU(odd, d, to + last);
}

inline void copy_rows(const float* from, int64_t step, float* to, int64_t count,
                      std::span<const Move> rows) {
  if (step == 1) {
    with_widest_tag(count, [=](auto d) HWY_ATTR {
      for (const Move row : rows) copy_row(d, from + row.from, to + row.to, count);
    });
  } else if (step == 2 && count > 1) {
    with_widest_tag(count - 1, [=](auto d) HWY_ATTR {
      for (const Move row : rows) copy_every_other(d, from + row.from, to + row.to, count);
    });
  } else {
    for (const Move row : rows) {
      for (int64_t i = 0; i < count; ++i) to[row.to + i] = from[row.from + i * step];
    }
  }
}

}  // namespace opconform::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
