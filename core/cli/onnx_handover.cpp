// The commands that read or write ONNX, as the main program has them. Loading protobuf would cost
// every other command about 3 ms, so it hands them to a twin that links the real ones.
#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"

namespace opconform::cli {
namespace {

[[noreturn]] void hand_to_onnx(const std::vector<std::string>& words) {
  hand_over(onnx_program_path(), words,
            "It is in the package opconform-onnx. From source, it is built only where CMake finds "
            "ONNX, Protobuf and minizip: install them (on Debian, libminizip-dev, libonnx-dev and "
            "libprotobuf-dev), then run scripts/build");
}

}  // namespace

Outcome import_command(const ImportOptions& options) { hand_to_onnx(options.command); }
Outcome export_command(const ExportOptions& options) { hand_to_onnx(options.command); }
Outcome model_command(const ModelOptions& options) { hand_to_onnx(options.run.command); }

}  // namespace opconform::cli
