// One call to a backend: the request for it, and the faults that show in its raw reply.
#pragma once

#include <string>
#include <vector>

#include "core/cases/instance.hpp"
#include "core/verify/judgement.hpp"
#include "core/wire/messages.hpp"

namespace opconform {

struct Step {
  wire::Request request;
  /// What messages call each operand of the request.
  std::vector<std::string> input_labels;
  std::vector<std::string> output_labels;
  /// Whether the filler lanes of the outputs must be zero.
  bool checks_filler = false;
  /// If the backend finds the shapes: the types that the reference finds. They are never sent.
  std::vector<TensorType> right_types;
  /// Whether each run may rightly give other results.
  bool is_random = false;
};

/// `call` is the node's checked call, or null for a vendor's op.
Step forward_step(const Instance& instance, size_t node, const Call* call, const Operands& inputs);
/// The same with these types for the outputs, so that the call need not be valid.
Step step_with_rooms(const Instance& instance, size_t node, const Call& call,
                     const std::vector<TensorType>& rooms);
Step backward_step(const Instance& instance, size_t node, const Call* call,
                   const BackwardStep& operands);

/// Wrong types, damaged memory, and unwritten elements. If there are none, the values can be
/// judged. If there are, the step's outputs count as unreached.
Judgement judge_raw(const Step& step, const wire::Reply& reply);

/// What set a run apart from the first, as the diagnosis of a fault in it. Empty for the first.
std::string circumstances(const Step& step, const wire::Attempt& attempt);

Operands unpack_outputs(const wire::Run& run);

}  // namespace opconform
