#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "core/cases/place.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"
#include "core/cli/settings.hpp"
#include "core/report/escape.hpp"
#include "core/results/report_folder.hpp"

namespace opconform::cli {
namespace {

namespace fs = std::filesystem;

// It serves as a file name, a CMake target and the inside of a C string.
std::string plugin_name_for(const fs::path& folder) {
  std::string name = fs::weakly_canonical(folder / "x").parent_path().filename();
  const auto is_odd = [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; };
  std::ranges::replace_if(name, is_odd, '_');
  const bool is_reserved = name == "all" || name == "clean" || name == "help" || name == "test" ||
                           name == "install" || name == "package";
  return name.empty() || name[0] == '-' || is_reserved ? "my_" + name : name;
}

std::string replaced(std::string text, const std::string& mark, const std::string& with) {
  for (size_t at = 0; (at = text.find(mark, at)) != std::string::npos; at += with.size())
    text.replace(at, mark.size(), with);
  return text;
}

using ProjectFiles = std::vector<std::pair<fs::path, std::string>>;

std::string example_text(const fs::path& file, const std::string& name) {
  return replaced(read_file(bundled_data("examples") / file, size_t{1} << 20U), "first_plugin",
                  name);
}

ProjectFiles c_project(const std::string& name) {
  // With its own copy of the header, the project builds on a machine that lacks opconform.
  return {{"CMakeLists.txt", example_text("first-plugin/CMakeLists.txt", name)},
          {"plugin.c", example_text("first-plugin/plugin.c", name)},
          {
              "include/opconform/abi.h",
#include "abi.h.inc"
          }};
}

void write_project(const fs::path& root, const ProjectFiles& files) {
  for (const auto& [file, text] : files) {
    if (fs::exists(fs::symlink_status(root / file)))
      throw std::invalid_argument((root / file).string() + " exists, and would be overwritten");
  }
  for (const auto& file : files) {
    make_report_folder((root / file.first).parent_path());
    replace_file(root / file.first, [&](std::ostream& out) { out << file.second; });
  }
}

}  // namespace

Outcome new_plugin_command(const NewPluginOptions& options) {
  const fs::path root = fs::absolute(options.folder).lexically_normal();
  const std::string name = plugin_name_for(root);
  const std::string folder = shell_word(root.string());
  const std::string program = shell_word(program_path().string());
  if (options.in_python) {
    write_project(root, {{name + ".py", example_text("python-plugin/first_plugin.py", name)}});
    const std::string python = choose_python({});
    fmt::print(
        "Wrote the plugin {0}. Test it with:\n"
        "  cd {1}\n"
        "  {2} run --plugin {0}.py --op Relu --op LeakyRelu{3}\n",
        name, folder, program, python.empty() ? "" : " --python " + shell_word(python));
    return Outcome::clean;
  }
  write_project(root, c_project(name));
  fmt::print(
      "Wrote the plugin {0}. Build and test it with:\n"
      "  cd {1}\n"
      "  cmake -S . -B build && cmake --build build\n"
      "  {2} run --plugin build/{0}.so --op Relu\n",
      name, folder, program);
  return Outcome::clean;
}

}  // namespace opconform::cli
