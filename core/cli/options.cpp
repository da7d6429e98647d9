#include "core/cli/options.hpp"

#include <charconv>
#include <set>

namespace opconform::cli {
namespace {

// One value each time it is given, so that `--plugin cpu cases/` leaves the folder to the cases.
void add_repeatable(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                    const std::string& value_name, const std::string& help) {
  command
      .add_option_function<std::string>(
          name, [&values](const std::string& value) { values.push_back(value); }, help)
      ->type_name(value_name)
      ->trigger_on_parse();
}

// CLI11 would wrap a negative number around, and read "010" as octal.
uint64_t parse_seed(const std::string& text) {
  uint64_t seed = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (read.ec != std::errc() || read.ptr != text.data() + text.size()) {
    throw CLI::ValidationError("--seed", "must be a whole number from 0 to 2^64 - 1, not " + text);
  }
  return seed;
}

void parse_shard(const std::string& text, Selection& selection) {
  const char* const end = text.data() + text.size();
  const auto index = std::from_chars(text.data(), end, selection.shard_index);
  const bool has_slash = index.ec == std::errc() && index.ptr != end && *index.ptr == '/';
  const auto count = std::from_chars(has_slash ? index.ptr + 1 : end, end, selection.shard_count);
  if (count.ec != std::errc() || count.ptr != end || selection.shard_index < 0 ||
      selection.shard_index >= selection.shard_count || selection.shard_count > most_shards) {
    throw CLI::ValidationError("--shard", "must be I/N, with I from 0 to N - 1 and N at most " +
                                              std::to_string(most_shards) + ", not " + text);
  }
}

template <typename Limit>
void add_time_limit(CLI::App& command, const std::string& name, Limit& limit,
                    const std::string& help) {
  const auto set_limit = [&limit, name](double seconds) {
    if (!(seconds > 0 && seconds <= 1e9))
      throw CLI::ValidationError(name, "must be above 0 and at most 1e9");
    limit = seconds;
  };
  command.add_option_function<double>(name, set_limit, help)->type_name("SECONDS");
}

void add_timeout(CLI::App& command, std::optional<double>& timeout) {
  add_time_limit(command, "--timeout", timeout,
                 "The deadline of one case on one plugin (default: 60, more for a large case, "
                 "less for an op that has hung)");
}

void add_no_leniency(CLI::App& command, std::vector<std::string>& names) {
  add_repeatable(command, "--no-leniency", names, "NAME",
                 "Do not accept this unstable formula, or with 'all' any; repeatable");
}

// It is required if it has no default.
void add_out(CLI::App& command, std::string& out, const std::string& help) {
  command.add_option("--out", out, help + (out.empty() ? "" : " (default: " + out + ")"))
      ->type_name("DIR")
      ->required(out.empty());
}

std::string duration_problem(const std::string& text) {
  const double seconds = std::strtod(text.c_str(), nullptr);
  return seconds >= 0 && seconds <= 1e9 && !text.empty() ? "" : "must be from 0 to 1e9";
}

void add_shrink_time(CLI::App& command, double& seconds) {
  command
      .add_option("--shrink-seconds", seconds,
                  "Shrink each finding for at most this long (default: 10)")
      ->type_name("S")
      ->check(duration_problem);
}

void add_model_options(CLI::App& command, std::vector<std::string>& dimensions,
                       bool& must_be_complete) {
  add_repeatable(command, "--dim", dimensions, "NAME=N",
                 "The size of a model's symbolic dimension; repeatable");
  command.add_flag("--complete", must_be_complete, "Exit with 2 if anything is left out");
}

void keep_only_options(CLI::App& command, const std::set<std::string>& kept) {
  for (CLI::Option* option : command.get_options()) {
    if (!kept.contains(option->get_name())) command.remove_option(option);
  }
}

}  // namespace

void add_options(CLI::App& command, CaseOptions& options) {
  command.add_option("CASES", options.paths, "Case files or folders (default: the bundled suite)")
      ->type_name("")
      ->take_all();
  add_repeatable(command, "--precision", options.precisions, "P",
                 "fp32, fp16 or bf16; repeatable (default: all three)");
  Selection& selection = options.selection;
  add_repeatable(command, "--filter", selection.globs, "GLOB",
                 "Cases whose name matches; * crosses /");
  add_repeatable(command, "--case", selection.names, "NAME", "The case with exactly this name");
  add_repeatable(command, "--op", selection.ops, "NAME", "Cases with this op, in any node");
  add_repeatable(command, "--tag", selection.tags, "TAG",
                 "Cases with this tag; smoke, refuse, layers and huge are bundled sets");
  add_repeatable(command, "--skip-tag", selection.skipped_tags, "TAG",
                 "Leave out cases with this tag");
  command
      .add_option_function<std::string>(
          "--seed", [&](const std::string& text) { options.seed = parse_seed(text); },
          "The seed of random data (default: 0)")
      ->type_name("N");
  command.add_option("--jobs", options.jobs, "Cases at a time (default: one for each core)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  add_time_limit(command, "--reference-timeout", options.reference_timeout,
                 "The reference's processor time for one result (default: 1800)");
}

void add_options(CLI::App& command, PluginOptions& options) {
  add_repeatable(command, "--plugin", options.plugins, "[LABEL=]NAME_OR_PATH",
                 "Repeatable (default: the libraries that come with the program)");
  add_repeatable(command, "--option", options.options, "[LABEL.]KEY=VALUE",
                 "Passed to one plugin, or to all");
  command
      .add_option("--launcher", options.launcher,
                  "Starts the worker elsewhere: under ssh, adb, qemu or a checker")
      ->type_name("COMMAND");
  command
      .add_option("--python", options.python,
                  "The interpreter for plugins in Python (default: the package's own, or python3)")
      ->type_name("PATH");
}

void add_options(CLI::App& command, RunOptions& options) {
  add_options(command, options.plugins);
  command.get_option("--plugin")->description("Repeatable (default: reference, cpu and opencl)");
  add_options(command, options.cases);
  add_repeatable(command, "--view", options.cases.views, "FORM",
                 "Give operands strides: transposed, sliced, stepped, broadcast, reversed, "
                 "misaligned, strided-output, far, or all; repeatable");
  add_out(command, options.out, "The report folder");
  add_timeout(command, options.timeout);
  command
      .add_option("--max-hangs", options.most_hangs,
                  "Give up an op after new hangs in N cases, or with 0 never (default: 3)")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000'000).description(""));
  command.add_option("--repeat", options.repeats, "Run each case N times, to see if results vary")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000).description(""));
  add_repeatable(command, "--expect", options.expectations, "FILE_OR_NAME",
                 "Known findings; repeatable");
  add_repeatable(command, "--profile", options.profiles, "[LABEL=]FILE_OR_NAME",
                 "How one plugin computes, or all; repeatable, and later ones add to earlier ones");
  add_no_leniency(command, options.leniencies_off);
  const auto set_shard = [&](const std::string& text) {
    parse_shard(text, options.cases.selection);
    options.is_shard = true;
  };
  command.add_option_function<std::string>("--shard", set_shard, "Run part I of N, counted from 0")
      ->type_name("I/N");
  command.add_flag("--resume", options.resumes, "Continue the run in --out, which was cut off");
  command.add_flag("--fail-fast", options.fails_fast,
                   "Stop at the first finding that is not known");
  command.add_flag("--no-rerun", options.skips_reruns, "Do not rerun findings in a fresh worker");
  command.add_flag("--save-failures", options.saves_failures,
                   "Save each finding as a case with .npy files, in the report folder");
  command.add_option("--reset", options.plugins.reset, "Brings back a lost link or device")
      ->type_name("COMMAND");
  command
      .add_option("--debug", options.plugins.debugger,
                  "Run the worker on this terminal under a tool, such as 'gdb --args'")
      ->type_name("COMMAND")
      ->excludes("--launcher");
}

