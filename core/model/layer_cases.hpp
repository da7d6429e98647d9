// Steps and parts of a trace as cases.
#pragma once

#include "core/cases/case.hpp"
#include "core/model/replay.hpp"

namespace opconform::model {

/// The op and its attributes, not yet wired. Its tensor attributes keep their dtypes.
NodeSpec node_of(const Op& op, const Attributes& attributes);

/// Whether the step has float32 operands that a backend may hold in 16 bits.
bool can_narrow(const Trace& trace, const TracedStep& step);

/// The step alone, on the reference's activations. At fp32 it has the model's own dtypes. At 16
/// bits those operands are rounded, and the op may refuse them.
Case step_case(const Trace& trace, const TracedStep& step, const LiveTensors& live,
               Precision precision);

/// A graph that lists the part's outputs, and leaves their values to the reference.
Case graph_case(const Trace& trace, const Part& part,
                const std::function<TensorSpec(TensorId)>& input_spec);

/// With its values spelt out and its dtype stated.
TensorSpec listed_input(const TracedTensor& tensor, TensorPtr values);

/// Equal for two steps that a backend would prepare in the same way.
std::string signature_of(const Trace& trace, const TracedStep& step);

}  // namespace opconform::model
