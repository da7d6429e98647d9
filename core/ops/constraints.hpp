// Constraints that many ops share. An operand is given by its position and its name.
#pragma once

#include <fmt/format.h>

#include "core/ops/op.hpp"

namespace opconform {

/// Nothing if `holds`, else the message.
template <typename... Args>
Violation unless(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (holds) return std::nullopt;
  return fmt::format(message, std::forward<Args>(args)...);
}

// Each of these holds for an optional input that is left out.
Constraint rank_is(size_t input, const std::string& name, int64_t rank);
Constraint rank_at_least(size_t input, const std::string& name, int64_t rank);
Constraint rank_between(size_t input, const std::string& name, int64_t low, int64_t high);
/// A scalar, or any shape with one element: exporters write both.
Constraint one_element(size_t input, const std::string& name);

/// The attribute is an axis of input 0, from -rank to rank - 1.
Constraint axis_in_range(const std::string& attribute = "axis");
/// An integer attribute, or each entry of a list, is at least `low`. Holds if it is absent.
/// It is also held to max_elements, so that arithmetic on sizes cannot overflow.
Constraint at_least(const std::string& attribute, int64_t low);
Constraint inputs_broadcast();

/// The shape that all inputs broadcast to, once inputs_broadcast holds.
Shape broadcast_shape(const Call& call);

}  // namespace opconform
