// Arithmetic on the variables of a case, such as "$K/2" or "2*$H + 1".
#pragma once

#include <functional>
#include <optional>

#include "core/cases/field.hpp"

namespace opconform {

/// Whether the text has a variable and an operator, and nothing else but numbers and brackets.
bool looks_like_formula(std::string_view text);

/// The value of a reference such as "$K" or "$P.size".
using LookUp = std::function<json::Value(const std::string& reference)>;

/// Takes + - * / // % and brackets. Throws a CaseError at the field.
json::Value evaluate_formula(const Field& field, const LookUp& look_up);

}  // namespace opconform
