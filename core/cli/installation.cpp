#include "core/cli/installation.hpp"

#include <algorithm>

namespace opconform::cli {
namespace {

namespace fs = std::filesystem;

fs::path prefix() { return program_path().parent_path().parent_path(); }
fs::path plugin_folder() { return prefix() / "lib" / "opconform"; }

}  // namespace

fs::path program_path() {
  static const fs::path path = fs::read_symlink("/proc/self/exe");
  return path;
}

fs::path worker_path() { return program_path().parent_path() / "opconform-worker"; }
fs::path importer_path() { return program_path().parent_path() / "opconform-import-onnx"; }
fs::path bundled_cases() {
  return fs::weakly_canonical(prefix() / "share" / "opconform" / "cases");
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
