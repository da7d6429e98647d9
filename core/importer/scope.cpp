#include "core/importer/scope.hpp"

#include "core/importer/errors.hpp"

namespace opconform::importer {

ValuePtr Binding::get() const {
  if (follows_left_out) throw FollowsLeftOut(root_cause);
  if (!root_cause.empty()) throw NotImportable(root_cause);
  return value;
}

void Scope::bind(const std::string& name, Binding binding) {
  if (!name.empty()) bindings_.insert_or_assign(name, std::move(binding));
}

Binding Scope::binding_of(const std::string& name) const {
  if (name.empty()) return {};
  if (const auto found = bindings_.find(name); found != bindings_.end()) return found->second;
  if (outer_ != nullptr) return outer_->binding_of(name);
  return {nullptr, "no input, initializer or earlier node gives the tensor \"" + name + "\""};
}

GraphValues Scope::find(const std::vector<std::string>& names) const {
  GraphValues values;
  for (const std::string& name : names) values.push_back(binding_of(name).get());
  return values;
}

}  // namespace opconform::importer
