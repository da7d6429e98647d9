// The product of floating activations with weights that come quantised, and its allowance. The
// weights are exact inputs, so how far they are from those that were trained plays no part.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/ops/op.hpp"
#include "core/ops/quantised/gguf_blocks.hpp"

namespace opconform::quantised {

/// Σ a·b + bias. The product may be stored before the bias is added, if the profile says so.
Bounded dot_with_bias(const Arithmetic& arithmetic, std::span<const double> a,
                      std::span<const double> b, std::optional<double> bias);

/// What the op itself lets a kernel do to its activations, whatever the profile.
struct Downcast {
  std::optional<FloatFormat> format;
  /// Not 0: they may be quantised to int8, in blocks of this many.
  int64_t int8_block = 0;
};

/// The weights that one output column is made with.
struct WeightRow {
  WeightRow(const Arithmetic& arithmetic, std::span<const Weight> weights);

  std::vector<double> values;
  std::vector<double> offsets;
  /// The larger of each value and its scaled code, in size.
  std::vector<double> sizes;
  /// How far each may move as a kernel decodes it.
  std::vector<double> errors;
  bool has_offsets = false;
  std::optional<Waiver> waiver;
};

/// Refers to the call and the tensor, whose last axis is the depth of the product.
class Activations {
 public:
  Activations(const Call& call, const Tensor& tensor, const Downcast& downcast = {});

  Bounded times(int64_t row, const WeightRow& weights, std::optional<double> bias = {}) const;

 private:
  void allow_for_int8(int64_t start, int64_t count);
  template <typename T>
  std::span<const T> row_of(const std::vector<T>& all, int64_t row) const {
    return all.empty() ? std::span<const T>() : std::span(all).subspan(row * depth_, depth_);
  }

  const Arithmetic& arithmetic_;
  const std::vector<double>& values_;
  int64_t depth_;
  // By element, and empty if the kernel takes the activations as they are.
  /// How far each may move.
  std::vector<double> errors_;
  /// Those that may round to zero, which is no noise, and 0 for the others.
  std::vector<double> dropped_;
  /// Of the sums of 32, which int8 kernels keep in float16 for the weights' offsets.
  std::vector<double> sum_errors_;
  /// By row.
  std::vector<std::optional<Waiver>> waivers_;
};

}  // namespace opconform::quantised
