// A call in which every view has a dense stand-in.
#pragma once

#include <deque>
#include <functional>

#include <opconform/sdk/call.hpp>

#include "core/tensor/packing.hpp"

namespace opconform {

/// Refers to the call, whose tensors have their memory.
class DenseCall {
 public:
  /// Where each element of a view lies, counted from its first.
  using Locate = std::function<std::vector<int64_t>(const sdk::TensorView&, bool is_output)>;

  static std::vector<int64_t> by_strides(const sdk::TensorView& view, bool is_output);

  explicit DenseCall(const sdk::CallView& call, const Locate& locate = by_strides);
  DenseCall(const DenseCall&) = delete;
  DenseCall& operator=(const DenseCall&) = delete;

  sdk::CallView view() const { return sdk::CallView(call_); }
  /// Copies the outputs to their views.
  void write_back() const;

 private:
  struct StandIn {
    oc_tensor tensor;
    Bytes bytes;
    std::vector<int64_t> offsets;
    /// Null for an input.
    std::byte* written_to = nullptr;
  };

  const oc_tensor* dense(const oc_tensor* tensor, bool is_output, const Locate& locate);

  oc_call call_;
  std::deque<StandIn> stand_ins_;
  std::vector<const oc_tensor*> inputs_;
  std::vector<const oc_tensor*> outputs_;
};

}  // namespace opconform
