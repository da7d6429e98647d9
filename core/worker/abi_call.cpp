#include "core/worker/abi_call.hpp"

namespace opconform::worker {
namespace {

template <typename Pointers>
void set_operands(oc_call& call, const Pointers& inputs, const Pointers& outputs) {
  call.input_count = static_cast<uint32_t>(inputs.size());
  call.output_count = static_cast<uint32_t>(outputs.size());
  call.inputs = inputs.data();
  call.outputs = outputs.data();
}

// An empty vector may have a null pointer, which would read as "dense".
const int64_t* strides_in(const View& view) {
  static constexpr int64_t none = 0;
  return view.strides.empty() ? &none : view.strides.data();
}

}  // namespace

AbiCall::AbiCall(const wire::Request& request) {
  for (const std::optional<wire::Input>& input : request.inputs) {
    inputs_.push_back(input ? add_tensor(input->type, input->shows_values ? &input->bytes : nullptr)
                            : nullptr);
    if (input && input->view) inputs_.back()->strides = strides_in(*input->view);
  }
  for (const std::optional<TensorType>& type : request.outputs) {
    outputs_.push_back(type ? add_tensor(*type, nullptr) : nullptr);
  }
  for (size_t i = 0; i < request.output_views.size(); ++i) {
    if (request.output_views[i]) outputs_.at(i)->strides = strides_in(*request.output_views[i]);
  }
  call_ = make_call(request.op, request.revision, request.attributes);
  call_.direction = request.is_backward ? OC_BACKWARD : OC_FORWARD;
  set_operands(call_, inputs_, outputs_);
  if (!request.nodes.empty()) add_graph(request);
}

oc_call AbiCall::make_call(const std::string& op, uint32_t revision, const Attributes& attributes) {
  std::vector<const oc_attribute*>& list = attribute_lists_.emplace_back();
  for (const auto& [name, value] : attributes) list.push_back(add_attribute(name, value));
  return {.struct_size = sizeof(oc_call),
          .direction = OC_FORWARD,
          .revision = revision,
          .attribute_count = static_cast<uint32_t>(list.size()),
          .op = op.c_str(),
          .attributes = list.data()};
}

void AbiCall::add_graph(const wire::Request& request) {
  std::vector<const oc_tensor*> by_id(inputs_.begin(), inputs_.end());
  by_id.insert(by_id.end(), outputs_.begin(), outputs_.end());
  for (const TensorType& type : request.inner_tensors) by_id.push_back(add_tensor(type, nullptr));
  const auto operands = [&](const std::vector<int32_t>& ids) -> const auto& {
    std::vector<const oc_tensor*>& list = operand_lists_.emplace_back();
    for (const int32_t id : ids) list.push_back(id < 0 ? nullptr : by_id.at(id));
    return list;
  };
  for (const wire::GraphNode& node : request.nodes) {
    oc_call& call = node_calls_.emplace_back(make_call(node.op, node.revision, node.attributes));
    set_operands(call, operands(node.inputs), operands(node.outputs));
    nodes_.push_back({sizeof(oc_graph_node), 0, &call, node.inputs.data(), node.outputs.data()});
    node_pointers_.push_back(&nodes_.back());
  }
  graph_ = {sizeof(oc_graph), static_cast<uint32_t>(nodes_.size()), node_pointers_.data(), &call_};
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

const oc_attribute* AbiCall::add_attribute(const std::string& name, const AttributeValue& value) {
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
  return &attributes_.emplace_back(attribute);
}

}  // namespace opconform::worker
