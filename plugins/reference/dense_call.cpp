#include "plugins/reference/dense_call.hpp"

#include <cstring>

#include "core/tensor/view.hpp"

namespace opconform {

std::vector<int64_t> DenseCall::by_strides(const sdk::TensorView& view, bool /*is_output*/) {
  return element_offsets({view.strides()}, view.shape());
}

DenseCall::DenseCall(const sdk::CallView& call, const Locate& locate) : call_(call.raw()) {
  for (const oc_tensor* input : std::span(call_.inputs, call_.input_count))
    inputs_.push_back(dense(input, false, locate));
  for (const oc_tensor* output : std::span(call_.outputs, call_.output_count))
    outputs_.push_back(dense(output, true, locate));
  call_.inputs = inputs_.data();
  call_.outputs = outputs_.data();
}

void DenseCall::write_back() const {
  for (const StandIn& each : stand_ins_) {
    const int64_t width = sdk::bits_of(each.tensor.dtype) / 8;
    for (size_t i = 0; each.written_to != nullptr && i < each.offsets.size(); ++i)
      std::memcpy(each.written_to + each.offsets[i] * width, &each.bytes[i * width], width);
  }
}

// An output is copied too, so that an element which is not written keeps its poison.
const oc_tensor* DenseCall::dense(const oc_tensor* tensor, bool is_output, const Locate& locate) {
  const sdk::TensorView view(tensor);
  if (!view || !view.is_strided()) return tensor;
  auto* first = view.data<std::byte>();
  StandIn& own = stand_ins_.emplace_back(StandIn{
      *tensor, Bytes(tensor->byte_size), locate(view, is_output), is_output ? first : nullptr});
  const int64_t width = sdk::bits_of(tensor->dtype) / 8;
  for (size_t i = 0; i < own.offsets.size(); ++i)
    std::memcpy(&own.bytes[i * width], first + own.offsets[i] * width, width);
  own.tensor.data = own.bytes.data();
  own.tensor.strides = nullptr;
  return &own.tensor;
}

}  // namespace opconform
