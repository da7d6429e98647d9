// The commands that read or write ONNX, as the main program has them. Loading protobuf would cost
// every other command about 3 ms, so it hands them to a twin that links the real ones.
#include <cerrno>
#include <system_error>

#include <unistd.h>

#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"

namespace opconform::cli {
namespace {

[[noreturn]] void hand_over(std::vector<std::string> words) {
  const std::string twin = onnx_program_path();
  if (!std::filesystem::exists(twin)) {
    throw std::runtime_error(
        twin +
        " is missing. It is in the package opconform-onnx. From source, it is built only where "
        "CMake finds ONNX, Protobuf and minizip: install them "
        "(on Debian, libminizip-dev, libonnx-dev and libprotobuf-dev), then run "
        "scripts/build");
  }
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execv(twin.c_str(), arguments.data());
  throw std::system_error(errno, std::generic_category(), "cannot start " + twin);
}

}  // namespace

Outcome import_command(const ImportOptions& options) { hand_over(options.command); }
Outcome export_command(const ExportOptions& options) { hand_over(options.command); }
Outcome model_command(const ModelOptions& options) { hand_over(options.run.command); }

}  // namespace opconform::cli
