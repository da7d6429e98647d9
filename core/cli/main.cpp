// The program's entry point: parses the command line and calls one command.
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "core/cli/options.hpp"
#include "core/cli/shell_help.hpp"
#include "core/report/escape.hpp"

namespace opconform::cli {
namespace {

// The other commands leave what they make in files, and report a failure to write those.
bool only_prints(const CLI::App* command) {
  const std::string& name = command->get_name();
  constexpr auto names = std::to_array<std::string_view>(
      {"completions", "diff", "doctor", "list", "manpage", "ops", "plugins", "profile"});
  return std::ranges::count(names, name) > 0;
}

void require_output_written() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the standard output");
}

class CommandLine {
 public:
  CommandLine()
      : app_("Runs operator test cases on backend plugins, and reports the differences.",
             "opconform") {
    app_.set_version_flag("--version", "opconform " OPCONFORM_VERSION);
    app_.footer(
        "Exit codes: 0 no finding; 1 a finding about a backend; 2 the run cannot be trusted.");
    app_.option_defaults()->take_last();
    app_.require_subcommand(0, 1);
  }

  template <typename Options>
  void add(const char* name, const char* help, Outcome (*command)(const Options&),
           Options defaults = {}) {
    const auto options = std::make_shared<Options>(std::move(defaults));
    CLI::App* subcommand = app_.add_subcommand(name, help);
    add_options(*subcommand, *options);
    subcommand->callback([this, command, options] { outcome_ = command(*options); });
  }

  void add_shell_help() {
    app_.add_subcommand("manpage", "Print the man page")->callback([this] {
      print(man_page(app_));
    });
    CLI::App* completions = app_.add_subcommand("completions", "Print a shell's completion script");
    completions->add_option("SHELL", shell_, "bash, zsh or fish")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));
    completions->callback([this] { print(completion_script(app_, shell_)); });
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& help_or_version) {
      const int code = app_.exit(help_or_version);
      require_output_written();
      return code;
    } catch (const CLI::ParseError& error) {
      throw std::invalid_argument(std::string(error.what()) + " (see opconform --help)");
    }
    if (app_.get_subcommands().empty()) std::fputs(app_.help().c_str(), stderr);
    if (std::ranges::any_of(app_.get_subcommands(), only_prints)) require_output_written();
    return static_cast<int>(outcome_);
  }

 private:
  void print(const std::string& text) {
    std::fputs(text.c_str(), stdout);
    outcome_ = Outcome::clean;
  }

  CLI::App app_;
  std::string shell_;
  Outcome outcome_ = Outcome::untrusted;
};

Outcome ops_or_refusals(const OpsOptions& options) {
  return options.refusals ? refusals_command(options) : ops_command(options);
}

int run_command_line(int argc, char** argv) {
  const RunOptions run{.command = {argv, argv + argc}};
  CommandLine line;
  line.add("run", "Run cases on plugins, and write a report folder", run_command, run);
  line.add("check", "Validate cases without running a backend", check_command);
  line.add("record", "Write cases again, with all their values spelt out", record_command);
  line.add("import-onnx", "Turn ONNX tests, or a model's nodes, into cases", import_command,
           {.command = run.command});
  line.add("export-onnx", "Write cases as ONNX test folders", export_command,
           {.command = run.command});
  line.add("model", "Run an ONNX model layer by layer, and find the first wrong one", model_command,
           {run});
  line.add("fuzz", "Draw new cases, and shrink and save each finding", fuzz_command, {run});
  line.add("audit", "Show that the suite catches deliberate faults", audit_command,
           {.command = run.command});
  line.add("probe", "Measure how a backend computes, and write its profile", probe_command,
           {.command = run.command});
  line.add("bench", "Run cases, and time those that pass", bench_command, {run});
  line.add("sweep", "Try every 16-bit input of the ops of one operand", sweep_command, {run});
  line.add("diff", "Compare two report folders; exit 1 on a regression", diff_command);
  line.add("merge", "Join the shards of one run", merge_command);
  line.add("history", "Build the trend site from many report folders", history_command);
  line.add("expect", "Write or refresh a file of known findings from a run", expect_command);
  line.add("report", "Make a report folder's pages again", report_command);
  line.add("plugins", "List backends with their devices", plugins_command);
  line.add("ops", "List ops with their operands, or describe the named ones", ops_or_refusals,
           {.command = run.command});
  line.add("profile", "List the bundled profiles, or tell one in plain words", profile_command);
  line.add("list", "Print the name and file of each selected case, as JSON lines", list_command);
  line.add("new-plugin", "Write a plugin that passes Relu, to start from", new_plugin_command);
  line.add("doctor", "Tell what is installed, and how to get what is missing", doctor_command);
  line.add_shell_help();
  return line.run(argc, argv);
}

}  // namespace
}  // namespace opconform::cli

int main(int argc, char** argv) try {
  // An ignored SIGCHLD is inherited, and would take the workers' exit statuses from us.
  std::signal(SIGCHLD, SIG_DFL);
  return opconform::cli::run_command_line(argc, argv);
} catch (const std::bad_alloc&) {
  std::fputs("error: opconform ran out of memory, outside the work on any one case\n", stderr);
  return static_cast<int>(opconform::Outcome::untrusted);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", opconform::printable(error.what()).c_str());
  return static_cast<int>(opconform::Outcome::untrusted);
}
