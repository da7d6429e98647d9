// What this installation can run, and for each part that it cannot, the cause and the remedy.
#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"
#include "core/cli/settings.hpp"
#include "core/report/escape.hpp"

namespace opconform::cli {
namespace {

namespace fs = std::filesystem;

struct OptionalPlugin {
  std::string_view name;
  /// What it is built on, and the command that installs that and builds the plugin.
  std::string_view library;
  std::string_view build_command;
  /// For one that is there and does not open.
  std::string_view repair_command;
};

constexpr auto known_plugins = std::to_array<OptionalPlugin>({
    {"reference", "", "scripts/build", ""},
    {"cpu", "", "scripts/build", "sudo apt-get install libtbb12 libhwy-dev"},
    {"opencl", "OpenCL", "sudo apt-get install opencl-headers ocl-icd-opencl-dev && scripts/build",
     "sudo apt-get install pocl-opencl-icd    # or the device's own OpenCL driver"},
    {"emulated", "", "scripts/build", ""},
    {"faulty", "", "scripts/build", ""},
    {"clblast", "CLBlast", "sudo apt-get install libclblast-dev && scripts/build",
     "sudo apt-get install libclblast1 pocl-opencl-icd"},
    {"onednn", "oneDNN", "sudo apt-get install libdnnl-dev && scripts/build",
     "sudo apt-get install libdnnl-dev"},
    {"onnxruntime", "ONNX Runtime",
     "micromamba create -p ~/ort -c conda-forge onnxruntime-cpp && "
     "scripts/build build -DONNXRUNTIME_ROOT=$HOME/ort",
     ""},
    {"ggml", "ggml",
     "micromamba create -p ~/ggml -c conda-forge llama.cpp && "
     "scripts/build build -DGGML_ROOT=$HOME/ggml",
     ""},
});

void print_found(std::string_view name, const std::string& what) {
  fmt::print("  found    {:<12} {}\n", printable(std::string(name)), printable(what));
}

void print_missing(std::string_view name, std::string cause, std::string_view command) {
  cause.erase(cause.find_last_not_of('\n') + 1);
  fmt::print("  missing  {:<12} {}\n", printable(std::string(name)), printable(cause));
  if (!command.empty()) fmt::print("{:24}run: {}\n", "", printable(std::string(command)));
}

// Alone in a worker, so that one which crashes or hangs hides no other.
PluginRecord try_plugin(const std::string& plugin, const std::string& python = "") {
  const PluginOptions options{.python = python};
  Runner runner({.plugins = choose_plugins(options, {plugin}), .worker = choose_worker(options)});
  PluginRecord record = runner.plugins().front();
  runner.close();
  return record;
}

bool is_ready(const PluginRecord& plugin) { return plugin.state == PluginState::ready; }

std::string version_and_device(const PluginRecord& plugin) {
  return plugin.version + (plugin.version.empty() || plugin.device.empty() ? "" : ", ") +
         plugin.device;
}

bool check_plugin(const OptionalPlugin& plugin) {
  const std::string name(plugin.name);
  if (!fs::exists(bundled_plugin(name))) {
    const std::string needs =
        plugin.library.empty() ? "" : fmt::format("; it needs {}", plugin.library);
    print_missing(name, "it was not built or installed" + needs, plugin.build_command);
    return false;
  }
  const PluginRecord record = try_plugin(name);
  if (is_ready(record)) {
    print_found(name, version_and_device(record));
  } else {
    print_missing(name, record.reason,
                  plugin.repair_command.empty() ? plugin.build_command : plugin.repair_command);
  }
  return is_ready(record);
}

// The one that a run would take, and then each other python3 on the PATH.
std::vector<std::string> find_pythons(const std::string& chosen) {
  std::vector<std::string> pythons;
  if (!chosen.empty()) pythons.push_back(chosen);
  std::set<fs::path> folders;
  std::error_code missing;
  folders.insert(fs::canonical(fs::path(chosen).parent_path(), missing));
  const char* path = std::getenv("PATH");
  std::istringstream entries(path != nullptr ? path : "");
  for (std::string folder; std::getline(entries, folder, ':');) {
    const fs::path python = fs::path(folder) / "python3";
    if (fs::exists(python, missing) && folders.insert(fs::canonical(folder, missing)).second)
      pythons.push_back(python);
  }
  return pythons;
}

bool check_python(const std::string& python, bool is_default) {
  const PluginRecord record =
      try_plugin(bundled_data("examples") / "python-plugin/first_plugin.py", python);
  const std::string name = is_default ? "default" : "other";
  if (is_ready(record)) {
    print_found(name, python);
    return true;
  }
  const std::string_view before_output = "its last output: ";
  const size_t at = record.reason.find(before_output);
  print_missing(name,
                at == std::string::npos ? python + ": " + record.reason
                                        : record.reason.substr(at + before_output.size()),
                shell_word(python) + " -m pip install .    # in opconform's folder, or its wheel");
  return false;
}

void check_python_backend(const std::string& name, const std::string& python, bool runs_plugins) {
  const std::string install = fmt::format("{} -m pip install {}", shell_word(python), name);
  if (!runs_plugins) return print_missing(name, "the default Python runs no plugin", install);
  const PluginRecord record = try_plugin(name, python);
  if (is_ready(record)) return print_found(name, version_and_device(record));
  print_missing(name, record.reason.substr(0, record.reason.find(": pip install")), install);
}

void check_pythons(const DoctorOptions& options) {
  fmt::print("\nPythons\n");
  const std::vector<std::string> pythons = find_pythons(choose_python({.python = options.python}));
  if (pythons.empty())
    return print_missing("default", "no python3 is on the PATH", "sudo apt-get install python3");
  const bool runs_plugins = check_python(pythons.front(), true);
  for (const std::string& python : std::span(pythons).subspan(1)) check_python(python, false);
  fmt::print("\nPlugins in Python\n");
  for (const std::string_view name : python_backends)
    check_python_backend(std::string(name), pythons.front(), runs_plugins);
}

void check_tool_commands() {
  if (fs::exists(tools_program_path())) return print_found("tools", "audit, bench, fuzz and probe");
  print_missing("tools", "audit, bench, fuzz and probe were not built", "scripts/build");
}

void check_onnx_commands() {
  if (fs::exists(onnx_program_path()))
    return print_found("onnx", "model, import-onnx and export-onnx");
  print_missing("onnx", "model, import-onnx and export-onnx were not built or installed",
                "sudo apt-get install libonnx-dev libprotobuf-dev libminizip-dev && scripts/build");
}

}  // namespace

Outcome doctor_command(const DoctorOptions& options) {
  fmt::print("opconform {} at {}\n\nPlugins and their devices\n", OPCONFORM_VERSION,
             printable(program_path().string()));
  bool can_run = true;
  for (const OptionalPlugin& plugin : known_plugins) {
    const bool is_found = check_plugin(plugin);
    if (plugin.name == "reference" || plugin.name == "cpu") can_run = can_run && is_found;
  }
  check_pythons(options);
  fmt::print("\nCommands\n");
  check_tool_commands();
  check_onnx_commands();
  return can_run ? Outcome::clean : Outcome::untrusted;
}

}  // namespace opconform::cli
