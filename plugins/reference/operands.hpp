// Between the ABI's calls and those of the op definitions.
#pragma once

#include <opconform/sdk/backend.hpp>

#include "core/ops/op.hpp"

namespace opconform {

/// Throws sdk::Unsupported if the catalogue does not have it.
const Op& op_of(const sdk::CallView& call);

TensorType type_of(const sdk::TensorView& view);
/// Null for an operand that is left out.
TensorPtr load(const sdk::TensorView& view);
void store(const Tensor& tensor, const sdk::TensorView& view);
/// For the data-shape extension: stores each result that fits its room, and gives their types.
std::vector<sdk::OutputType> store_found(const Operands& results, const sdk::CallView& view);

using TensorLoader = TensorPtr (*)(const sdk::TensorView&);

/// Throws InvalidCall.
Call load_call(const Op& op, const sdk::CallView& view, TensorLoader load_input = load);
Operands load_incoming(const sdk::CallView& view);

}  // namespace opconform
