// A graph that has been run on known inputs, and the case that repeats the run.
#pragma once

#include "core/importer/step.hpp"

namespace opconform::importer {

class TracedGraph {
 public:
  /// Computes the step and keeps it. Throws InvalidCall.
  GraphValues apply(const Step& step);

  /// Makes the value an output of the case. Throws NotImportable if the types differ.
  void expect(const std::string& name, ValuePtr value, TensorPtr expected);

  /// Of the steps that lead to an output: one op if there is only one. It states every dtype.
  /// The scope gives the tensors' names.
  Case to_case(const Scope& scope) const;

 private:
  struct AppliedStep {
    Step step;
    GraphValues outputs;
  };

  std::vector<const AppliedStep*> needed_steps() const;
  TensorSpec output_spec(const ValuePtr& value) const;
  Case single_op(const AppliedStep& applied) const;
  Case graph(const std::vector<const AppliedStep*>& steps, const Scope& scope) const;

  std::vector<AppliedStep> steps_;
  std::map<ValuePtr, size_t> producers_;
  std::map<ValuePtr, TensorPtr> expected_;
};

}  // namespace opconform::importer
