// A fused node, while it is written out as the catalogue's ops.
#pragma once

#include <set>

#include "core/importer/onnx_file.hpp"

namespace opconform::importer {

/// It notes what has been read of the node, so that an operand or an attribute which an expansion
/// does not know leaves the node out, and is never ignored. Refers to the node.
class FusedNode : public StepBuilder {
 public:
  FusedNode(const OnnxNode& node, GraphValues inputs, const StepBuilder& build)
      : StepBuilder(build), node_(node), inputs_(std::move(inputs)), unread_(node.attributes) {}

  [[noreturn]] void refuse(const std::string& cause) const;
  /// Throws NotImportable if something was not read.
  void require_all_read() const;

  /// Null if it is left out.
  ValuePtr optional_input(size_t i);
  ValuePtr input(size_t i);
  /// The same, and it must have that rank.
  ValuePtr input(size_t i, size_t rank);
  bool lists_output(size_t i) const {
    return i < node_.outputs.size() && !node_.outputs[i].empty();
  }

  template <typename T>
  std::optional<T> attribute(const std::string& name) {
    auto entry = unread_.extract(name);
    if (!entry) return std::nullopt;
    if (!std::holds_alternative<T>(entry.mapped())) refuse(name + " is of the wrong kind");
    return std::get<T>(entry.mapped());
  }
  int64_t integer(const std::string& name, int64_t otherwise) {
    return attribute<int64_t>(name).value_or(otherwise);
  }
  float real(const std::string& name, float otherwise) {
    return attribute<float>(name).value_or(otherwise);
  }
  /// For attributes that have no effect at these values.
  void accept_defaults(const Attributes& defaults);
  /// Those not read so far, for an op that takes them as they are.
  Attributes other_attributes() { return std::exchange(unread_, {}); }

  /// `value`, plus the input at that position if there is one.
  ValuePtr plus_input(const ValuePtr& value, size_t i);

 private:
  const OnnxNode& node_;
  GraphValues inputs_;
  std::set<size_t> inputs_read_;
  Attributes unread_;
};

using Expansion = GraphValues (*)(FusedNode&);

}  // namespace opconform::importer
