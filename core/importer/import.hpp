// The whole of `opconform import-onnx`.
#pragma once

#include <string>
#include <vector>

#include "core/importer/dimensions.hpp"

namespace opconform::importer {

/// A node or a test.
struct LeftOut {
  std::string what;
  std::string root_cause;
  bool follows_left_out = false;
};

struct ImportSummary {
  /// For each path that was read: how much of it was imported.
  std::vector<std::string> totals;
  std::vector<LeftOut> left_out;
  /// The paths that could not be read.
  std::vector<std::string> errors;
  /// Of sizes and test data that had no effect.
  std::vector<std::string> warnings;
  size_t case_count = 0;
  /// Empty if no path could be read: the list of an earlier import is then kept.
  std::filesystem::path left_out_list;
};

/// A folder is searched for ONNX's tests, and a file is a model. A bad path does not stop the
/// others. Throws std::runtime_error if `out` cannot be written.
ImportSummary import_onnx(const std::vector<std::string>& paths, const std::filesystem::path& out,
                          const Dimensions& dimensions);

/// A line for each.
std::string to_text(const std::vector<LeftOut>& left_out);

}  // namespace opconform::importer
