// The sizes that a model leaves open.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/importer/onnx_file.hpp"

namespace opconform::importer {

/// The size of each symbolic dimension. One without a symbol is named "INPUT:AXIS".
using Dimensions = std::map<std::string, int64_t>;

/// From NAME=N. Throws std::invalid_argument.
Dimensions parse_dimensions(const std::vector<std::string>& assignments);

/// The names of its open sizes, by axis. A fixed size has an empty one.
std::vector<std::string> symbols_of(const Declaration& declaration);

/// The declaration has a shape. Adds the names of the sizes that are not known to `missing`. A name
/// such as "past + new" or "past + 1" has the size that it spells.
Shape declared_shape(const Declaration& declaration, const Dimensions& dimensions,
                     std::set<std::string>& missing);

/// Notes the sizes that a tensor shows its open dimensions to have, unless they are known already.
void learn_dimensions(const Declaration& declaration, const Shape& shape, Dimensions& dimensions);

}  // namespace opconform::importer
