#include <stdexcept>

#include <fmt/format.h>

#include "core/cases/json.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/settings.hpp"
#include "core/report/escape.hpp"

namespace opconform::cli {

Outcome list_command(const ListOptions& options) {
  const Plan plan = plan_cases(options.cases);
  for_each_case(plan, 1, [](int /*job*/, const PlannedCase& planned) {
    fmt::print("{{\"case\": {}, \"file\": {}}}\n", json::quote(planned.outline().name),
               json::quote(planned.file));
  });
  for (const Result& result : plan.invalid) fmt::print(stderr, "{}\n", printable(result.message));
  if (plan.case_count == 0 && plan.invalid.empty())
    throw std::runtime_error("no case was selected");
  return plan.invalid.empty() ? Outcome::clean : Outcome::untrusted;
}

}  // namespace opconform::cli
