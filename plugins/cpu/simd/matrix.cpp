// The multiplying kernels: a GEMM tile, dot products, and the filter of a depthwise convolution.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "plugins/cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/matrix.cpp"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/packing-inl.hpp"

// Sums stay in registers only if the loops over them are unrolled in full.
#define OPCONFORM_UNROLLED _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace opconform::cpu::HWY_NAMESPACE {
namespace {

using Vector = hn::Vec<Full>;
constexpr Full d;

// ---- GEMM --------------------------------------------------------------------------------------

template <int rows, int vectors>
class Tile {
 public:
  HWY_INLINE Tile() {
    OPCONFORM_UNROLLED for (Vector(&row)[vectors] : sums_) {
      OPCONFORM_UNROLLED for (Vector& sum : row) sum = hn::Zero(d);
    }
  }

  HWY_INLINE void add_products(const std::array<const float*, strip_rows>& a, int64_t a_offset,
                               const float* b) {
    Vector right[vectors];
    OPCONFORM_UNROLLED for (int v = 0; v < vectors; ++v) right[v] = hn::LoadU(d, b + v * lanes);
    OPCONFORM_UNROLLED for (int i = 0; i < rows; ++i) {
      const Vector left = hn::Set(d, a[i][a_offset]);
      OPCONFORM_UNROLLED for (int v = 0; v < vectors; ++v) {
        sums_[i][v] = hn::MulAdd(left, right[v], sums_[i][v]);
      }
    }
  }

  /// Adds term(i, v) to vector v of each row i.
  template <class Term>
  HWY_INLINE void add(const Term& term) {
    OPCONFORM_UNROLLED for (int i = 0; i < rows; ++i) {
      OPCONFORM_UNROLLED for (int v = 0; v < vectors; ++v) {
        sums_[i][v] = hn::Add(sums_[i][v], term(i, v));
      }
    }
  }

  HWY_INLINE Vector at(int row, int vector) const { return sums_[row][vector]; }

  HWY_INLINE void store(float* c, int64_t stride) const {
    OPCONFORM_UNROLLED for (int i = 0; i < rows; ++i) {
      OPCONFORM_UNROLLED for (int v = 0; v < vectors; ++v) {
        hn::StoreU(sums_[i][v], d, c + i * stride + v * lanes);
      }
    }
  }

