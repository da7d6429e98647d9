// A case for each distinct node of a model, at the model's own shapes.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/cases/case.hpp"

namespace opconform::importer {

/// The size of each symbolic dimension. One without a symbol is named "INPUT:AXIS".
using Dimensions = std::map<std::string, int64_t>;

struct LeftOut {
  std::string what;
  std::string why;
};

struct ModelCases {
  std::vector<Case> cases;
  /// Not counting Constant nodes, which become inputs.
  size_t node_count = 0;
  std::vector<LeftOut> left_out;
  /// The names of the sizes that the model leaves open.
  std::set<std::string> symbols;
};

/// The cases are named NAME/Op/NUMBER. Throws BadInput.
ModelCases import_model(const std::filesystem::path& path, const std::string& name,
                        const Dimensions& dimensions);

}  // namespace opconform::importer
