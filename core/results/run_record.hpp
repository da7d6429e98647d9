// run.json: what was run on what, and whether the run got to its end.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/model_record.hpp"
#include "core/results/profile_record.hpp"
#include "core/results/symptom.hpp"

namespace opconform {

/// Of run.json and results.jsonl together.
inline constexpr int report_format = 1;

enum class PluginState { ready, no_device, not_loaded, failed };

struct LibraryRecord {
  /// Without its folder, which may differ between machines.
  std::string name;
  std::string hash;
};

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
  /// Where its worker ran, and the other libraries there once the plugin was open. Both are empty
  /// in the reports of early releases.
  std::string machine;
  std::vector<LibraryRecord> libraries;
  /// What it declares, and then what the user chose.
  ProfileRecord profile;
  /// The line of the shell that measures its profile, and the option that then applies it.
  std::string probe_command;
  std::string probed_option;
};

/// One entry of an expectations file. What is empty matches every result.
struct KnownFinding {
  bool operator==(const KnownFinding&) const = default;

  /// A label.
  std::string plugin;
  std::string case_glob;
  /// Whether that is a name, in which `*` and `?` are themselves.
  bool is_literal = false;
  std::string op;
  std::vector<std::string> precisions;
  std::string message_glob;
  /// Never empty.
  std::vector<Verdict> verdicts;
  /// All that it excuses. Empty: anything with one of its verdicts.
  std::vector<Symptom> symptoms;
  /// With which their sizes were seen.
  std::optional<uint64_t> seed;
  Excuse excuse;
  /// "file:line"
  std::string place;
};

inline constexpr int most_shards = 10'000;

struct Shard {
  /// From 0.
  int index = 0;
  int count = 1;
  /// In all the shards together.
  int64_t whole_case_count = 0;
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
  /// Whether it is incomplete because it was told to stop at its first new finding.
  bool stopped_early = false;

  /// Whether the cases were selected from the whole bundled suite. Early releases do not say.
  std::optional<bool> is_bundled_suite;
  /// The options that left cases out, such as "--op Conv".
  std::vector<std::string> selection;
  /// Of the names of the selected cases, in all the shards together.
  std::string selection_hash;
  /// Of the .npy files that they read. Empty without any, and in the reports of early releases.
  std::string data_hash;
  double timeout = 0;
  int repeats = 0;
  std::vector<std::string> leniencies_off;
  std::vector<KnownFinding> expectations;
  /// The lines of results.jsonl, once the run is complete.
  std::optional<int64_t> result_count;
  int times_resumed = 0;
  /// Those that were already there when the run was last resumed.
  int64_t reused_results = 0;
  /// Set in the folder of one shard.
  std::optional<Shard> shard;
  /// In a merged folder: how many shards the run had, and those that were missing or cut off, which
  /// leave it incomplete.
  int merged_shards = 0;
  std::vector<int> lost_shards;
  /// Set by `model`.
  std::optional<ModelRecord> model;
};

}  // namespace opconform
