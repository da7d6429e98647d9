// Where a call falls apart into smaller ones, as it does along a batch.
#pragma once

#include <optional>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform {

/// A slab of the outputs along `axis` is what the op gives for the same slab of some inputs, with
/// the others whole.
struct Cut {
  int64_t axis = 0;
  /// By operand position. Nothing for an input that stays whole.
  std::vector<std::optional<int64_t>> input_axes;
};

/// Whether any call of the op has a cut. The constraints of these ops take hollow inputs.
bool can_be_cut(const Op& op);

/// Nothing if elements along that axis of the outputs depend on each other, or if that is not
/// known.
std::optional<Cut> cut_along(const Call& call, int64_t axis);

/// The inputs for `count` positions from `first` on. None is hollow.
Operands inputs_of_slab(const Call& call, const Cut& cut, int64_t first, int64_t count);

}  // namespace opconform
