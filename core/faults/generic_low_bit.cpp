// Faults of kernels for 8 bits and fewer: in conversion, packing, scales and dispatch.
#include <algorithm>
#include <cmath>

#include "core/faults/named_ops.hpp"
#include "core/faults/tools.hpp"
#include "core/ops/quantised/gguf_blocks.hpp"
#include "core/tensor/packing.hpp"

namespace opconform::faults {
namespace {

constexpr std::string_view nbits = "com.microsoft.MatMulNBits";
constexpr std::string_view scaled_mm = "torch.scaled_mm";

const OpNames converters{"Cast", "QuantizeLinear"};
const OpNames decoders{"Cast", "DequantizeLinear", scaled_mm};
const OpNames weight_products{nbits, "ggml.mul_mat", "ggml.mul_mat_id"};
const OpNames low_bit_products{nbits, "ggml.mul_mat", "ggml.mul_mat_id", scaled_mm};
const OpNames scale_readers{"QuantizeLinear", "DequantizeLinear", nbits, scaled_mm};

// ---- Conversion

using ValueMap = double (*)(const FloatFormat& format, double x);

void map_small_floats(Tensor& tensor, ValueMap map) {
  if (!types::small_float.has(tensor.dtype())) return;
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, map(format_of(tensor.dtype()), tensor[i]));
}

auto encoding(ValueMap map) {
  return [=](const KernelRun& run) {
    return with_each_result(
        run, [](const Tensor& y) { return is_small_float(y.dtype()); },
        [&](Tensor& y) { map_small_floats(y, map); });
  };
}

auto decoding(ValueMap map) {
  return [=](const KernelRun& run) {
    return misread_each(run, [&](size_t /*position*/, Tensor& x) { map_small_floats(x, map); });
  };
}

double through_float16(const FloatFormat& /*format*/, double x) { return fp16_format.round(x); }
double truncated(const FloatFormat& format, double x) {
  return std::isfinite(x) ? x - std::fmod(x, format.ulp(x)) : x;
}
double below_largest(const FloatFormat& format, double x) {
  return std::abs(format.round(x)) == format.max()
             ? std::copysign(format.max() - format.ulp(format.max()), x)
             : x;
}
double flushed(const FloatFormat& format, double x) { return format.is_subnormal(x) ? 0 : x; }
double nan_as_largest(const FloatFormat& format, double x) {
  return std::isnan(x) ? format.max() : x;
}
double with_other_bias(const FloatFormat& format, double x) {
  return format.zeros == FloatFormat::Zeros::positive ? 2 * x : x;
}

// ---- Packing

bool holds_packed_codes(const Call& call, size_t position) {
  if (call.op->name.starts_with("ggml.")) return position == 0;
  return call.op->name == nbits && position == 1 && call.integer("bits") == 4;
}

void swap_nibbles_of(Tensor& bytes, int64_t i) {
  bytes.set_integer(i, bytes.integer(i) / 16 + bytes.integer(i) % 16 * 16);
}

void swap_pairs(Tensor& x) {
  if (bits_of(x.dtype()) != 4) return;
  const Tensor before = x;
  for (int64_t i = 0; i < x.size() - x.size() % 2; ++i) x.copy(i, before, i ^ 1);
}

Corruption swap_nibbles(const KernelRun& run) {
  if (run.call.op->name == "QuantizeLinear")
    return with_each_result(
        run, [](const Tensor& y) { return bits_of(y.dtype()) == 4; }, swap_pairs);
  return misread_each(run, [&](size_t position, Tensor& x) {
    swap_pairs(x);
    if (!holds_packed_codes(run.call, position)) return;
    if (position == 0 && run.call.text("type") != "q4_0") return;
    // A block of q4_0 starts with its scale.
    for (int64_t i = 0; i < x.size(); ++i) {
      if (position == 1 || i % 18 >= 2) swap_nibbles_of(x, i);
    }
  });
}

Corruption unextended_sign(const KernelRun& run) {
  Operands inputs = run.call.inputs;
  for (TensorPtr& x : inputs) {
    if (!x || (x->dtype() != DType::int4 && x->dtype() != DType::int2)) continue;
    const DType other = x->dtype() == DType::int4 ? DType::uint4 : DType::uint2;
    TensorType type = x->type();
    type.dtype = other;
    x = share(Tensor(type, from_codes(other, *x).integers()));
  }
  return inputs != run.call.inputs ? misread(run, run.call.attributes, inputs) : Corruption{};
}

void clear_partial_byte(Tensor& x) {
  if (x.size() * bits_of(x.dtype()) % 8 != 0) put(x, x.size() - 1, 0);
}

Corruption odd_length(const KernelRun& run) {
  if (bits_of(run.call.output_types[0].dtype) >= 8)
    return misread_each(run, [](size_t /*position*/, Tensor& x) { clear_partial_byte(x); });
  return with_each_result(
      run, [](const Tensor& /*y*/) { return true; }, clear_partial_byte);
}

Corruption zero_points_high_first(const KernelRun& run) {
  return misread_each(run, [&](size_t position, Tensor& x) {
    if (position != 3 || x.is_floating() || run.call.integer("bits") != 4) return;
    for (int64_t i = 0; i < x.size(); ++i) swap_nibbles_of(x, i);
  });
}

// ---- Scales

bool is_scale(const Call& call, size_t position) {
  return call.op->input_at(position)->name.find("scale") != std::string::npos;
}

int64_t depth_of(const Call& call) {
  return call.input(call.op->name.starts_with("ggml.") ? 1 : 0).dim(-1);
}

// A block in the middle of the tensor takes the factors of the one before it.
void repeat_block_factors(const Call& call, Tensor& bytes) {
  const quantised::BlockFormat& format = *quantised::find_block_format(call.text("type"));
  const int64_t start = bytes.size() / format.bytes / 2 * format.bytes;
  if (start == 0) return;
  const int64_t at = start + (format.factors.empty() ? 0 : format.factors.front());
  for (int64_t i = at; i < at + (format.factors.empty() ? 1 : 2); ++i)
    bytes.copy(i, bytes, i - format.bytes);
}

Corruption one_wrong_scale(const KernelRun& run) {
  return misread_each(run, [&](size_t position, Tensor& x) {
    if (position == 0 && run.call.has("type")) repeat_block_factors(run.call, x);
    if (is_scale(run.call, position) && x.size() > 1) x.copy(x.size() / 2, x, x.size() / 2 - 1);
  });
}

Corruption one_wrong_scale_in_long_sum(const KernelRun& run) {
  return depth_of(run.call) >= 4096 ? one_wrong_scale(run) : Corruption{};
}

Corruption transposed_scales(const KernelRun& run) {
  return misread_each(run, [&](size_t position, Tensor& x) {
    if (!is_scale(run.call, position) || x.rank() != 2) return;
    const Tensor before = x;
    for (int64_t i = 0; i < x.size(); ++i)
      x.copy(i, before, i % x.dim(1) * x.dim(0) + i / x.dim(1));
  });
}

// The axis of a scale along which the last block is short, if there is one.
std::optional<int64_t> axis_with_short_block(const Call& call, size_t position,
                                             const Tensor& scale) {
  if (!is_scale(call, position) || scale.size() < 2) return std::nullopt;
  if (call.op->name == scaled_mm)
    return position == 2 && depth_of(call) % scale.dim(1) != 0 ? std::optional(1) : std::nullopt;
  const int64_t block = call.integer("block_size");
  if (block == 0 || scale.rank() != (call.op->name == nbits ? 2 : call.input(0).rank()))
    return std::nullopt;
  if (call.op->name == nbits) return depth_of(call) % block != 0 ? std::optional(1) : std::nullopt;
  return call.input(0).dim(call.axis()) % block != 0 ? std::optional(call.axis()) : std::nullopt;
}

Corruption short_last_block(const KernelRun& run) {
  return misread_each(run, [&](size_t position, Tensor& x) {
    const std::optional<int64_t> axis = axis_with_short_block(run.call, position, x);
    if (!axis || x.dim(*axis) < 2) return;
    const AxisSplit along(x.shape(), *axis);
    for (int64_t i = 0; i < x.size(); ++i) {
      if (i / along.inner % along.length == along.length - 1) x.copy(i, x, i - along.inner);
    }
  });
}

Corruption narrow_scales(const KernelRun& run) {
  return misread_each(run, [&](size_t position, Tensor& x) {
    if (!is_scale(run.call, position) || x.dtype() != DType::float32) return;
    for (int64_t i = 0; i < x.size(); ++i) x.set(i, tf32_format.round(x[i]));
  });
}

// As a kernel that divides by a block's largest value does.
Corruption zero_block(const KernelRun& run) {
  constexpr int64_t block = 32;
  return misread_each(run, [&](size_t position, Tensor& x) {
    if (!run.call.op->input_at(position)->is_factor || x.dim(-1) % block != 0) return;
    for (int64_t start = 0; start < x.size(); start += block) {
      const auto values = std::span(x.reals()).subspan(start, block);
      if (std::ranges::count(values, 0.0) == block) x.set(start, std::nan(""));
    }
  });
}

// ---- Dispatch and routing

// The kernel that is chosen for this many rows gives its last column the values of the first.
auto kernel_for_rows(int64_t least, int64_t most) {
  return [=](const KernelRun& run) {
    const bool routes = run.call.op->name == "ggml.mul_mat_id";
    const auto is_chosen = [&](const Tensor& y) {
      const int64_t rows = y.size() == 0 ? 0 : (routes ? y.dim(0) : y.size() / y.dim(-1));
      return rows >= least && rows <= most;
    };
    return with_each_result(run, is_chosen, [](Tensor& y) {
      for (int64_t i = 0; i < y.size(); i += y.dim(-1)) y.copy(i + y.dim(-1) - 1, y, i);
    });
  };
}

// A long sum is cut into parts of 1,024, and what is left over is forgotten.
Corruption split_depth(const KernelRun& run) {
  constexpr int64_t part = 1024;
  const size_t activations = run.call.op->name.starts_with("ggml.") ? 1 : 0;
  const int64_t depth = depth_of(run.call);
  return misread_each(run, [&](size_t position, Tensor& x) {
    for (int64_t i = 0; position == activations && depth > part && i < x.size(); ++i) {
      if (i % depth >= depth / part * part) x.set(i, 0);
    }
  });
}

// Experts are numbered among those that have tokens.
Corruption skipped_expert(const KernelRun& run) {
  return misread_each(run, [&](size_t position, Tensor& ids) {
    if (position != 2) return;
    std::vector<int64_t> used = ids.integers();
    std::ranges::sort(used);
    used.erase(std::unique(used.begin(), used.end()), used.end());
    for (int64_t i = 0; i < ids.size(); ++i)
      ids.set_integer(i, std::ranges::lower_bound(used, ids.integer(i)) - used.begin());
  });
}

}  // namespace

