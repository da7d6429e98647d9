#include "core/cli/recorder.hpp"

#include <algorithm>
#include <ctime>

#include <fmt/core.h>
#include <sys/utsname.h>

#include "core/cli/installation.hpp"
#include "core/report/escape.hpp"
#include "core/report/report.hpp"

namespace opconform::cli {
namespace {

namespace fs = std::filesystem;

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts));
  return text.data();
}

std::string host_description() {
  utsname host{};
  uname(&host);
  return fmt::format("{} ({} {}, {})", host.nodename, host.sysname, host.release, host.machine);
}

RunRecord new_record(const RunOptions& options, const RunSettings& settings, const Plan& plan) {
  RunRecord record{.version = OPCONFORM_VERSION,
                   .command = options.command,
                   .started = utc_now(),
                   .host = host_description(),
                   .seed = settings.seed,
                   .cases_hash = fmt::format("{:016x}", plan.hash),
                   .case_count = plan.case_count};
  for (const Precision precision : settings.precisions)
    record.precisions.emplace_back(name_of(precision));
  return record;
}

// In this order, no moment shows the last run's verdict beside the new run's results.
const fs::path& open_folder(const fs::path& folder, const RunRecord& record) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw std::system_error(error, "cannot make the report folder " + folder.string());
  remove_reports(folder);
  write_run_record(folder, record);
  return folder;
}

}  // namespace

Recorder::Recorder(const RunOptions& options, RunSettings settings, const Plan& plan)
    : settings_(std::move(settings)),
      folder_(options.out),
      record_(new_record(options, settings_, plan)),
      log_(open_folder(folder_, record_)),
      terminal_(plan.case_count) {
  for (const Result& result : plan.invalid) add(result);
}

void Recorder::set_plugins(const std::vector<PluginRecord>& plugins,
                           const std::vector<std::string>& warnings) {
  record_.plugins = plugins;
  record_.warnings = warnings;
  write_run_record(folder_, record_);
  for (const std::string& warning : warnings) terminal_.warn(warning);
}

void Recorder::add(Result result) {
  if (is_finding(result.verdict) || result.verdict == Verdict::inconclusive)
    result.rerun = rerun_command(result);
  log_.append(result);
  tally_.add(result);
  terminal_.show(result);
}

Outcome Recorder::finish() {
  record_.seconds = Seconds(Clock::now() - start_).count();
  record_.complete = true;
  write_run_record(folder_, record_);
  const Report report(folder_);
  write_reports(report);
  terminal_.finish(report);
  return report.conclusion.outcome;
}

// It works from any folder, and leaves this run's report alone.
std::string Recorder::rerun_command(const Result& result) const {
  const PluginChoice& plugin =
      *std::ranges::find(settings_.plugins, *result.plugin, &PluginChoice::label);
  const bool is_bundled = bundled_plugin(plugin.label) == plugin.path;
  const bool needs_label = fs::path(plugin.path).stem() != plugin.label;
  std::string command = shell_word(program_path().string()) + " run " +
                        shell_word(fs::absolute(result.file).lexically_normal().string());
  const auto add_option = [&](const char* name, const std::string& value) {
    command +=
        fmt::format(" --{}{}{}", name, value.starts_with('-') ? "=" : " ", shell_word(value));
  };
  add_option("case", result.case_name);
  add_option("plugin",
             is_bundled ? plugin.label : (needs_label ? plugin.label + "=" : "") + plugin.path);
  for (const wire::Option& option : plugin.options) {
    add_option("option", fmt::format("{}.{}={}", plugin.label, option.key, option.value));
  }
  add_option("precision", *result.precision);
  if (settings_.seed != 0) add_option("seed", std::to_string(settings_.seed));
  if (settings_.timeout != RunSettings{}.timeout)
    add_option("timeout", number_text(settings_.timeout.count()));
  if (settings_.repeats > 1) add_option("repeat", std::to_string(settings_.repeats));
  add_option("jobs", std::to_string(settings_.jobs));  // It decides how many threads a plugin gets.
  const fs::path folder = fs::absolute(folder_).lexically_normal();
  add_option("out", folder.filename() == "rerun" ? folder : folder / "rerun");
  return command;
}

}  // namespace opconform::cli
