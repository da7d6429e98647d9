// A call, lowered to the steps that a device implements. docs/backends.md has the overview.
//
// What every plan promises, so that devices need not check:
// - Steps run in order, and each sees all that earlier ones wrote.
// - No step is empty: every extent is at least 1, and no step names a buffer of 0 elements.
// - No step reads a buffer that it writes, except that a Scatter updates its target.
// - Views stay inside their buffers. Only `gather` and Scatter indices can point outside. An
// operand
//   with strides is named only by a Map that copies it, whose offsets may be negative or large.
// - Layouts, LoD and broadcasting are gone: a buffer is a flat array.
// What every device promises: the same inputs give the same bits on every run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include <opconform/sdk/backend.hpp>

#include "plugins/lowering/program.hpp"

namespace opconform::lowering {

using sdk::Dims;

// ---- Memory ------------------------------------------------------------------------------------

enum class Storage : uint8_t {
  input,      ///< oc_call::inputs[operand], bound at each run.
  output,     ///< oc_call::outputs[operand], bound at each run. Later steps may read it.
  temporary,  ///< The device's own. It needs no initial value.
  table,      ///< The device's own, filled once from `contents` and never written.
};

struct Buffer {
  Storage storage = Storage::temporary;
  oc_dtype dtype = OC_FLOAT32;
  int64_t count = 0;  ///< Elements. It may be 0 for a buffer that no step names.
  size_t operand = 0;
  std::vector<std::byte> contents;
  /// The oc_tensor::values of an input, or null. Valid only until `prepare` returns.
  const void* values = nullptr;

  int64_t byte_size() const { return count * sdk::size_of(dtype); }
  /// Not null if the elements are the same in every run, so that `prepare` may pack them.
  const void* constant_data() const { return storage == Storage::table ? contents.data() : values; }
};

/// An index into Plan::buffers.
using BufferId = int;
inline constexpr BufferId no_buffer = -1;

/// The operand of `call` that an input or output buffer stands for.
const oc_tensor& bound_operand(const Buffer& buffer, const sdk::CallView& call);

/// Maps the point (i0, i1, ...) of a step to element offset + i0 * strides[0] + i1 * strides[1]...
/// Strides count elements, and may be zero or negative.
struct View {
  BufferId buffer = no_buffer;  ///< None for a view that only `position` uses.
  int64_t offset = 0;
  Dims strides;  ///< One for each axis of the step.
};

// ---- Loops: Map, Reduce, Scan and Scatter

inline constexpr int max_axes = 16;
inline constexpr int max_views = 32;
inline constexpr int max_read_buffers = 8;  ///< Different buffers that one program reads.
inline constexpr int max_writes = 4;

/// A program evaluated at every point of `shape`. The last `inner_rank` axes are "inner" and the
/// others "outer"; outer points are independent of each other. There is always an outer axis, and
/// except in a Map an inner one. Axes that every view walks as one have been merged.
struct Loop {
  Dims shape;
  int inner_rank = 0;
  std::vector<View> views;
  Program program;

  int64_t outer_count() const;
  int64_t inner_count() const;
};

/// How two values combine: as the opcodes add, multiply, minimum and maximum do in their lane.
enum class Fold : uint8_t { sum, product, minimum, maximum, replace /* Scatter only. */ };

/// Storing a real rounds it once, to nearest even (overflow gives infinity; subnormals, NaN and the
/// sign of zero are kept). Storing an integer keeps its low bits; for bool it is already 0 or 1.
struct Write {
  int value = 0;  ///< The instruction whose result is written. Its lane is the buffer's.
  View to;
  Fold fold = Fold::sum;  ///< Unused in a Map.
};

/// Stores each write at every point; no two points store to the same element. A program of one
/// `load` is a strided copy or a conversion, and one of one `constant` is a fill.
struct Map {
  Loop loop;
  std::vector<Write> writes;
};

/// For each outer point, folds each write's value over the inner points and stores the result (the
/// inner strides of `to` are 0). Accumulates in the lane's type, in any fixed order.
struct Reduce {
  Loop loop;
  std::vector<Write> writes;
};

/// Has one inner axis. Stores at each point the fold of the values up to and including its own.
struct Scan {
  Loop loop;
  Write write;
};

/// At each point, target[index] = fold(target[index], value), or nothing if the index is outside
/// [0, count). The inner points of one outer point must take effect in row-major order. Different
/// outer points never touch the same element, so they can run in parallel without atomics.
struct Scatter {
  Loop loop;
  int index = 0;                ///< An integer instruction.
  int value = 0;                ///< An instruction in the target's lane.
  BufferId target = no_buffer;  ///< float32 or int64, initialised by an earlier step.
  Fold fold = Fold::sum;
};

// ---- Sorting -----------------------------------------------------------------------------------

/// For each row, the columns of its `keep` smallest keys, smallest first; of equal keys the lower
/// column comes first. 1 <= keep <= length.
struct Sort {
  int64_t rows = 0;
  int64_t length = 0;
  int64_t keep = 0;
  BufferId keys = no_buffer;   ///< int64 [rows, length]
  BufferId order = no_buffer;  ///< int64 [rows, keep]
};

// ---- Products: all buffers are float32, and sums may take any fixed order and use FMA

/// out = alpha * (a x b) + beta * bias, for each point of `batch`. Each view has the strides of the
/// batch axes, then those of its rows and columns. None is negative; those of a, b and bias may be
/// 0, and neither of the last two need be 1. The columns of `out` have stride 1.
struct Gemm {
  Dims batch;  ///< At most 6 axes; none for a single product.
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  View a;                    ///< [batch..., m, k]
  View b;                    ///< [batch..., k, n]
  std::optional<View> bias;  ///< [batch..., m, n]
  View out;                  ///< [batch..., m, n]
  float alpha = 1;
  float beta = 1;
};

/// One spatial axis. Output o and tap t read input o * stride + t * dilation - pad, or zero where
/// that is outside [0, input).
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
};

