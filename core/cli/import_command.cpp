#include <cerrno>
#include <system_error>

#include <unistd.h>

#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"

namespace opconform::cli {

// Loading protobuf would cost every command about 3 ms, so another program takes over from here.
Outcome import_command(const ImportOptions& options) {
  if (!std::filesystem::exists(importer_path())) {
    throw std::runtime_error(
        importer_path().string() +
        " is missing. It is built only where CMake finds ONNX and Protobuf: install them (on "
        "Debian, libonnx-dev and libprotobuf-dev), then configure and build again");
  }
  std::vector<std::string> words{importer_path(), options.out};
  words.insert(words.end(), options.dimensions.begin(), options.dimensions.end());
  words.emplace_back("--");
  words.insert(words.end(), options.paths.begin(), options.paths.end());
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execv(arguments[0], arguments.data());
  throw std::system_error(errno, std::generic_category(), "cannot start " + words[0]);
}

}  // namespace opconform::cli
