// What a run is asked to do, apart from its cases.
#pragma once

#include <string>
#include <vector>

#include "core/cases/case.hpp"
#include "core/host/worker_process.hpp"
#include "core/profile/profile_file.hpp"
#include "core/runner/trial_kinds.hpp"

namespace opconform {

struct PluginChoice {
  std::string label;
  /// As the worker sees it. A bare name is that of a plugin installed with the worker.
  std::string path;
  std::vector<wire::Option> options;
  /// Asked for, and not taken by default.
  bool named = false;
  /// What the user chose. It adds to what the plugin declares.
  Profile profile;
  /// The files that it is from. Any rules after theirs are from `--no-leniency`.
  std::vector<ProfileFile> profile_files;
};

struct RunSettings {
  std::vector<PluginChoice> plugins;
  std::vector<Precision> precisions{all_precisions.begin(), all_precisions.end()};
  WorkerCommand worker;
  int jobs = 1;
  Seconds timeout{60};
  /// Whether large cases get more than `timeout`, and ops that have hung get less.
  bool scales_timeout = true;
  /// An op is given up on a plugin once this many of its cases are new hangs. 0: never.
  int most_hangs = 3;
  uint64_t seed = 0;
  int repeats = 1;
  /// Those that the user has not switched off. Each plugin's profile says so too.
  LeniencySet leniencies = LeniencySet::all();
  /// Whether a finding is run again, to tell stale state and flakes from plain failures.
  bool reruns = false;
  /// A line of the shell that brings back a lost link or device.
  std::string reset_command;
  TrialKinds trial_kinds;
};

}  // namespace opconform