std::vector<GenericKind> kinds_in_low_bits() {
  const OpNames block_readers = joined(scale_readers, {"ggml.mul_mat", "ggml.mul_mat_id"});
  return {
      kind_in("round-twice", "a small float is rounded to float16 first", converters,
              encoding(through_float16)),
      kind_in("truncate-small", "a small float is cut toward zero", converters,
              encoding(truncated)),
      kind_in("below-largest", "a small float saturates one value early", converters,
              encoding(below_largest)),
      kind_in("flush-small-results", "subnormal results of a small float are 0", converters,
              encoding(flushed)),
      kind_in("nan-as-largest", "NaN is written as the largest value of a small float", converters,
              encoding(nan_as_largest)),
      kind_in("flush-small-operands", "subnormal operands of a small float are read as 0", decoders,
              decoding(flushed)),
      kind_in("nan-as-number", "the NaN of a small float is read as its largest value", decoders,
              decoding(nan_as_largest)),
      kind_in("fnuz-as-fn", "a fnuz type is read with the exponent bias of its fn twin", decoders,
              decoding(with_other_bias)),
      kind_in("swap-nibbles", "the two 4-bit codes of each byte change places",
              joined(low_bit_products, {"Cast", "QuantizeLinear", "DequantizeLinear"}),
              swap_nibbles),
      kind_in("unextended-sign", "int4 and int2 are read as unsigned", {"Cast", "DequantizeLinear"},
              unextended_sign),
      kind_in("odd-length", "the last element is 0 if it ends inside a byte",
              {"Cast", "QuantizeLinear", "DequantizeLinear", "Transpose"}, odd_length),
      kind_in("zero-point-order", "packed zero points are read high bits first", {nbits},
              zero_points_high_first),
      kind_in("one-wrong-scale", "one block takes the scale of its neighbour", block_readers,
              one_wrong_scale),
      kind_in("one-wrong-scale-4096", "the same, only where K is 4,096 or more", low_bit_products,
              one_wrong_scale_in_long_sum),
      kind_in("transposed-scales", "a table of scales is read by columns", scale_readers,
              transposed_scales),
      kind_in("short-last-block", "a short last block takes the scale before its own",
              scale_readers, short_last_block),
      kind_in("narrow-scales", "float32 scales are held in 11 bits", scale_readers, narrow_scales),
      kind_in("zero-block", "32 activations that are all 0 give NaN", weight_products, zero_block),
      kind_in("one-row-kernel", "the last column is wrong for one row", low_bit_products,
              kernel_for_rows(1, 1)),
      kind_in("few-rows-kernel", "the last column is wrong for 2 to 8 rows", low_bit_products,
              kernel_for_rows(2, 8)),
      kind_in("many-rows-kernel", "the last column is wrong for more than 32 rows",
              low_bit_products, kernel_for_rows(33, max_elements)),
      kind_in("split-depth", "terms after the last whole 1,024 of a longer sum are lost",
              low_bit_products, split_depth),
      kind_in("skipped-expert", "an expert without tokens shifts those after it",
              {"ggml.mul_mat_id", "GroupedMatMul"}, skipped_expert),
  };
}

}  // namespace opconform::faults
