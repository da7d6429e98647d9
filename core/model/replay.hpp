// Running steps of a trace, with no tensor kept past its last use.
#pragma once

#include <map>

#include "core/model/part.hpp"

namespace opconform::model {

using Activations = std::map<TensorId, TensorPtr>;

/// Refers to the trace.
class LiveTensors {
 public:
  /// `given` has the part's inputs that are not fixed. Its outputs are never freed.
  LiveTensors(const Trace& trace, const Part& part, Activations given);

  TensorPtr at(TensorId id) const;
  /// Keeps the step's outputs, and frees what no later step reads.
  void finish(size_t step, const Operands& outputs);

 private:
  const Trace& trace_;
  std::map<TensorId, size_t> last_reader_;
  Activations live_;
};

/// Gives the tensors that a step hands on, from its checked call.
using HandOn = std::function<Operands(const Call&)>;

/// What the reference gives, rounded to the outputs' dtypes.
Operands rounded_outputs(const Call& call);

/// Gives the part's outputs. Throws InvalidCall.
Activations replay(const Trace& trace, const Part& part, Activations given,
                   const HandOn& hand_on = rounded_outputs);

/// The reference's values for the inputs of `inner`, which is cut from `outer`.
Activations inputs_for(const Trace& trace, const Part& inner, const Part& outer,
                       const Activations& given);

/// The bound for random data, unless an operand repeats a few values, whose roundings add up.
SumBound sum_bound_for(const Operands& inputs);

}  // namespace opconform::model
