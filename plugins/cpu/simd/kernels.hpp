// The inner loops, compiled once for each instruction set. Nothing outside simd/ sees a vector.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plugins/lowering/program.hpp"

namespace opconform::cpu {

// ---- Products ----------------------------------------------------------------------------------

/// The rows of the result that the GEMM kernel keeps in registers.
inline constexpr int strip_rows = 6;
/// The most columns that one call of `pack` takes.
inline constexpr int64_t max_pack_columns = 1024;

/// c = a x b + addend + row_bias for a few rows. b is in panels of `panel_width` columns, and the
/// last of its vectors is read whole.
struct Strip {
  int rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  std::array<const float*, strip_rows> a{};  ///< Element k of row i is a[i][a_offsets[k]].
  const int64_t* a_offsets = nullptr;
  const float* b = nullptr;
  int64_t b_depth_stride = 0;
  int64_t b_panel_stride = 0;
  float* c = nullptr;
  int64_t c_stride = 0;
  const float* addend = nullptr;  ///< Optional, and may be `c`.
  int64_t addend_stride = 0;
  const float* row_bias = nullptr;  ///< Optional: one value for each row.
};

/// c = a x b for whole strips of rows, and 2 * lanes / steps columns. Each column has a lane for
/// each of `steps` neighbouring depths, so b is [depth / steps][columns][steps]. c is dense.
struct NarrowStrips {
  int64_t count = 0;
  int64_t depth = 0;
  int64_t steps = 0;  ///< 2 or 4.
  const float* a = nullptr;
  int64_t a_stride = 0;
  const float* b = nullptr;
  float* c = nullptr;
};

/// Element (k, j) is data[depth_offsets[k] + column_offsets[j]].
struct Scattered {
  const float* data = nullptr;
  const int64_t* depth_offsets = nullptr;
  int64_t depth = 0;
  const int64_t* column_offsets = nullptr;
  int64_t columns = 0;
};

/// Where something is read, and where it is written.
struct Move {
  int64_t from = 0;
  int64_t to = 0;
};

/// The length of a list of `Filter::vectors` is a multiple of this.
inline constexpr int64_t filter_group = 8;

/// y[to + i] = bias + the sum over t of weights[t] * x[from + taps[t] + i], for each of `vectors`
/// in order and each lane i.
struct Filter {
  const float* x = nullptr;
  const float* weights = nullptr;
  const int64_t* taps = nullptr;
  int64_t tap_count = 0;
  float bias = 0;
  const Move* vectors = nullptr;
  int64_t vector_count = 0;
  float* y = nullptr;
  int64_t y_size = 0;  ///< Lanes from here on are not stored.
};

struct MatrixKernels {
  int64_t lanes = 0;
  int64_t panel_width = 0;
  void (*multiply)(const Strip& strip) = nullptr;
  /// out[j] = the dot product of `x` and the `depth` elements at rows + j * stride.
  void (*dots)(const float* x, const float* rows, int64_t stride, int64_t depth, float* out,
               int64_t count) = nullptr;
  /// Only for 8 lanes or more.
  void (*narrow_strips)(const NarrowStrips& strips) = nullptr;
  /// Writes [panel][depth][panel_width], with zeros to the end of the last vector.
  void (*pack)(const Scattered& from, float* panels) = nullptr;
  /// to[j * to_stride + i] = from[i * from_stride + j]
  void (*transpose)(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                    int64_t rows, int64_t columns) = nullptr;
  /// row[j] = alpha * row[j] + beta * bias[j * bias_stride]; `bias` is optional.
  void (*scale_and_add)(float* row, int64_t count, float alpha, const float* bias,
                        int64_t bias_stride, float beta) = nullptr;
  /// For each of `rows`: to[row.to + i] = from[row.from + i * step], for i below `count`.
  void (*copy_rows)(const float* from, int64_t step, float* to, int64_t count,
                    std::span<const Move> rows) = nullptr;
  void (*filter)(const Filter& filter) = nullptr;
};

// ---- Elementwise -------------------------------------------------------------------------------

/// Applies an opcode to arrays of float or int64_t. `out` may be one of the operands.
using Operator = void (*)(const void* a, const void* b, const void* c, void* out, int64_t count);

struct HalfConversions {
  void (*widen)(const uint16_t* from, float* to, int64_t count) = nullptr;
  void (*narrow)(const float* from, uint16_t* to, int64_t count) = nullptr;
};

struct ElementKernels {
  /// `lane` is that of the result. Opcode::constant repeats a[0]; the other sources give null.
  Operator (*find_operator)(lowering::Opcode opcode, lowering::Lane lane) = nullptr;
  HalfConversions float16;
  HalfConversions bfloat16;
};

// ---- Fused steps -------------------------------------------------------------------------------

/// The most lines that one call of `softmax_columns` takes.
inline constexpr int64_t max_softmax_columns = 256;

/// The rows of a lowering::LayerNorm that one call normalises. Optional operands are null.
struct NormRows {
  int64_t rows = 0;
  int64_t length = 0;
  float epsilon = 0;
  const float* x = nullptr;
  const float* scale = nullptr;
  const float* bias = nullptr;
  float* y = nullptr;
  float* mean = nullptr;
  float* inverse_deviation = nullptr;
};

/// One panel of a lowering::NibbleProduct, for all its rows.
struct NibblePanel {
  int64_t rows = 0;
  int64_t columns = 0;  ///< Those of the panel that are stored.
  int64_t depth = 0;
  const float* a = nullptr;
  const uint8_t* codes = nullptr;
  const float* factors = nullptr;
  float* y = nullptr;
  int64_t y_stride = 0;
};

struct FusedKernels {
  void (*softmax_rows)(const float* x, float* y, int64_t rows, int64_t length) = nullptr;
  /// `columns` neighbouring lines, whose elements are `stride` apart.
  void (*softmax_columns)(const float* x, float* y, int64_t length, int64_t columns,
                          int64_t stride) = nullptr;
  void (*layer_norm)(const NormRows& rows) = nullptr;
  void (*gelu_erf)(const float* x, float* y, int64_t count) = nullptr;
  void (*gelu_tanh)(const float* x, float* y, int64_t count) = nullptr;
};

// ---- Choosing a set ----------------------------------------------------------------------------

struct Kernels {
  std::string isa;
  MatrixKernels matrix;
  ElementKernels element;
  FusedKernels fused;
  void (*nibble_panel)(const NibblePanel& panel) = nullptr;
};

/// The instruction sets that were compiled and that this CPU has, best first.
std::vector<std::string> available_isas();
/// The same, as text: "avx2, sse4, portable".
std::string isa_list();

/// Throws std::invalid_argument, listing the available sets, if `isa` is not one of them.
Kernels select_kernels(const std::string& isa);

}  // namespace opconform::cpu
