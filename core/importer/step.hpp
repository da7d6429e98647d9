// The tensors of a model while it is imported, and the catalogue's ops applied to them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/model/trace.hpp"

namespace opconform::importer {

using model::Origin;
using Integers = std::vector<int64_t>;

struct GraphValue {
  bool is_known() const { return static_cast<bool>(load); }

  TensorType type;
  /// Gives the elements, and is empty where they are not known. Weights are read, and results
  /// computed, only on demand. It may throw NotImportable.
  std::function<TensorPtr()> load;
  Origin origin = Origin::data;
  /// Set on the result of a step.
  std::optional<model::TensorId> id;
};

/// Its address is the tensor's identity.
using ValuePtr = std::shared_ptr<const GraphValue>;
/// By operand position. Null where an optional one is left out.
using GraphValues = std::vector<ValuePtr>;

ValuePtr known_value(TensorPtr tensor, Origin origin = Origin::weights);
ValuePtr unknown_value(TensorType type);
ValuePtr integer_constant(const Integers& values);
ValuePtr scalar_constant(double value, DType dtype = DType::int64);

/// One op in the catalogue's form.
struct Step {
  const Op* op = nullptr;
  Attributes attributes;
  GraphValues inputs;
  std::vector<bool> listed_outputs;
};

/// Gives a step's outputs, by position.
using ApplyStep = std::function<GraphValues(const Step&)>;

/// Writes a formula as steps.
struct StepBuilder {
  /// Gives the op's first output.
  ValuePtr op(std::string_view name, GraphValues inputs, Attributes attributes = {}) const {
    return op_with_outputs(name, 1, std::move(inputs), std::move(attributes)).at(0);
  }
  GraphValues op_with_outputs(std::string_view name, size_t count, GraphValues inputs,
                              Attributes attributes = {}) const;
  ValuePtr reshaped(const ValuePtr& value, const Shape& to) const;
  ValuePtr cast(const ValuePtr& value, DType to) const;

  ApplyStep apply;
};

/// Checks a step whose inputs are all known. Throws InvalidCall.
Call known_call(const Step& step);

/// Shape and Size.
bool reads_only_shape(const Op& op);

}  // namespace opconform::importer
