// The names that people type for ops, types and layouts, and help when one is wrong.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ops/op.hpp"
#include "core/tensor/view.hpp"

namespace opconform {

bool equal_ignoring_case(std::string_view a, std::string_view b);

/// `unknown KIND "word"; did you mean "nearest"?`, or the list of known words if none is near.
std::string unknown_word(std::string_view kind, std::string_view word,
                         const std::vector<std::string>& known);

std::optional<DType> find_dtype(std::string_view word);

// These take any letter case and the usual synonyms, and throw std::invalid_argument otherwise.
DType parse_dtype(std::string_view word);
Precision parse_precision(std::string_view word);
Layout parse_layout(std::string_view word);
ViewForm parse_view_form(std::string_view word);
const Op& parse_op(std::string_view word);

/// An op outside the catalogue has a dot in its name, as in "vendor.Op".
bool is_vendor_op(std::string_view name);

}  // namespace opconform
