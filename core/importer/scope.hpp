// The tensors of one graph, by name.
#pragma once

#include <map>
#include <string>

#include "core/importer/step.hpp"

namespace opconform::importer {

/// What a name stands for: a tensor, an operand that is left out, or the reason why there is none.
struct Binding {
  /// Throws NotImportable or FollowsLeftOut.
  ValuePtr get() const;

  ValuePtr value;
  std::string root_cause;
  bool follows_left_out = false;
};

using Bindings = std::map<std::string, Binding>;

class Scope {
 public:
  /// The body of a branch or a loop also sees the names of `outer`, to which it refers.
  explicit Scope(Bindings constants, const Scope* outer = nullptr)
      : bindings_(std::move(constants)), outer_(outer) {}

  void bind(const std::string& name, Binding binding);
  void forget(const std::string& name) { bindings_.erase(name); }

  Binding binding_of(const std::string& name) const;
  /// Null for the empty name. Throws as Binding::get does.
  GraphValues find(const std::vector<std::string>& names) const;

 private:
  Bindings bindings_;
  const Scope* outer_;
};

}  // namespace opconform::importer
