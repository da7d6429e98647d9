// A request as the ABI's structs.
#pragma once

#include <deque>
#include <vector>

#include <opconform/abi.h>

#include "core/wire/messages.hpp"

namespace opconform::worker {

/// Points into the request, which must outlive it. Its tensors start without memory.
class AbiCall {
 public:
  explicit AbiCall(const wire::Request& request);
  AbiCall(const AbiCall&) = delete;
  AbiCall& operator=(const AbiCall&) = delete;

  const oc_call& call() const { return call_; }
  /// Null unless the request is for a whole graph.
  const oc_graph* graph() const { return nodes_.empty() ? nullptr : &graph_; }
  /// The same call with the types of its outputs blanked out, for shape inference.
  oc_call question();

  oc_tensor& input(size_t i) { return *inputs_[i]; }
  oc_tensor& output(size_t i) { return *outputs_[i]; }

 private:
  oc_tensor* add_tensor(const TensorType& type, const Bytes* values);
  const oc_attribute* add_attribute(const std::string& name, const AttributeValue& value);
  /// Without operands.
  oc_call make_call(const std::string& op, uint32_t revision, const Attributes& attributes);
  void add_graph(const wire::Request& request);

  // Deques, whose elements stay where they are.
  std::deque<oc_tensor> tensors_;
  std::deque<oc_lod_level> levels_;
  std::deque<std::vector<const oc_lod_level*>> lods_;
  std::deque<oc_attribute> attributes_;
  std::deque<Bytes> attribute_bytes_;
  std::deque<std::vector<const oc_attribute*>> attribute_lists_;
  std::deque<std::vector<const oc_tensor*>> operand_lists_;
  std::deque<oc_call> node_calls_;
  std::deque<oc_graph_node> nodes_;

  std::vector<const oc_graph_node*> node_pointers_;
  oc_graph graph_{};
  std::vector<oc_tensor*> inputs_;
  std::vector<oc_tensor*> outputs_;
  std::vector<const oc_tensor*> blank_outputs_;
  oc_call call_{};
};

}  // namespace opconform::worker
