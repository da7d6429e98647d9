// The tensors of a model while it is imported, and the catalogue's ops applied to them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/cases/case.hpp"

namespace opconform::importer {

struct GraphValue {
  bool is_known() const { return static_cast<bool>(load); }

  TensorType type;
  /// Gives the elements, and is empty where they are not known. Weights are read only on demand.
  std::function<TensorPtr()> load;
  /// It depends on none of the model's inputs.
  bool is_constant = false;
};

/// Its address is the tensor's identity.
using ValuePtr = std::shared_ptr<const GraphValue>;
/// By operand position. Null where an optional one is left out.
using GraphValues = std::vector<ValuePtr>;

ValuePtr known_value(TensorPtr tensor, bool is_constant);
ValuePtr unknown_value(TensorType type, bool is_constant);

/// One op in the catalogue's form.
struct Step {
  bool is_constant() const;

  const Op* op = nullptr;
  Attributes attributes;
  GraphValues inputs;
  std::vector<bool> listed_outputs;
};

/// Checks a step whose inputs are all known. Throws InvalidCall.
Call known_call(const Step& step);

/// What the reference gives, rounded to the outputs' dtypes.
Operands compute(const Call& call);

/// Shape and Size.
bool reads_only_shape(const Op& op);

/// The step's op and attributes, not yet wired. Its tensor attributes keep their dtypes.
NodeSpec node_of(const Step& step);

void add_note(Case& spec, const std::string& sentence);

/// A model's tensors by name.
class Scope {
 public:
  void define(const std::string& name, ValuePtr value) { values_[name] = std::move(value); }
  /// Whatever reads this tensor cannot be imported.
  void mark_unusable(const std::string& name, std::string why) { unusable_[name] = std::move(why); }

  /// Null for the empty name. Throws NotImportable.
  ValuePtr find(const std::string& name) const;
  GraphValues find(const std::vector<std::string>& names) const;
  const std::map<std::string, ValuePtr>& values() const { return values_; }

 private:
  std::map<std::string, ValuePtr> values_;
  std::map<std::string, std::string> unusable_;
};

}  // namespace opconform::importer
