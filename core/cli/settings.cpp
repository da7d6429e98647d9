#include "core/cli/settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include <fmt/format.h>
#include <tbb/info.h>

#include "core/cases/names.hpp"
#include "core/cli/installation.hpp"
#include "core/report/escape.hpp"
#include "core/report/terminal.hpp"

namespace opconform::cli {
namespace {

namespace fs = std::filesystem;

std::string label_for(const fs::path& library) {
  if (library.extension() == ".py") return library.stem();
  const std::string name = library.filename();
  return name.substr(0, name.find(".so"));
}

// The label of "[LABEL=]TARGET", or an empty one, and the target.
std::pair<std::string, std::string> split_label(const std::string& word, std::string_view usage) {
  // A path may have an "=" of its own, but then a "/" comes first.
  const size_t equals = word.find('=');
  const bool has_label = equals < word.find('/') && !fs::is_regular_file(word);
  const std::string target = has_label ? word.substr(equals + 1) : word;
  if (target.empty() || (has_label && equals == 0))
    throw std::invalid_argument(fmt::format("{}, not \"{}\"", usage, word));
  return {has_label ? word.substr(0, equals) : "", target};
}

PluginChoice choose_plugin(const std::string& word, bool named, bool is_elsewhere) {
  const auto [label, target] = split_label(word, "--plugin takes [LABEL=]NAME_OR_PATH");
  fs::path path = bundled_plugin(target);
  if (target.find('/') != std::string::npos || target.find(".so") != std::string::npos ||
      target.ends_with(".py")) {
    path = fs::absolute(target).lexically_normal();
  } else if (is_elsewhere || is_in_python(target)) {
    path = target;  // The worker looks among its own.
  } else if (named && !fs::exists(path)) {
    std::vector<std::string> names = bundled_plugin_names();
    names.insert(names.end(), python_backends.begin(), python_backends.end());
    throw std::invalid_argument(unknown_word("plugin", target, names) +
                                " (give any other by its path)");
  }
  return {label.empty() ? label_for(path) : label, path, {}, named};
}

void give_option(const std::string& word, std::vector<PluginChoice>& plugins) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos || equals == 0) {
    throw std::invalid_argument(fmt::format("--option takes [LABEL.]KEY=VALUE, not \"{}\"", word));
  }
  const wire::Option option{word.substr(0, equals), word.substr(equals + 1)};
  PluginChoice* addressee = nullptr;
  std::vector<std::string> labels;
  for (PluginChoice& plugin : plugins) {
    labels.push_back(plugin.label);
    const bool is_longer = addressee == nullptr || plugin.label.size() > addressee->label.size();
    if (option.key.starts_with(plugin.label + ".") && is_longer) addressee = &plugin;
  }
  if (addressee != nullptr) {
    addressee->options.push_back({option.key.substr(addressee->label.size() + 1), option.value});
  } else if (const size_t dot = option.key.find('.'); dot != std::string::npos) {
    throw std::invalid_argument("--option: " +
                                unknown_word("label", option.key.substr(0, dot), labels));
  } else {
    for (PluginChoice& plugin : plugins) plugin.options.push_back(option);
  }
}

bool names_worker(const std::string& launcher) {
  return launcher.find(worker_path().filename()) != std::string::npos;
}

void give_profile(const std::string& word, std::vector<PluginChoice>& plugins) {
  const auto [label, target] = split_label(word, "--profile takes [LABEL=]FILE_OR_NAME");
  std::vector<std::string> labels;
  labels.reserve(plugins.size());
  for (const PluginChoice& plugin : plugins) labels.push_back(plugin.label);
  if (!label.empty() && std::ranges::count(labels, label) == 0)
    throw std::invalid_argument("--profile: " + unknown_word("label", label, labels));
  const ProfileFile file = load_profile(target, bundled_data("profiles"));
  for (PluginChoice& plugin : plugins) {
    if (!label.empty() && plugin.label != label) continue;
    plugin.profile.append(file.profile);
    plugin.profile_files.push_back(file);
  }
}

LeniencySet choose_leniencies(const std::vector<std::string>& switched_off) {
  LeniencySet leniencies = LeniencySet::all();
  std::vector<std::string> known = names_of(leniencies);
  known.emplace_back("all");
  for (const std::string& word : switched_off) {
    const auto is_meant = [&](std::string_view name) { return equal_ignoring_case(word, name); };
    if (std::ranges::none_of(known, is_meant))
      throw std::invalid_argument("--no-leniency: " + unknown_word("leniency", word, known));
    for (const LeniencyRow& row : all_leniencies) {
      if (is_meant(row.name) || is_meant("all")) leniencies.remove(row.leniency);
    }
  }
  return leniencies;
}

std::vector<ViewForm> choose_forms(const std::vector<std::string>& words) {
  std::set<ViewForm> forms;
  for (const std::string& word : words) {
    if (!equal_ignoring_case(word, "all")) {
      forms.insert(parse_view_form(word));
      continue;
    }
    for (const std::string_view name : view_form_names) forms.insert(parse_view_form(name));
  }
  return {forms.begin(), forms.end()};
}

// Empty if there is none. A tag is any text, and must not lead out of the folder.
fs::path bundled_set(const std::string& name) {
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(bundled_data("sets"), missing)) {
    if (entry.path().filename() == name) return entry.path();
  }
  return {};
}

