#include "core/importer/fused_node.hpp"

#include <fmt/format.h>

#include "core/importer/errors.hpp"

namespace opconform::importer {

void FusedNode::refuse(const std::string& cause) const {
  throw NotImportable(fmt::format("{}: {}", node_.op, cause));
}

void FusedNode::require_all_read() const {
  if (!unread_.empty()) refuse("the attribute " + unread_.begin()->first + " is not supported");
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] && !inputs_read_.contains(i))
      refuse(fmt::format("input {} is not supported", i));
  }
}

ValuePtr FusedNode::optional_input(size_t i) {
  inputs_read_.insert(i);
  return i < inputs_.size() ? inputs_[i] : nullptr;
}

ValuePtr FusedNode::input(size_t i) {
  ValuePtr value = optional_input(i);
  if (!value) refuse(fmt::format("input {} is missing", i));
  return value;
}

ValuePtr FusedNode::input(size_t i, size_t rank) {
  ValuePtr value = input(i);
  if (value->type.shape.size() != rank)
    refuse(fmt::format("input {} is supported only with rank {}", i, rank));
  return value;
}

void FusedNode::accept_defaults(const Attributes& defaults) {
  for (const auto& [name, value] : defaults) {
    if (unread_.contains(name) && unread_.at(name) == value) unread_.erase(name);
  }
}

ValuePtr FusedNode::plus_input(const ValuePtr& value, size_t i) {
  const ValuePtr addend = optional_input(i);
  return addend ? op("Add", {value, addend}) : value;
}

}  // namespace opconform::importer
