#include "core/cli/commands.hpp"
#include "core/cli/recorder.hpp"
#include "core/cli/settings.hpp"

namespace opconform::cli {

Outcome run_command(const RunOptions& options) {
  const RunSettings settings = run_settings(options);
  const Plan plan = plan_cases(options.cases);
  Recorder recorder(options, settings, plan);
  Runner runner(settings);
  recorder.set_plugins(runner.plugins(), runner.warnings());
  runner.run(
      plan, [&](Result result) { recorder.add(std::move(result)); },
      [&] { recorder.case_finished(); });
  return recorder.finish();
}

}  // namespace opconform::cli
