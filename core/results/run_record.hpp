// run.json: what was run on what, and whether the run got to its end.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace opconform {

/// Of run.json and results.jsonl together.
inline constexpr int report_format = 1;

enum class PluginState { ready, no_device, not_loaded, failed };

struct PluginRecord {
  std::string label;
  std::string path;
  std::string hash;
  /// Asked for with --plugin, and not taken by default.
  bool named = false;
  std::vector<std::string> options;
  PluginState state = PluginState::ready;
  /// Why it is not ready.
  std::string reason;
  std::string name;
  std::string version;
  std::string device;
  /// What it declares, by storage dtype: "fp32", or "fp16, flushes subnormals".
  std::map<std::string, std::string> arithmetic;
};

struct RunRecord {
  std::string version;
  std::vector<std::string> command;
  std::string started;
  std::string host;
  uint64_t seed = 0;
  std::vector<std::string> precisions;
  std::vector<PluginRecord> plugins;
  std::string cases_hash;
  int64_t case_count = 0;
  std::vector<std::string> warnings;
  double seconds = 0;
  bool complete = false;
};

}  // namespace opconform
