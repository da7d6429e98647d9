// The commands, each as a function from its parsed options to an exit code. Only command_line.cpp
// knows the parser. A std::exception from a command is printed, and exits with 2.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/results/tally.hpp"
#include "core/runner/selection.hpp"

namespace opconform::cli {

struct CaseOptions {
  /// Empty: the bundled suite.
  std::vector<std::string> paths;
  Selection selection;
  /// Empty: all three.
  std::vector<std::string> precisions;
  uint64_t seed = 0;
  /// 0: one for each core.
  int jobs = 0;
};

struct PluginOptions {
  /// [LABEL=]NAME_OR_PATH
  std::vector<std::string> plugins;
  /// [LABEL.]KEY=VALUE
  std::vector<std::string> options;
};

struct RunOptions {
  CaseOptions cases;
  PluginOptions plugins;
  std::string out = "reports/latest";
  double timeout = 60;
  int repeats = 1;
  /// As it was typed, for the record.
  std::vector<std::string> command;
};

struct ImportOptions {
  /// Test folders, trees of them, or model files.
  std::vector<std::string> paths;
  std::string out;
  /// NAME=N
  std::vector<std::string> dimensions;
};

struct OpsOptions {
  /// Empty: a line for each op.
  std::vector<std::string> names;
  bool markdown = false;
};

Outcome run_command(const RunOptions& options);
Outcome check_command(const CaseOptions& options);
Outcome import_command(const ImportOptions& options);
Outcome plugins_command(const PluginOptions& options);
Outcome ops_command(const OpsOptions& options);

}  // namespace opconform::cli
