#include "core/cli/installation.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <unistd.h>

namespace opconform::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* onnx_program_name = "opconform-onnx";
constexpr const char* tools_program_name = "opconform-tools";

// An installation may name its folders otherwise than the build tree does.
fs::path beside_program(const char* as_installed, const char* as_built) {
  const fs::path here = program_path().parent_path();
  return (here / (fs::exists(here / as_installed) ? as_installed : as_built)).lexically_normal();
}

fs::path plugin_folder() { return beside_program(OPCONFORM_BIN_TO_PLUGINS, "../lib/opconform"); }

}  // namespace

fs::path program_path() {
  static const fs::path path = fs::read_symlink("/proc/self/exe");
  const bool is_twin =
      path.filename() == onnx_program_name || path.filename() == tools_program_name;
  return is_twin ? path.parent_path() / "opconform" : path;
}

fs::path worker_path() { return program_path().parent_path() / "opconform-worker"; }
fs::path onnx_program_path() { return program_path().parent_path() / onnx_program_name; }
fs::path tools_program_path() { return program_path().parent_path() / tools_program_name; }

void hand_over(const fs::path& twin, std::vector<std::string> words, const std::string& remedy) {
  if (!fs::exists(twin)) throw std::runtime_error(twin.string() + " is missing. " + remedy);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execv(twin.c_str(), arguments.data());
  throw std::system_error(errno, std::generic_category(), "cannot start " + twin.string());
}

fs::path bundled_data(const std::string& name) {
  return fs::weakly_canonical(beside_program(OPCONFORM_BIN_TO_DATA, "../share/opconform") / name);
}
fs::path bundled_plugin(const std::string& name) { return plugin_folder() / (name + ".so"); }

std::vector<std::string> bundled_plugin_names() {
  std::vector<std::string> names;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(plugin_folder(), missing)) {
    if (entry.path().extension() == ".so") names.push_back(entry.path().stem());
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace opconform::cli
