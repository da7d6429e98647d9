// The program's entry point: parses the command line and calls one command.
#include <charconv>
#include <csignal>
#include <cstdio>

#include <CLI/CLI.hpp>

#include "core/cli/commands.hpp"
#include "core/report/escape.hpp"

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

void add_case_options(CLI::App& command, CaseOptions& options) {
  command.add_option("CASES", options.paths, "Case files or folders (default: the bundled suite)")
      ->type_name("");
  add_repeatable(command, "--precision", options.precisions, "P",
                 "fp32, fp16 or bf16; repeatable (default: all three)");
  Selection& selection = options.selection;
  add_repeatable(command, "--filter", selection.globs, "GLOB",
                 "Cases whose name matches; * crosses /");
  add_repeatable(command, "--case", selection.names, "NAME", "The case with exactly this name");
  add_repeatable(command, "--op", selection.ops, "NAME", "Cases with this op, in any node");
  add_repeatable(command, "--tag", selection.tags, "TAG", "Cases with this tag");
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
}

void add_plugin_options(CLI::App& command, PluginOptions& options, const std::string& defaults) {
  add_repeatable(command, "--plugin", options.plugins, "[LABEL=]NAME_OR_PATH",
                 "Repeatable (default: " + defaults + ")");
  add_repeatable(command, "--option", options.options, "[LABEL.]KEY=VALUE",
                 "Passed to one plugin, or to all");
}

void add_run_options(CLI::App& command, RunOptions& options) {
  add_plugin_options(command, options.plugins, "reference, cpu and opencl");
  add_case_options(command, options.cases);
  command.add_option("--out", options.out, "The report folder (default: " + options.out + ")")
      ->type_name("DIR");
  const auto set_timeout = [&](double seconds) {
    if (!(seconds > 0 && seconds <= 1e9))
      throw CLI::ValidationError("--timeout", "must be above 0 and at most 1e9");
    options.timeout = seconds;
  };
  command
      .add_option_function<double>("--timeout", set_timeout,
                                   "The deadline of one case on one plugin (default: 60)")
      ->type_name("SECONDS");
  command.add_option("--repeat", options.repeats, "Run each case N times, to see if results vary")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000).description(""));
}

void add_import_options(CLI::App& command, ImportOptions& options) {
  command.add_option("PATHS", options.paths, "ONNX test folders, trees of them, or model files")
      ->type_name("")
      ->take_all()
      ->required();
  command.add_option("--out", options.out, "The folder for the cases")
      ->type_name("DIR")
      ->required();
  add_repeatable(command, "--dim", options.dimensions, "NAME=N",
                 "The size of a model's symbolic dimension; repeatable");
}

int run(int argc, char** argv) {
  CLI::App app("Runs operator test cases on backend plugins, and reports the differences.",
               "opconform");
  app.set_version_flag("--version", "opconform " OPCONFORM_VERSION);
  app.footer("Exit codes: 0 no finding; 1 a finding about a backend; 2 the run cannot be trusted.");
  app.option_defaults()->take_last();
  app.require_subcommand(0, 1);
  Outcome outcome = Outcome::untrusted;

  RunOptions run_options{.command = {argv, argv + argc}};
  CLI::App* command = app.add_subcommand("run", "Run cases on plugins, and write a report folder");
  add_run_options(*command, run_options);
  command->callback([&] { outcome = run_command(run_options); });

  CaseOptions check_options;
  command = app.add_subcommand("check", "Validate cases without running a backend");
  add_case_options(*command, check_options);
  command->callback([&] { outcome = check_command(check_options); });

  ImportOptions import_options;
  command = app.add_subcommand("import-onnx", "Turn ONNX tests, or a model's nodes, into cases");
  add_import_options(*command, import_options);
  command->callback([&] { outcome = import_command(import_options); });

  PluginOptions plugin_options;
  command = app.add_subcommand("plugins", "List backends with their devices");
  add_plugin_options(*command, plugin_options, "all that come with the program");
  command->callback([&] { outcome = plugins_command(plugin_options); });

  OpsOptions ops_options;
  command = app.add_subcommand("ops", "List ops with their operands, or describe the named ones");
  command->add_option("NAMES", ops_options.names, "Ops to describe in full")->type_name("");
  command->add_flag("--markdown", ops_options.markdown, "Write the op manual");
  command->callback([&] { outcome = ops_command(ops_options); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(std::string(error.what()) + " (see opconform --help)");
  }
  if (app.get_subcommands().empty()) std::fputs(app.help().c_str(), stderr);
  return static_cast<int>(outcome);
}

}  // namespace
}  // namespace opconform::cli

int main(int argc, char** argv) try {
  // An ignored SIGCHLD is inherited, and would take the workers' exit statuses from us.
  std::signal(SIGCHLD, SIG_DFL);
  return opconform::cli::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", opconform::printable(error.what()).c_str());
  return static_cast<int>(opconform::Outcome::untrusted);
}
