// The commands that no run needs, as the main program has them. They would add a fifth to the build
// before the first report, so it hands them to a twin that links the real ones.
#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"

namespace opconform::cli {
namespace {

[[noreturn]] void hand_to_tools(const std::vector<std::string>& words) {
  hand_over(tools_program_path(), words,
            "scripts/run builds only what a run needs. For the rest, run scripts/build");
}

}  // namespace

Outcome audit_command(const AuditOptions& options) { hand_to_tools(options.command); }
Outcome bench_command(const BenchOptions& options) { hand_to_tools(options.run.command); }
Outcome fuzz_command(const FuzzOptions& options) { hand_to_tools(options.run.command); }
Outcome probe_command(const ProbeOptions& options) { hand_to_tools(options.command); }
Outcome refusals_command(const OpsOptions& options) { hand_to_tools(options.command); }

}  // namespace opconform::cli
