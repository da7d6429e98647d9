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
  /// The same call with the types of its outputs blanked out, for shape inference.
  oc_call question();

  oc_tensor& input(size_t i) { return *inputs_[i]; }
  oc_tensor& output(size_t i) { return *outputs_[i]; }

 private:
  oc_tensor* add_tensor(const TensorType& type, const Bytes* values);
  void add_attribute(const std::string& name, const AttributeValue& value);

  // Deques, whose elements stay where they are.
  std::deque<oc_tensor> tensors_;
  std::deque<oc_lod_level> levels_;
  std::deque<std::vector<const oc_lod_level*>> lods_;
  std::deque<oc_attribute> attributes_;
  std::deque<Bytes> attribute_bytes_;

  std::vector<const oc_attribute*> attribute_pointers_;
  std::vector<oc_tensor*> inputs_;
  std::vector<oc_tensor*> outputs_;
  std::vector<const oc_tensor*> blank_outputs_;
  oc_call call_{};
};

}  // namespace opconform::worker
