#include "core/cli/device_audit_text.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/report/escape.hpp"
#include "core/report/text.hpp"
#include "core/results/records_json.hpp"

namespace opconform::cli {
namespace {

using audit::DeviceFault;
using audit::Standing;

// After the first, in the order of Standing.
constexpr std::array<const char*, 6> device_statuses{"left out", "no effect", "allowed",
                                                     "masked",   "absorbed",  "caught"};

size_t status_index(const DeviceFault& outcome) {
  return outcome.is_caught_plainly ? 1 + static_cast<size_t>(outcome.standing) : 0;
}

std::vector<std::string> standings_row(const std::string& kind,
                                       const std::vector<DeviceFault>& outcomes) {
  std::array<int64_t, 1 + device_statuses.size()> counts{};
  for (const DeviceFault& outcome : outcomes) {
    if (kind != "all" && outcome.fault.kind != kind) continue;
    ++counts.front();
    ++counts.at(1 + status_index(outcome));
  }
  std::vector<std::string> row{kind};
  for (const int64_t count : counts) row.push_back(std::to_string(count));
  return row;
}

Table standings_table(const std::vector<DeviceFault>& outcomes) {
  Table table{{"kind", "faults"}};
  table[0].insert(table[0].end(), device_statuses.begin(), device_statuses.end());
  for (const DeviceFault& outcome : outcomes) {
    if (outcome.fault.kind != table.back().front())
      table.push_back(standings_row(outcome.fault.kind, outcomes));
  }
  table.push_back(standings_row("all", outcomes));
  return table;
}

std::string uncaught_text(const std::vector<DeviceFault>& outcomes, Standing standing,
                          std::string_view heading) {
  std::map<std::string, std::vector<std::string>> by_kind;
  for (const DeviceFault& outcome : outcomes) {
    if (!outcome.counts() || outcome.standing != standing) continue;
    const std::string& id = outcome.fault.id;
    by_kind[outcome.fault.kind].push_back(id.substr(id.find('/') + 1));
  }
  std::string text;
  for (const auto& [kind, ids] : by_kind)
    text += fmt::format("  {}: {}\n", kind, fmt::join(ids, ", "));
  return text.empty() ? "" : fmt::format("{}:\n{}\n", heading, text);
}

}  // namespace

std::string json_line(const DeviceFault& outcome) {
  std::string line =
      fmt::format(R"({{"fault":{},"summary":{},"status":"{}")", to_json_string(outcome.fault.id),
                  to_json_string(outcome.fault.summary), device_statuses.at(status_index(outcome)));
  if (outcome.counts()) {
    line += fmt::format(R"(,"case":{},"precision":"{}")", to_json_string(outcome.case_name),
                        name_of(outcome.precision));
    if (!outcome.message.empty()) line += ",\"message\":" + to_json_string(outcome.message);
  }
  return line + "}\n";
}

std::string device_audit_text(const audit::DeviceAudit& audit) {
  return fmt::format(
      "Faults on top of {}\n\n{}\n{}{}{}"
      "The honest device has a finding in {} of the {} results that were needed.\n"
      "The faulty plugin confirmed {} of a sample of {} catches in a worker.\n",
      printable(audit.device), to_text(standings_table(audit.faults)),
      uncaught_text(audit.faults, Standing::allowed, "Within the honest device's allowance"),
      uncaught_text(audit.faults, Standing::masked, "Masked by findings of the honest device"),
      uncaught_text(audit.faults, Standing::absorbed, "Absorbed by the probe"),
      audit.honest_findings, audit.honest_results, audit.confirmed, audit.sampled);
}

}  // namespace opconform::cli
