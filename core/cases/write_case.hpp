// Writing cases as JSON that reads back the same.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/cases/case.hpp"

namespace opconform {

/// May save a tensor's listed values as an .npy file, and give its path from the case file.
using NpySaver = std::function<std::optional<std::string>(const Tensor&)>;

/// The text of a case file. Without `save`, all values are spelt out.
std::string write_cases(const std::vector<Case>& cases, const NpySaver& save = {});
/// The same in two steps, for cases that are too many to hold at once.
std::string case_text(const Case& spec, const NpySaver& save = {});
std::string case_file_text(const std::vector<std::string>& case_texts);

/// An attribute's value as JSON.
std::string attribute_text(const AttributeValue& value);

/// A tensor with these values. It follows the precision if `follows_precision` and it is floating.
TensorSpec listed_tensor(TensorPtr tensor, bool follows_precision);

}  // namespace opconform
