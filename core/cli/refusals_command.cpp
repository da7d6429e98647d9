// `ops --refusals`: the calls that break the ops' constraints, as a case file.
#include <algorithm>

#include <fmt/format.h>

#include "core/cases/names.hpp"
#include "core/cases/write_case.hpp"
#include "core/cli/commands.hpp"
#include "core/fuzz/bad_calls.hpp"
#include "core/ops/registry.hpp"

namespace opconform::cli {

Outcome refusals_command(const OpsOptions& options) {
  std::vector<Case> cases;
  for (const Op& op : all_ops()) {
    const auto is_meant = [&](const std::string& name) { return &parse_op(name) == &op; };
    if (options.names.empty() || std::ranges::any_of(options.names, is_meant))
      std::ranges::move(fuzz::bad_calls_of(op), std::back_inserter(cases));
  }
  fmt::print("{}", write_cases(cases));
  return Outcome::clean;
}

}  // namespace opconform::cli