void add_options(CLI::App& command, BenchOptions& options) {
  add_options(command, options.run);
  command.get_option("CASES")->description("Case files or folders (default: the bundled layers)");
  command.add_option("--baseline", options.baseline, "The plugin to compare the others with")
      ->type_name("LABEL");
  command.add_option("--rounds", options.rounds, "Turns that each plugin gets (default: 7)")
      ->type_name("N")
      ->check(CLI::Range(1, 10'000).description(""));
}

void add_options(CLI::App& command, SweepOptions& options) {
  add_options(command, options.run);
  command.get_option("CASES")->description("Case files or folders (default: the bundled sweeps)");
  command.get_option("--op")->description("Sweep this op; repeatable (default: all)");
}

void add_options(CLI::App& command, FuzzOptions& options) {
  add_options(command, options.run);
  keep_only_options(command, {"--help",
                              "CASES",
                              "--filter",
                              "--case",
                              "--plugin",
                              "--option",
                              "--op",
                              "--precision",
                              "--seed",
                              "--jobs",
                              "--timeout",
                              "--repeat",
                              "--launcher",
                              "--reset",
                              "--fail-fast",
                              "--expect",
                              "--no-leniency",
                              "--out",
                              "--reference-timeout",
                              "--profile",
                              "--python"});
  command.get_option("CASES")->description("Shrink the failures of these cases, and draw none");
  command.get_option("--op")->description("Draw cases of this op; repeatable (default: all)");
  command.add_option("--seconds", options.seconds, "Draw for this long (default: 60, or --count)")
      ->type_name("S")
      ->check(duration_problem);
  command.add_option("--count", options.count, "Draw this many cases")
      ->type_name("N")
      ->check(CLI::Range(int64_t{1}, int64_t{1'000'000'000'000}).description(""));
  add_shrink_time(command, options.shrink_seconds);
}

void add_options(CLI::App& command, AuditOptions& options) {
  add_options(command, options.cases);
  add_repeatable(command, "--fault", options.faults, "GLOB",
                 "Faults whose id matches, such as 'F*'");
  add_no_leniency(command, options.leniencies_off);
  add_options(command, options.plugins);
  CLI::Option* plugin = command.get_option("--plugin");
  plugin->description("Put the faults on top of this plugin, and not of the reference");
  add_repeatable(command, "--profile", options.profiles, "FILE_OR_NAME",
                 "Judge that plugin by this profile; repeatable");
  command.add_flag("--probe", options.probes,
                   "Judge it by the profile that probe finds with each fault");
  command
      .add_option("--at-least", options.least_caught,
                  "The share of its faults that must be caught (default: 95)")
      ->type_name("PERCENT")
      ->check(CLI::Range(0.0, 100.0).description(""));
  for (const char* name : {"--option", "--launcher", "--profile", "--probe", "--at-least"})
    command.get_option(name)->needs(plugin);
  add_out(command, options.out, "The folder for audit.jsonl and sensitivity.jsonl");
  add_timeout(command, options.timeout);
}

void add_options(CLI::App& command, ProbeOptions& options) {
  add_options(command, options.plugins);
  add_options(command, options.cases);
  keep_only_options(
      command, {"--help", "--plugin", "--option", "--launcher", "--python", "--op", "--precision"});
  command.get_option("--plugin")->description("The backend to measure");
  command.get_option("--op")->description("Measure this op; repeatable (default: all)");
  command.add_option("--out", options.out, "The profile to write")->type_name("FILE")->required();
  add_time_limit(command, "--timeout", options.timeout, "The deadline of one call (default: 60)");
}

void add_options(CLI::App& command, RecordOptions& options) {
  add_options(command, options.cases);
  keep_only_options(command, {"--help", "CASES", "--filter", "--case", "--op", "--tag",
                              "--skip-tag", "--seed", "--reference-timeout"});
  command.get_option("CASES")->description("Case files or folders")->required();
  add_out(command, options.out, "The folder for the cases");
}

void add_options(CLI::App& command, ImportOptions& options) {
  command.add_option("PATHS", options.paths, "ONNX test folders, trees of them, or model files")
      ->type_name("")
      ->take_all()
      ->required();
  add_out(command, options.out, "The folder for the cases");
  add_model_options(command, options.dimensions, options.must_be_complete);
}

void add_options(CLI::App& command, ExportOptions& options) {
  add_options(command, options.cases);
  command.remove_option(command.get_option("--jobs"));
  command.get_option("CASES")->description("Case files or folders")->required();
  command.get_option("--precision")->description("Repeatable (default: each case's finest)");
  add_out(command, options.out, "The folder for the tests");
}

void add_options(CLI::App& command, ModelOptions& options) {
  command.add_option("MODEL", options.path, "An .onnx file, or a test folder")
      ->type_name("")
      ->required();
  add_repeatable(command, "--input", options.inputs, "[NAME=]FILE",
                 ".npy, .npz, .pb or a folder of test data; repeatable (default: the test data "
                 "beside the model, or else drawn)");
  add_model_options(command, options.dimensions, options.must_be_complete);
  add_options(command, options.run);
  command.remove_option(command.get_option("CASES"));
  command.remove_option(command.get_option("--view"));
  command.get_option("--jobs")->description("Precisions of one node at a time (default: 1)");
  command.get_option("--save-failures")->description("Findings are always saved");
  add_shrink_time(command, options.shrink_seconds);
}

void add_options(CLI::App& command, DiffOptions& options) {
  command.add_option("OLD", options.before, "A report folder")->type_name("")->required();
  command.add_option("NEW", options.after, "A later one")->type_name("")->required();
  command.add_option("--show", options.most_examples, "Results listed of each kind (default: 20)")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000'000).description(""));
}

void add_options(CLI::App& command, FolderOptions& options) {
  command.add_option("DIRS", options.folders, "Report folders")
      ->type_name("")
      ->take_all()
      ->required();
  add_out(command, options.out, "The folder to write");
}

void add_options(CLI::App& command, ExpectOptions& options) {
  add_options(command, options.folder);
  command.add_option("--out", options.out, "The file to write or refresh")
      ->type_name("FILE")
      ->required();
  command.add_option("--plugin", options.plugin, "Whose findings, if the run had several plugins")
      ->type_name("LABEL");
  command.add_option("--reason", options.reason, "For the new entries")->type_name("TEXT");
  command.add_flag("--prune", options.prunes, "Also drop entries that match no result");
  command.add_flag("--keep", options.keeps, "Only add entries, as from a run with another seed")
      ->excludes("--prune");
}

void add_options(CLI::App& command, DoctorOptions& options) {
  command.add_option("--python", options.python, "The interpreter to try first")->type_name("PATH");
}

void add_options(CLI::App& command, OpsOptions& options) {
  command.add_option("NAMES", options.names, "Ops to describe in full")->type_name("")->take_all();
  command.add_flag("--markdown", options.markdown, "Write the op manual");
  command.add_flag("--schema", options.schema, "Write the JSON Schema of case files");
  command.add_flag("--json", options.json, "Write every op's operands and attributes as JSON");
  command.add_flag("--refusals", options.refusals, "Write cases that break the ops' constraints");
}

void add_options(CLI::App& command, ProfileOptions& options) {
  CLI::Option* profiles =
      command
          .add_option("PROFILES", options.profiles, "Files or names, which add up in this order")
          ->type_name("")
          ->take_all();
  command.add_flag("--json", options.json, "Write them as one file that includes no other")
      ->needs(profiles);
  command.add_flag("--schema", options.schema, "Write the JSON Schema of profiles")
      ->excludes(profiles);
}

void add_options(CLI::App& command, ListOptions& options) {
  add_options(command, options.cases);
  keep_only_options(command,
                    {"--help", "CASES", "--filter", "--case", "--op", "--tag", "--skip-tag"});
}

void add_options(CLI::App& command, NewPluginOptions& options) {
  add_options(command, options.folder);
  command.add_flag("--python", options.in_python, "Write it in Python, and not in C");
}

void add_options(CLI::App& command, std::string& folder) {
  command.add_option("DIR", folder, "The folder")->type_name("")->required();
}

}  // namespace opconform::cli