// The suite, and each further set that a tag asks for.
std::vector<std::string> bundled_paths(const std::vector<std::string>& tags) {
  std::vector<std::string> paths{bundled_data("cases")};
  for (const std::string& tag : tags) {
    if (const fs::path set = bundled_set(tag); fs::is_directory(set)) paths.push_back(set);
  }
  return paths;
}

Profile refusing_all_but(LeniencySet kept) {
  ProfileRule rule;
  for (const LeniencyRow& row : all_leniencies) {
    if (!kept.has(row.leniency)) rule.leniencies[row.leniency] = false;
  }
  return rule.leniencies.empty() ? Profile{} : Profile{{rule}};
}

}  // namespace

std::vector<PluginChoice> choose_plugins(const PluginOptions& options,
                                         const std::vector<std::string>& defaults) {
  const bool named = !options.plugins.empty();
  std::vector<PluginChoice> plugins;
  for (const std::string& word : named ? options.plugins : defaults) {
    PluginChoice plugin = choose_plugin(word, named, !options.launcher.empty());
    if (std::ranges::count(plugins, plugin.label, &PluginChoice::label) > 0) {
      throw std::invalid_argument(
          fmt::format("two plugins are called {}; tell them apart with --plugin LABEL=NAME_OR_PATH",
                      plugin.label));
    }
    plugins.push_back(std::move(plugin));
  }
  for (const std::string& word : options.options) give_option(word, plugins);
  return plugins;
}

std::vector<Precision> choose_precisions(const CaseOptions& options) {
  std::vector<Precision> asked;
  for (const std::string& word : options.precisions) asked.push_back(parse_precision(word));
  std::vector<Precision> chosen;
  for (const Precision precision : all_precisions) {
    if (asked.empty() || std::ranges::count(asked, precision) > 0) chosen.push_back(precision);
  }
  return chosen;
}

WorkerCommand choose_worker(const PluginOptions& options) {
  using Kind = WorkerCommand::Kind;
  const std::string python = choose_python(options);
  const std::string flags = python.empty() ? "" : " --python " + shell_word(python);
  const std::string ours = " " + shell_word(worker_path().string());
  if (!options.debugger.empty())
    return {{"/bin/sh", "-c", options.debugger + ours + " --debugged" + flags}, Kind::debugged};
  if (options.launcher.empty())
    return {python.empty() ? std::vector{worker_path().string()}
                           : std::vector<std::string>{worker_path(), "--python", python}};
  return {
      {"/bin/sh", "-c", options.launcher + (names_worker(options.launcher) ? "" : ours) + flags},
      Kind::launched};
}

std::string choose_python(const PluginOptions& options) {
  // Another installation's worker has its own paths and its own default.
  if (names_worker(options.launcher)) return options.python;
  const char* by_default = std::getenv("OPCONFORM_PYTHON");
  const std::string python =
      options.python.empty() && by_default != nullptr ? by_default : options.python;
  // Links are not followed: a virtual environment's interpreter is a link to the system's.
  return python.find('/') == std::string::npos ? python : fs::absolute(python).string();
}

bool is_in_python(const std::string& plugin_path) {
  return plugin_path.ends_with(".py") || std::ranges::count(python_backends, plugin_path) > 0;
}

int choose_jobs(const CaseOptions& options) {
  return options.jobs > 0 ? options.jobs : tbb::info::default_concurrency();
}

Selection choose_selection(const CaseOptions& options) {
  Selection selection = options.selection;
  for (std::string& op : selection.ops) {
    if (!is_vendor_op(op)) op = parse_op(op).name;
  }
  selection.forms = choose_forms(options.views);
  for (const std::string& tag : selection.tags) {
    std::ifstream list(bundled_set(tag + ".txt"));
    for (std::string name; std::getline(list, name);) selection.listed.insert(name);
  }
  return selection;
}

Plan plan_cases(const CaseOptions& options) {
  return make_plan(options.paths.empty() ? bundled_paths(options.selection.tags) : options.paths,
                   choose_selection(options));
}

ReferenceDeadline reference_deadline(const CaseOptions& options) {
  return {Seconds(options.reference_timeout), print_progress};
}

RunSettings run_settings(const RunOptions& options) {
  const PluginOptions& plugins = options.plugins;
  const bool is_debugged = !plugins.debugger.empty();
  if (is_debugged && plugins.plugins.size() != 1)
    throw std::invalid_argument("--debug needs exactly one --plugin");
  // This machine's cores say nothing about a board's.
  const bool wants_one_job = is_debugged || (!plugins.launcher.empty() && options.cases.jobs == 0);
  const LeniencySet leniencies = choose_leniencies(options.leniencies_off);
  std::vector<PluginChoice> chosen = choose_plugins(plugins, {"reference", "cpu", "opencl"});
  for (const std::string& word : options.profiles) give_profile(word, chosen);
  for (PluginChoice& plugin : chosen) plugin.profile.append(refusing_all_but(leniencies));
  return {.plugins = std::move(chosen),
          .precisions = choose_precisions(options.cases),
          .worker = choose_worker(plugins),
          .jobs = wants_one_job ? 1 : choose_jobs(options.cases),
          .timeout = options.timeout ? Seconds(*options.timeout) : RunSettings{}.timeout,
          .scales_timeout = !options.timeout,
          .most_hangs = options.most_hangs,
          .seed = options.cases.seed,
          .repeats = options.repeats,
          .leniencies = leniencies,
          .reruns = !options.skips_reruns && !is_debugged,
          .reset_command = plugins.reset};
}

}  // namespace opconform::cli