/// The forward convolution, on whole row-major buffers. Its gradients and ConvTranspose are lowered
/// to Gemm and loops.
struct Conv {
  int64_t batch = 0;
  int64_t groups = 0;
  int64_t in_channels = 0;           ///< Of one group.
  int64_t out_channels = 0;          ///< Of one group.
  std::array<WindowAxis, 3> axes{};  ///< Depth, height, width. Unused leading ones are defaults.
  BufferId x = no_buffer;            ///< [batch, groups, in_channels, input...]
  BufferId weights = no_buffer;      ///< [groups, out_channels, in_channels, kernel...]
  BufferId bias = no_buffer;         ///< [groups, out_channels], or none.
  BufferId y = no_buffer;            ///< [batch, groups, out_channels, output...]
};

// ---- Fused steps: only for a device that asks for them; whole row-major float32 buffers

/// y = exp(x - max) / sum(exp(x - max)) along the middle axis of [outer, length, inner]. A line
/// that holds a NaN or +inf, or only -inf, is all NaN.
struct Softmax {
  int64_t outer = 0;
  int64_t length = 0;
  int64_t inner = 0;
  BufferId x = no_buffer;
  BufferId y = no_buffer;
};

/// y = (x - mean) * inverse_deviation * scale + bias along each row of [rows, length], where
/// inverse_deviation = 1 / sqrt(mean((x - mean)^2) + epsilon). The variance takes a second pass.
struct LayerNorm {
  int64_t rows = 0;
  int64_t length = 0;
  float epsilon = 0;
  BufferId x = no_buffer;
  BufferId scale = no_buffer;  ///< [length]
  BufferId bias = no_buffer;   ///< [length], or none.
  BufferId y = no_buffer;
  BufferId mean = no_buffer;               ///< An output of [rows], or none.
  BufferId inverse_deviation = no_buffer;  ///< An output of [rows], or none.
};

/// y = x/2 * (1 + erf(x / sqrt 2)), or x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3))), without
/// the cancellation for negative x.
struct Gelu {
  int64_t count = 0;
  bool tanh_approximation = false;
  BufferId x = no_buffer;
  BufferId y = no_buffer;
};

/// y = a x transpose(w), for constant weights of 4 bits: w = scale * code - minimum, with a scale
/// and a minimum for each `block` terms. The rows of w are in panels, of which the last is filled
/// up.
struct NibbleProduct {
  static constexpr int64_t panel = 16;
  static constexpr int64_t block = 32;

  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;  ///< Whole blocks.
  BufferId a = no_buffer;
  BufferId codes =
      no_buffer;  ///< uint8 [panels, k / 2, panel], with the even term in the low bits.
  BufferId factors = no_buffer;  ///< [panels, k / block, scale and minimum, panel]
  BufferId y = no_buffer;
};

// ---- The plan ----------------------------------------------------------------------------------

using Step = std::variant<Map, Reduce, Scan, Scatter, Sort, Gemm, Conv, Softmax, LayerNorm, Gelu,
                          NibbleProduct>;

/// For outputs whose shapes depend on data. The device reads the count back after the last step.
struct FoundCount {
  /// The types of the outputs of `call`, once the count is known.
  std::vector<sdk::OutputType> types(const sdk::CallView& call, int64_t count) const;

  BufferId buffer = no_buffer;  ///< A temporary of one int64.
  /// For each output, the axis that has this length, or -1 for one that fills its room.
  Dims axes;
};

/// There are no steps if every output is empty, unless there is a count to find.
struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  FoundCount found;
  /// Only for a device that takes float64, and a call that has it. What is float32 above is then
  /// float64, and there is no Gemm and no fused step.
  bool is_double = false;
};

}  // namespace opconform::lowering
