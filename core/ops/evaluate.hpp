// Running a definition: checking a call against it, and computing what it expects.
#pragma once

#include <stdexcept>

#include "core/ops/op.hpp"

namespace opconform {

/// A call that the op's definition refuses.
class InvalidCall : public std::runtime_error {
 public:
  InvalidCall(const std::string& message, std::string culprit)
      : std::runtime_error(message), subject(std::move(culprit)) {}

  /// The name of the input or attribute at fault, or empty.
  std::string subject;
};

/// Checks operands, attributes and constraints, fills in defaults and infers the outputs.
/// `listed_outputs` says which output positions the caller named; required ones are added to it.
/// Throws InvalidCall.
Call check_call(const Op& op, Attributes attributes, Operands inputs,
                std::vector<bool> listed_outputs = {});

/// The call as a framework would pass it on unchecked: with defaults filled in, and no outputs.
/// Throws InvalidCall if an operand or an attribute that the op needs is not there.
Call unchecked_call(const Op& op, Attributes attributes, Operands inputs);

/// The types of the outputs as a backend is told them: at the largest shapes, where they depend on
/// data.
std::vector<TensorType> output_rooms(const Call& call);

/// What `check_call` puts in Call::revision.
uint32_t revision_of(const Call& call);

/// The layout of an output that the op does not choose: its first input's, if their ranks match.
Layout inherited_layout(const Operands& inputs, const Shape& output);

/// The floating dtype whose declared accuracy governs the call.
DType storage_dtype(const Call& call);

bool has_gradient(const Call& call, size_t input);
bool takes_gradient(const Call& call, size_t output);

/// The wanted outputs, from the operands as the call's arithmetic reads them.
Expectation expect_outputs(const Call& given);
/// The gradient of each input that has one. A null incoming gradient is zero.
Expectation expect_gradients(const Call& given, Operands output_gradients);

}  // namespace opconform
