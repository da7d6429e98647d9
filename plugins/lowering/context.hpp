// What an op's lowering works with: a builder, and the call's operands as row-major tensors.
#pragma once

#include <vector>

#include "plugins/lowering/builder.hpp"
#include "plugins/lowering/lowering.hpp"

namespace opconform::lowering {

/// Operands with strides, of a small type, or in another layout than nchw, are staged: unpacked
/// before the op's steps, or packed after them. Operands that are left out, and results that are
/// not wanted, are absent tensors.
class Context : public Builder {
 public:
  Context(const sdk::CallView& call, const Fusions& fusions, bool is_double = false);

  const sdk::CallView& call() const { return call_; }
  const Fusions& fusions() const { return fusions_; }

  const Tensor& input(size_t index) const;
  /// Forward: where to write. Backward: what the forward call wrote.
  const Tensor& output(size_t index) const;
  const Tensor& output_gradient(size_t index) const;
  const Tensor& input_gradient(size_t index) const;

  /// Packs the staged results, and hands the plan over.
  Plan finish();

 private:
  struct SmallResult {
    oc_dtype dtype;
    Tensor staged;
    Tensor bytes;
  };

  Tensor bind(Storage storage, size_t index, const oc_tensor& operand);
  /// The operand's elements in the order of its memory, with this shape.
  Tensor bind_memory(Storage storage, size_t index, const oc_tensor& operand, const Dims& shape);

  /// A dense stand-in for an operand with strides, whose elements are taken to have `dtype`.
  Tensor bind_view(Storage storage, size_t index, const sdk::TensorView& operand, oc_dtype dtype);

  sdk::CallView call_;
  Fusions fusions_;
  std::vector<Tensor> reads_;   ///< By oc_call::inputs.
  std::vector<Tensor> writes_;  ///< By oc_call::outputs.
  std::vector<Assignment> packing_;
  std::vector<SmallResult> encoding_;
  std::vector<Assignment> spreading_;  ///< To the outputs with strides.
};

}  // namespace opconform::lowering
