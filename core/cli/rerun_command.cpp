#include "core/cli/rerun_command.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/cases/plain_names.hpp"
#include "core/cli/installation.hpp"
#include "core/cli/settings.hpp"
#include "core/report/escape.hpp"

namespace opconform::cli {
namespace {

namespace fs = std::filesystem;

fs::path from_anywhere(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

std::string option_words(const char* name, const std::string& value) {
  return fmt::format(" --{}{}{}", name, value.starts_with('-') ? "=" : " ", shell_word(value));
}

std::string case_words(const Result& result, const RunSettings& settings) {
  std::string files = " " + shell_word(from_anywhere(result.file).string());
  std::string choice = option_words("case", result.case_name);
  if (!result.after) return files + choice + option_words("precision", *result.precision);
  if (result.after->file != result.file)
    files.insert(0, " " + shell_word(from_anywhere(result.after->file).string()));
  if (result.after->case_name != result.case_name)
    choice.insert(0, option_words("case", result.after->case_name));
  for (const Precision precision : settings.precisions)
    choice += option_words("precision", std::string(name_of(precision)));
  return files + choice;
}

std::string plugin_words(const PluginChoice& plugin) {
  const bool is_bundled = bundled_plugin(plugin.label) == plugin.path;
  const bool needs_label = fs::path(plugin.path).stem() != plugin.label;
  std::string words = option_words(
      "plugin", is_bundled ? plugin.label : (needs_label ? plugin.label + "=" : "") + plugin.path);
  for (const wire::Option& option : plugin.options)
    words +=
        option_words("option", fmt::format("{}.{}={}", plugin.label, option.key, option.value));
  return words;
}

}  // namespace

std::string rerun_command(const Result& result, const RunOptions& options,
                          const RunSettings& settings) {
  const PluginChoice& plugin =
      *std::ranges::find(settings.plugins, *result.plugin, &PluginChoice::label);
  std::string command = shell_word(program_path().string()) + " run" +
                        case_words(result, settings) + plugin_words(plugin);
  const auto add = [&](const char* name, const std::string& value) {
    command += option_words(name, value);
  };
  if (!options.plugins.launcher.empty()) add("launcher", options.plugins.launcher);
  const std::string python = choose_python(options.plugins);
  if (!python.empty() && is_in_python(plugin.path)) add("python", python);
  for (const std::string& form : options.cases.views) add("view", form);
  if (settings.seed != 0) add("seed", std::to_string(settings.seed));
  if (!settings.scales_timeout) add("timeout", number_text(settings.timeout.count()));
  if (settings.repeats > 1) add("repeat", std::to_string(settings.repeats));
  for (const ProfileFile& file : plugin.profile_files)
    add("profile", plugin.label + "=" + file.name);
  for (const std::string& name : options.leniencies_off) add("no-leniency", name);
  // The jobs decide how many threads a plugin gets, but two cases must share one worker.
  add("jobs", result.after ? "1" : std::to_string(settings.jobs));
  const fs::path folder = from_anywhere(options.out);
  add("out", folder.filename() == "rerun" ? folder : folder / "rerun");
  return command;
}

void add_probe_command(const PluginChoice& plugin, const RunOptions& options,
                       PluginRecord& record) {
  const std::string file = file_stem(plugin.label) + "-profile.json";
  const std::string& launcher = options.plugins.launcher;
  const std::string python = is_in_python(plugin.path) ? choose_python(options.plugins) : "";
  record.probe_command = shell_word(program_path().string()) + " probe" + plugin_words(plugin) +
                         (launcher.empty() ? "" : option_words("launcher", launcher)) +
                         (python.empty() ? "" : option_words("python", python)) +
                         option_words("out", file);
  record.probed_option = option_words("profile", plugin.label + "=" + file).substr(1);
}

}  // namespace opconform::cli
