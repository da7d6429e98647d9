#include "core/worker/abi_call.hpp"

namespace opconform::worker {

AbiCall::AbiCall(const wire::Request& request) {
  for (const auto& [name, value] : request.attributes) add_attribute(name, value);
  for (const std::optional<wire::Input>& input : request.inputs) {
    inputs_.push_back(input ? add_tensor(input->type, input->shows_values ? &input->bytes : nullptr)
                            : nullptr);
  }
  for (const std::optional<TensorType>& type : request.outputs) {
    outputs_.push_back(type ? add_tensor(*type, nullptr) : nullptr);
  }
  call_ = {.struct_size = sizeof(oc_call),
           .direction = request.is_backward ? OC_BACKWARD : OC_FORWARD,
           .revision = request.revision,
           .attribute_count = static_cast<uint32_t>(attribute_pointers_.size()),
           .input_count = static_cast<uint32_t>(inputs_.size()),
           .output_count = static_cast<uint32_t>(outputs_.size()),
           .op = request.op.c_str(),
           .attributes = attribute_pointers_.data(),
           .inputs = inputs_.data(),
           .outputs = outputs_.data()};
}

oc_call AbiCall::question() {
  static constexpr oc_tensor blank{.struct_size = sizeof(oc_tensor), .rank = -1};
  blank_outputs_.clear();
  for (const oc_tensor* output : outputs_) blank_outputs_.push_back(output ? &blank : nullptr);
  oc_call call = call_;
  call.outputs = blank_outputs_.data();
  return call;
}

oc_tensor* AbiCall::add_tensor(const TensorType& type, const Bytes* values) {
  std::vector<const oc_lod_level*>& lod = lods_.emplace_back();
  for (const std::vector<int64_t>& offsets : type.lod) {
    levels_.push_back(
        {sizeof(oc_lod_level), static_cast<uint32_t>(offsets.size()), offsets.data()});
    lod.push_back(&levels_.back());
  }
  // An empty vector may have a null pointer, which would read as "values not shown".
  static constexpr int64_t nothing = 0;
  const void* shown = nullptr;
  if (values != nullptr)
    shown = values->empty() ? static_cast<const void*>(&nothing) : values->data();
  tensors_.push_back({.struct_size = sizeof(oc_tensor),
                      .dtype = static_cast<oc_dtype>(type.dtype),
                      .layout = static_cast<oc_layout>(type.layout),
                      .rank = static_cast<int32_t>(type.shape.size()),
                      .lod_levels = static_cast<uint32_t>(lod.size()),
                      .element_count = static_cast<uint64_t>(element_count(type.shape)),
                      .byte_size = static_cast<uint64_t>(byte_size(type)),
                      .shape = type.shape.empty() ? &nothing : type.shape.data(),
                      .lod = lod.data(),
                      .values = shown});
  return &tensors_.back();
}

void AbiCall::add_attribute(const std::string& name, const AttributeValue& value) {
  // The ABI's kinds are numbered from 1 in the order of the variant's alternatives.
  static_assert(static_cast<int>(AttributeKind::tensor) + 1 == OC_ATTRIBUTE_TENSOR);
  oc_attribute attribute{sizeof(oc_attribute), static_cast<oc_attribute_kind>(value.index() + 1), 1,
                         name.c_str()};
  const auto point_at = [&]<typename Held>(const Held& held) {
    if constexpr (std::is_same_v<Held, TensorPtr>) {
      attribute.value = add_tensor(held->type(), &attribute_bytes_.emplace_back(pack(*held)));
    } else if constexpr (std::is_scalar_v<Held>) {
      attribute.value = &held;
    } else {
      attribute.count = held.size();
      attribute.value = held.data();
    }
  };
  std::visit(point_at, value);
  attribute_pointers_.push_back(&attributes_.emplace_back(attribute));
}

}  // namespace opconform::worker
