// The commands, each as a function from its parsed options to an exit code. Only the files of the
// command line know the parser. A std::exception from a command is printed, and exits with 2.
#pragma once

#include <cstdint>
#include <optional>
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
  /// In seconds of processor time, for one result.
  double reference_timeout = 1800;
  /// Forms of view, or "all".
  std::vector<std::string> views;
};

struct PluginOptions {
  /// [LABEL=]NAME_OR_PATH
  std::vector<std::string> plugins;
  /// [LABEL.]KEY=VALUE
  std::vector<std::string> options;
  /// Lines of the shell, or empty.
  std::string launcher;
  std::string reset;
  std::string debugger;
  /// The interpreter for plugins in Python, or empty.
  std::string python;
};

struct DoctorOptions {
  std::string python;
};

struct ListOptions {
  CaseOptions cases;
};

struct NewPluginOptions {
  std::string folder;
  bool in_python = false;
};

struct RunOptions {
  CaseOptions cases;
  PluginOptions plugins;
  std::string out = "reports/latest";
  /// Absent: it follows the case.
  std::optional<double> timeout;
  int most_hangs = 3;
  int repeats = 1;
  std::vector<std::string> expectations;
  /// [LABEL=]FILE_OR_NAME
  std::vector<std::string> profiles;
  /// Names, or "all".
  std::vector<std::string> leniencies_off;
  bool is_shard = false;
  bool resumes = false;
  bool fails_fast = false;
  bool skips_reruns = false;
  bool saves_failures = false;
  /// As it was typed, for the record.
  std::vector<std::string> command;
};

struct BenchOptions {
  RunOptions run;
  int rounds = 7;
  std::string baseline;
};

struct SweepOptions {
  RunOptions run;
};

struct FuzzOptions {
  /// Without paths, cases are drawn, and of the selection only the ops count.
  RunOptions run;
  std::optional<int64_t> count;
  std::optional<double> seconds;
  double shrink_seconds = 10;
};

struct AuditOptions {
  CaseOptions cases;
  /// The device that the faults are put on top of. Without one, the reference.
  PluginOptions plugins;
  std::vector<std::string> profiles;
  bool probes = false;
  /// For a device: the percentage of faults that must be caught.
  double least_caught = 95;
  /// Globs of fault ids. Empty: all.
  std::vector<std::string> faults;
  std::vector<std::string> leniencies_off;
  std::string out = "reports/audit";
  std::optional<double> timeout;
  std::vector<std::string> command;
};

struct ProbeOptions {
  /// Only the ops and the precisions count.
  CaseOptions cases;
  PluginOptions plugins;
  std::string out;
  std::optional<double> timeout;
  std::vector<std::string> command;
};

struct RecordOptions {
  CaseOptions cases;
  std::string out;
};

struct ImportOptions {
  /// Test folders, trees of them, or model files.
  std::vector<std::string> paths;
  std::string out;
  /// NAME=N
  std::vector<std::string> dimensions;
  bool must_be_complete = false;
  /// As it was typed.
  std::vector<std::string> command;
};

struct ExportOptions {
  CaseOptions cases;
  std::string out;
  std::vector<std::string> command;
};

struct ModelOptions {
  /// It has no paths. The selection is of the model's nodes.
  RunOptions run;
  std::string path;
  /// [NAME=]FILE
  std::vector<std::string> inputs;
  std::vector<std::string> dimensions;
  bool must_be_complete = false;
  double shrink_seconds = 10;
};

/// For the commands that read report folders.
struct FolderOptions {
  std::vector<std::string> folders;
  std::string out;
};

struct DiffOptions {
  std::string before;
  std::string after;
  size_t most_examples = 20;
};

struct ExpectOptions {
  std::string folder;
  std::string out;
  std::string plugin;
  std::string reason;
  bool prunes = false;
  bool keeps = false;
};

struct ProfileOptions {
  /// Files or names. Empty: a line for each bundled one.
  std::vector<std::string> profiles;
  bool json = false;
  bool schema = false;
};

struct OpsOptions {
  /// Empty: a line for each op.
  std::vector<std::string> names;
  bool markdown = false;
  bool schema = false;
  bool json = false;
  bool refusals = false;
  std::vector<std::string> command;
};

Outcome run_command(const RunOptions& options);
Outcome bench_command(const BenchOptions& options);
Outcome sweep_command(const SweepOptions& options);
Outcome fuzz_command(const FuzzOptions& options);
Outcome audit_command(const AuditOptions& options);
Outcome probe_command(const ProbeOptions& options);

Outcome check_command(const CaseOptions& options);
Outcome record_command(const RecordOptions& options);

Outcome import_command(const ImportOptions& options);
Outcome export_command(const ExportOptions& options);
Outcome model_command(const ModelOptions& options);

Outcome diff_command(const DiffOptions& options);
Outcome merge_command(const FolderOptions& options);
Outcome history_command(const FolderOptions& options);
Outcome expect_command(const ExpectOptions& options);
Outcome report_command(const std::string& folder);

Outcome plugins_command(const PluginOptions& options);
Outcome doctor_command(const DoctorOptions& options);
Outcome profile_command(const ProfileOptions& options);
Outcome ops_command(const OpsOptions& options);
Outcome refusals_command(const OpsOptions& options);
Outcome list_command(const ListOptions& options);
Outcome new_plugin_command(const NewPluginOptions& options);

}  // namespace opconform::cli
