#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "core/cases/place.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"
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

}  // namespace

Outcome new_plugin_command(const std::string& folder) {
  const fs::path root = fs::absolute(folder).lexically_normal();
  const std::string name = plugin_name_for(root);
  const fs::path model = bundled_data("examples") / "first-plugin";
  const auto text_of = [&](const char* file) {
    return replaced(read_file(model / file, size_t{1} << 20U), "first_plugin", name);
  };
  // With its own copy of the header, the project builds on a machine that lacks opconform.
  const std::vector<std::pair<fs::path, std::string>> files{
      {"CMakeLists.txt", text_of("CMakeLists.txt")},
      {"plugin.c", text_of("plugin.c")},
      {
          "include/opconform/abi.h",
#include "abi.h.inc"
      }};
  for (const auto& [file, text] : files) {
    if (fs::exists(fs::symlink_status(root / file)))
      throw std::invalid_argument((root / file).string() + " exists, and would be overwritten");
  }
  make_report_folder(root / "include" / "opconform");
  for (const auto& file : files)
    replace_file(root / file.first, [&](std::ostream& out) { out << file.second; });
  fmt::print(
      "Wrote the plugin {0}. Build and test it with:\n"
      "  cd {1}\n"
      "  cmake -S . -B build && cmake --build build\n"
      "  {2} run --plugin build/{0}.so --op Relu\n",
      name, shell_word(root.string()), shell_word(program_path().string()));
  return Outcome::clean;
}

}  // namespace opconform::cli