 private:
  Vector sums_[rows][vectors];
};

template <int rows, int vectors>
HWY_INLINE void multiply_tile(const Strip& strip, const float* b, Tile<rows, vectors>& tile) {
  // A small tile has too few sums to hide the latency of an FMA, so odd depths get their own.
  constexpr bool small = rows * vectors <= 4;
  Tile<rows, vectors> odd;
  const std::array<const float*, strip_rows> a = strip.a;
  const int64_t stride = strip.b_depth_stride;
  const int64_t* offset = strip.a_offsets;
  if constexpr (rows * vectors > 12) {
    // Unrolled, so large a tile makes the compiler move sums between registers.
    for (const int64_t* end = offset + strip.depth; offset != end; ++offset, b += stride)
      tile.add_products(a, *offset, b);
    return;
  }
  for (const int64_t* end = offset + strip.depth / 2 * 2; offset != end; offset += 2) {
    tile.add_products(a, offset[0], b);
    (small ? odd : tile).add_products(a, offset[1], b + stride);
    b += 2 * stride;
  }
  if (strip.depth % 2 != 0) tile.add_products(a, offset[0], b);
  if constexpr (small) tile.add([&](int i, int v) HWY_ATTR { return odd.at(i, v); });
}

/// The strip's first `panels` panels, of which only `vectors` vectors each are wanted.
template <int rows, int vectors>
void multiply_panels(const Strip& strip, int64_t panels) {
  for (int64_t panel = 0; panel < panels; ++panel) {
    float* c = strip.c + panel * panel_width;
    OPCONFORM_UNROLLED for (int i = 0; i < rows; ++i) {
      __builtin_prefetch(c + i * strip.c_stride + vectors * lanes - 1, 1);
    }
    Tile<rows, vectors> tile;
    multiply_tile(strip, strip.b + panel * strip.b_panel_stride, tile);
    if (strip.row_bias != nullptr) {
      tile.add([&](int i, int /*v*/) HWY_ATTR { return hn::Set(d, strip.row_bias[i]); });
    }
    if (strip.addend != nullptr) {
      const float* addend = strip.addend + panel * panel_width;
      tile.add([&](int i, int v)
                   HWY_ATTR { return hn::LoadU(d, addend + i * strip.addend_stride + v * lanes); });
    }
    tile.store(c, strip.c_stride);
  }
}

template <size_t... index>
constexpr auto list_tile_kernels(std::index_sequence<index...> /*all*/) {
  return std::array{&multiply_panels<index / panel_vectors + 1, index % panel_vectors + 1>...};
}

auto tile_kernel(int rows, int64_t vectors) {
  static constexpr auto kernels =
      list_tile_kernels(std::make_index_sequence<strip_rows * panel_vectors>());
  return kernels[(rows - 1) * panel_vectors + vectors - 1];
}

/// The columns after the last whole panel. Unless they fill their vectors, they go through a buffer
/// that has room for all lanes.
void multiply_edge(const Strip& strip, int64_t panel) {
  const int64_t first = panel * panel_width;
  const int64_t count = strip.columns - first;
  HWY_ALIGN float buffer[strip_rows * panel_width];
  Strip edge = strip;
  edge.b += panel * strip.b_panel_stride;
  if (count % lanes == 0) {
    edge.c += first;
    if (edge.addend != nullptr) edge.addend += first;
    return tile_kernel(strip.rows, count / lanes)(edge, 1);
  }
  edge.c = buffer;
  edge.c_stride = panel_width;
  edge.addend = nullptr;
  tile_kernel(strip.rows, (count + lanes - 1) / lanes)(edge, 1);
  for (int i = 0; i < strip.rows; ++i) {
    float* c = strip.c + i * strip.c_stride + first;
    for_each_vector(count, [&](auto tag, int64_t j) HWY_ATTR {
      auto sum = hn::LoadU(tag, buffer + i * panel_width + j);
      if (strip.addend != nullptr) {
        sum = hn::Add(sum, hn::LoadU(tag, strip.addend + i * strip.addend_stride + first + j));
      }
      hn::StoreU(sum, tag, c + j);
    });
  }
}

/// c = addend + the `depths` rows of b from k on, each times its element of a.
template <int depths>
HWY_INLINE void add_scaled_rows(const Strip& strip, int64_t k, const float* addend,
                                int64_t columns) {
  Vector scales[depths];
  OPCONFORM_UNROLLED for (int i = 0; i < depths; ++i) {
    scales[i] = hn::Set(d, strip.a[0][strip.a_offsets[k + i]]);
  }
  const int64_t stride = strip.b_depth_stride;
  const float* b = strip.b + k * stride;
  float* c = strip.c;
  for (int64_t j = 0; j < columns; j += lanes) {
    Vector sum = hn::LoadU(d, addend + j);
    OPCONFORM_UNROLLED for (int i = 0; i < depths; ++i) {
      sum = hn::MulAdd(scales[i], hn::LoadU(d, b + i * stride + j), sum);
    }
    hn::StoreU(sum, d, c + j);
  }
}

/// One row times b where it lies. Each element of b is used once, so it is streamed a few rows at a
/// time: a tile would walk down more rows than the cache has ways.
void multiply_row(const Strip& strip, int64_t columns) {
  if (strip.addend == nullptr) std::fill_n(strip.c, columns, strip.row_bias ? *strip.row_bias : 0);
  const float* addend = strip.addend != nullptr ? strip.addend : strip.c;
  int64_t k = 0;
  for (; k + 8 <= strip.depth; k += 8, addend = strip.c)
    add_scaled_rows<8>(strip, k, addend, columns);
  for (; k < strip.depth; ++k, addend = strip.c) add_scaled_rows<1>(strip, k, addend, columns);
}

void multiply(const Strip& strip) {
  const int64_t panels = strip.columns / panel_width;
  if (strip.rows == 1 && strip.b_panel_stride == panel_width) {
    multiply_row(strip, panels * panel_width);
  } else if (panels > 0) {
    tile_kernel(strip.rows, panel_vectors)(strip, panels);
  }
  if (strip.columns % panel_width != 0) multiply_edge(strip, panels);
}

void scale_and_add(float* row, int64_t count, float alpha, const float* bias, int64_t bias_stride,
                   float beta) {
  if (bias != nullptr && bias_stride > 1) {
    for (int64_t j = 0; j < count; ++j) row[j] = alpha * row[j] + beta * bias[j * bias_stride];
    return;
  }
  for_each_vector(count, [&](auto tag, int64_t j) HWY_ATTR {
    auto sum = hn::Mul(hn::LoadU(tag, row + j), hn::Set(tag, alpha));
    if (bias != nullptr) {
      const auto term = bias_stride == 0 ? hn::Set(tag, *bias) : hn::LoadU(tag, bias + j);
      sum = hn::Add(sum, hn::Mul(term, hn::Set(tag, beta)));
    }
    hn::StoreU(sum, tag, row + j);
  });
}

// ---- Dot products ------------------------------------------------------------------------------

template <int count>
HWY_INLINE void dot_group(const float* x, const float* rows, int64_t stride, int64_t depth,
                          float* out) {
  Vector even[count];
  Vector odd[count];
  OPCONFORM_UNROLLED for (int j = 0; j < count; ++j) even[j] = odd[j] = hn::Zero(d);
  const auto add_products = [&](Vector* sums, int64_t k) HWY_ATTR {
    OPCONFORM_UNROLLED for (int j = 0; j < count; ++j) {
      sums[j] = hn::MulAdd(hn::LoadU(d, x + k), hn::LoadU(d, rows + j * stride + k), sums[j]);
    }
  };
  int64_t k = 0;
  for (; k + 2 * lanes <= depth; k += 2 * lanes) {
    add_products(even, k);
    add_products(odd, k + lanes);
  }
  if (k + lanes <= depth) {
    add_products(even, k);
    k += lanes;
  }
  OPCONFORM_UNROLLED for (int j = 0; j < count; ++j) {
    float sum = sum_of_lanes(d, hn::Add(even[j], odd[j]));
#pragma GCC unroll 1
    for (int64_t rest = k; rest < depth; ++rest) sum += x[rest] * rows[j * stride + rest];
    out[j] = sum;
  }
}

void dots(const float* x, const float* rows, int64_t stride, int64_t depth, float* out,
          int64_t count) {
  int64_t j = 0;
  for (; j + 4 <= count; j += 4) dot_group<4>(x, rows + j * stride, stride, depth, out + j);
  for (; j < count; ++j) dot_group<1>(x, rows + j * stride, stride, depth, out + j);
}

// ---- Narrow products ---------------------------------------------------------------------------

#if HWY_MAX_BYTES >= 32

/// The sums of neighbouring lanes: those of `low`, and then those of `high`.
HWY_INLINE Vector add_pairs(Vector low, Vector high) {
  return hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
}

/// Two or four neighbouring elements, repeated through a vector.
template <int count>
HWY_INLINE Vector load_repeated(const float* from) {
  if constexpr (count == 4) return hn::LoadDup128(d, from);
  double pair = 0;
  std::memcpy(&pair, from, sizeof pair);
  return hn::BitCast(d, hn::Set(hn::Repartition<double, Full>(), pair));
}

template <int steps>
void narrow_strips_of(const NarrowStrips strips) {
  constexpr int64_t width = 2 * lanes / steps;
  for (int64_t row = 0; row < strips.count * strip_rows; row += strip_rows) {
    const float* a = strips.a + row * strips.a_stride;
    Vector sums[strip_rows][2];
    OPCONFORM_UNROLLED for (Vector(&pair)[2] : sums) pair[0] = pair[1] = hn::Zero(d);
    for (int64_t k = 0; k < strips.depth; k += steps) {
      const Vector low = hn::LoadU(d, strips.b + k * width);
      const Vector high = hn::LoadU(d, strips.b + k * width + lanes);
      OPCONFORM_UNROLLED for (int i = 0; i < strip_rows; ++i) {
        const Vector left = load_repeated<steps>(a + i * strips.a_stride + k);
        sums[i][0] = hn::MulAdd(left, low, sums[i][0]);
        sums[i][1] = hn::MulAdd(left, high, sums[i][1]);
      }
    }
    OPCONFORM_UNROLLED for (int i = 0; i < strip_rows; i += steps / 2) {
      Vector sum = add_pairs(sums[i][0], sums[i][1]);
      if constexpr (steps == 4) sum = add_pairs(sum, add_pairs(sums[i + 1][0], sums[i + 1][1]));
      hn::StoreU(sum, d, strips.c + (row + i) * width);
    }
  }
}

void narrow_strips(const NarrowStrips& strips) {
  (strips.steps == 4 ? narrow_strips_of<4> : narrow_strips_of<2>)(strips);
}

#else
constexpr auto narrow_strips = nullptr;
#endif

// ---- Filters -----------------------------------------------------------------------------------

HWY_NOINLINE void store_first(Vector v, float* to, int64_t count) {
  HWY_ALIGN float buffer[lanes];
  hn::Store(v, d, buffer);
  std::copy_n(buffer, count, to);
}

void filter(const Filter& f) {
  float* const y = f.y;
  for (const Move* group = f.vectors; group != f.vectors + f.vector_count; group += filter_group) {
    Vector sums[filter_group];
    std::array<const float*, filter_group> x{};
    OPCONFORM_UNROLLED for (int i = 0; i < filter_group; ++i) {
      sums[i] = hn::Set(d, f.bias);
      x[i] = f.x + group[i].from;
    }
    for (int64_t t = 0; t < f.tap_count; ++t) {
      const Vector weight = hn::Set(d, f.weights[t]);
      OPCONFORM_UNROLLED for (int i = 0; i < filter_group; ++i) {
        sums[i] = hn::MulAdd(weight, hn::LoadU(d, x[i] + f.taps[t]), sums[i]);
      }
    }
    if (group[filter_group - 1].to + lanes <= f.y_size) {
      OPCONFORM_UNROLLED for (int i = 0; i < filter_group; ++i) {
        hn::StoreU(sums[i], d, y + group[i].to);
      }
    } else {
      OPCONFORM_UNROLLED for (int i = 0; i < filter_group; ++i) {
        store_first(sums[i], y + group[i].to, std::min(lanes, f.y_size - group[i].to));
      }
    }
  }
}

MatrixKernels matrix_kernels() {
  return {lanes, panel_width, multiply,      dots,      narrow_strips,
          pack,  transpose,   scale_and_add, copy_rows, filter};
}

}  // namespace
}  // namespace opconform::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opconform::cpu {

HWY_EXPORT(matrix_kernels);
MatrixKernels chosen_matrix_kernels() { return HWY_DYNAMIC_DISPATCH(matrix_kernels)(); }

}  // namespace opconform::cpu
#endif
