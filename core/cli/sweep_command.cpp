#include <set>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/cases/names.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/installation.hpp"
#include "core/runner/plan.hpp"

namespace opconform::cli {
namespace {

void require_sweeps_of(const std::vector<std::string>& ops, const std::vector<std::string>& paths) {
  std::set<std::string> swept;
  for_each_case(make_plan(paths, {}), 1, [&](int /*job*/, const PlannedCase& planned) {
    for (const std::string& op : planned.outline().ops) swept.insert(op);
  });
  for (const std::string& op : ops) {
    if (!is_vendor_op(op) && swept.contains(parse_op(op).name)) continue;
    throw std::invalid_argument(
        fmt::format("--op: {} is not a function of one floating operand; there are sweeps of {}",
                    op, fmt::join(swept, ", ")));
  }
}

}  // namespace

Outcome sweep_command(const SweepOptions& options) {
  RunOptions run = options.run;
  if (run.cases.paths.empty()) {
    run.cases.paths = {bundled_data("sweeps")};
    require_sweeps_of(run.cases.selection.ops, run.cases.paths);
  }
  return run_command(run);
}

}  // namespace opconform::cli
