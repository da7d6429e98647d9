// The memory of an operand with strides, with poison between its elements.
#pragma once

#include "core/worker/operand_buffer.hpp"
#include "core/worker/raw_memory.hpp"

namespace opconform::worker {

/// A view may span gigabytes. So only windows of its memory are ever touched: those around its
/// elements, and the one that a kernel which ignores the strides would use.
class ViewBuffer : public OperandBuffer {
 public:
  ViewBuffer(const Plugin& plugin, const TensorType& type, const View& view);

  void fill(const Source& source) override;
  void bind(oc_tensor& tensor) const override { memory_->bind(tensor, origin_); }
  std::vector<wire::Damage> inspect() override;
  void visit(const Visitor& visitor) const override { visitor(0, contents_); }

 private:
  /// In bytes.
  struct Window {
    int64_t start = 0;
    int64_t end = 0;
    int64_t in_image = 0;
  };

  void lay_out_windows(const std::vector<int64_t>& addresses);
  /// The windows one after the other, with `contents_` at its places.
  Bytes image() const;

  int64_t width_;
  std::byte poison_;
  /// Of the element [0, 0, ...].
  int64_t origin_;
  std::vector<Window> windows_;
  /// Of each element, in the image.
  std::vector<int64_t> places_;
  Bytes contents_;
  std::optional<RawMemory> memory_;
};

}  // namespace opconform::worker
