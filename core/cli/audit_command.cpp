#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/audit/audit.hpp"
#include "core/cases/names.hpp"
#include "core/cli/commands.hpp"
#include "core/cli/device_audit_text.hpp"
#include "core/cli/settings.hpp"
#include "core/report/escape.hpp"
#include "core/report/terminal.hpp"
#include "core/report/text.hpp"
#include "core/results/folder_lock.hpp"
#include "core/results/glob.hpp"
#include "core/results/records_json.hpp"
#include "core/results/report_folder.hpp"

namespace opconform::cli {
namespace {

using audit::FaultOutcome;
using audit::rule_names;
using cli::json_line;

std::vector<faults::InjectedFault> chosen_faults(const AuditOptions& options) {
  std::vector<std::string> ops;
  for (const std::string& name : options.cases.selection.ops) ops.push_back(parse_op(name).name);
  std::vector<faults::InjectedFault> chosen = faults::all_faults();
  std::erase_if(chosen, [&](const faults::InjectedFault& fault) {
    const auto matches = [&](const std::string& glob) { return matches_glob(glob, fault.id); };
    return (!options.faults.empty() && std::ranges::none_of(options.faults, matches)) ||
           (!ops.empty() && std::ranges::find_first_of(fault.ops, ops) == fault.ops.end());
  });
  if (chosen.empty()) throw std::invalid_argument("no fault was selected");
  return chosen;
}

std::string status_of(const FaultOutcome& outcome) {
  if (outcome.is_caught()) return "caught";
  if (outcome.is_missed()) return "missed";
  return outcome.effect == audit::Effect::rounding ? "allowed" : "no effect";
}

std::vector<std::string> rules_catching(const FaultOutcome& outcome) {
  std::vector<std::string> names;
  for (size_t i = 0; i < rule_names.size(); ++i) {
    if (outcome.rules_catching[i]) names.emplace_back(rule_names.at(i));
  }
  return names;
}

Table reported_table(const std::vector<FaultOutcome>& outcomes) {
  Table table{{"fault", "op", "caught by", "also by the rule of"}};
  for (const FaultOutcome& outcome : outcomes) {
    if (outcome.fault.kind != faults::reported_kind) continue;
    const std::optional<Result>& finding = outcome.finding;
    table.push_back({outcome.fault.id, outcome.fault.ops.front(),
                     finding ? finding->case_name + ", " + *finding->precision : "MISSED",
                     fmt::format("{}", fmt::join(rules_catching(outcome), " "))});
  }
  return table;
}

std::vector<std::string> kind_row(const std::string& kind,
                                  const std::vector<FaultOutcome>& outcomes) {
  std::map<std::string, int64_t> counts;
  int64_t total = 0;
  for (const FaultOutcome& outcome : outcomes) {
    if (kind != "all" && outcome.fault.kind != kind) continue;
    ++total;
    ++counts[status_of(outcome)];
    for (const std::string& rule : rules_catching(outcome)) ++counts[rule];
  }
  std::vector<std::string> row{kind, std::to_string(total)};
  for (const char* status : {"no effect", "allowed", "missed", "caught"})
    row.push_back(std::to_string(counts[status]));
  for (const std::string_view rule : rule_names)
    row.push_back(std::to_string(counts[std::string(rule)]));
  return row;
}

Table kind_table(const audit::Audit& audit) {
  Table table{{"kind", "faults", "no effect", "allowed", "missed", "caught"}};
  table[0].insert(table[0].end(), rule_names.begin(), rule_names.end());
  for (const FaultOutcome& outcome : audit.outcomes) {
    if (outcome.fault.kind != table.back().front())
      table.push_back(kind_row(outcome.fault.kind, audit.outcomes));
  }
  table.push_back(kind_row("all", audit.outcomes));
  return table;
}

std::string json_line(const FaultOutcome& outcome) {
  std::vector<std::string> rules = rules_catching(outcome);
  for (std::string& rule : rules) rule = to_json_string(rule);
  std::string line = fmt::format(
      R"({{"fault":{},"summary":{},"status":"{}","rules":[{}])", to_json_string(outcome.fault.id),
      to_json_string(outcome.fault.summary), status_of(outcome), fmt::join(rules, ","));
  if (!outcome.fault.source.empty()) line += ",\"source\":" + to_json_string(outcome.fault.source);
  if (const std::optional<Result>& finding = outcome.finding) {
    line += fmt::format(R"(,"case":{},"precision":"{}","message":{})",
                        to_json_string(finding->case_name), *finding->precision,
                        to_json_string(finding->message));
  }
  return line + "}\n";
}

std::string json_line(const audit::Sensitivity& row) {
  return fmt::format(
      R"({{"op":{},"precision":"{}","direction":"{}","least":{},"median":{},"case":{}}})"
      "\n",
      to_json_string(row.op), name_of(row.precision), row.is_backward ? "backward" : "forward",
      row.least, row.median, to_json_string(row.case_name));
}

// Rounded up, since a smaller figure would promise more than was found.
std::string bound_text(double error) {
  const double digit = std::pow(10.0, std::floor(std::log10(error)) - 1);
  return fmt::format("{:.1e}", std::ceil(error / digit) * digit);
}

Table sensitivity_table(const std::vector<audit::Sensitivity>& rows) {
  Table table{{"op"}};
  for (const char* direction : {"", " grad"}) {
    for (const Precision precision : all_precisions)
      table[0].push_back(std::string(name_of(precision)) + direction);
  }
  for (const audit::Sensitivity& row : rows) {
    if (table.back().front() != row.op) table.emplace_back(table[0].size(), "-").front() = row.op;
    const size_t column =
        static_cast<size_t>(row.precision) + (row.is_backward ? all_precisions.size() : 0);
    table.back().at(1 + column) = bound_text(row.least);
  }
  return table;
}

void print_audit(const audit::Audit& audit) {
  if (!audit.sensitivities.empty()) {
    fmt::print(
        "The smallest relative error that is sure to be caught, if every element has it:\n{}\n",
        to_text(sensitivity_table(audit.sensitivities)));
  }
  if (const Table table = reported_table(audit.outcomes); table.size() > 1)
    fmt::print("{}\n", to_text(table));
  fmt::print("{}\n", to_text(kind_table(audit)));
  const audit::FalseAlarms& alarms = audit.false_alarms;
  fmt::print("False alarms in {} results of the cpu plugin: opconform {}", alarms.results,
             alarms.ours);
  for (size_t i = 0; i < rule_names.size(); ++i)
    fmt::print(", {} {}", rule_names.at(i), alarms.of_rules.at(i));
  fmt::print("\n");
  for (const FaultOutcome& outcome : audit.outcomes) {
    if (outcome.is_missed()) fmt::print("MISSED {}: {}\n", outcome.fault.id, outcome.fault.summary);
  }
}

Plan audited_plan(const CaseOptions& options) {
  Plan plan = plan_cases(options);
  if (!plan.invalid.empty()) throw std::runtime_error(plan.invalid.front().message);
  if (plan.case_count == 0) throw std::runtime_error("no case was selected");
  return plan;
}

template <typename Outcomes>
std::filesystem::path write_outcomes(const std::string& folder, const Outcomes& outcomes) {
  auto path = std::filesystem::absolute(folder).lexically_normal() / "audit.jsonl";
  replace_file(path, [&](std::ostream& out) {
    for (const auto& outcome : outcomes) out << json_line(outcome);
  });
  return path;
}

Outcome conclude_audit(bool holds, const std::string& counts, const std::vector<std::string>& gaps,
                       const std::filesystem::path& path) {
  for (const std::string& gap : gaps) fmt::print(stderr, "error: {}\n", printable(gap));
  const char* verdict = holds ? "PASSED" : "FAILED";
  fmt::print("{}: {}\nWhat caught each: {}\n", gaps.empty() ? verdict : "NOT TRUSTED", counts,
             printable(path.string()));
  if (!gaps.empty()) return Outcome::untrusted;
  return holds ? Outcome::clean : Outcome::findings;
}

// It is that of `probe` with the same ops.
probe::Scope scope_of_faults(const AuditOptions& options,
                             const std::vector<faults::InjectedFault>& chosen) {
  probe::Scope scope{.precisions = choose_precisions(options.cases)};
  if (options.faults.empty() && options.cases.selection.ops.empty()) return scope;
  for (const faults::InjectedFault& fault : chosen) {
    for (const std::string& name : fault.ops) {
      if (std::ranges::count(scope.ops, &parse_op(name)) == 0) scope.ops.push_back(&parse_op(name));
    }
  }
  return scope;
}

audit::DeviceAuditSettings device_settings(const AuditOptions& options,
                                           const std::vector<faults::InjectedFault>& chosen) {
  if (options.plugins.plugins.size() > 1) throw std::invalid_argument("audit takes one --plugin");
  RunOptions run{.cases = options.cases,
                 .plugins = {.plugins = {"faulty"}, .launcher = options.plugins.launcher},
                 .timeout = options.timeout,
                 .leniencies_off = options.leniencies_off};
  audit::DeviceAuditSettings settings{.faulty = run_settings(run).plugins.front()};
  run.plugins = options.plugins;
  run.profiles = options.profiles;
  settings.run = run_settings(run);
  if (options.probes) settings.probe = scope_of_faults(options, chosen);
  return settings;
}

Outcome audit_on_device(const AuditOptions& options, std::vector<faults::InjectedFault> chosen) {
  // The plugin under the faults is given dense copies, so these would say nothing of it.
  std::erase_if(chosen,
                [](const faults::InjectedFault& fault) { return fault.in_addresses.has_value(); });
  const audit::DeviceAuditSettings settings = device_settings(options, chosen);
  const ReferenceDeadline deadline = reference_deadline(options.cases);
  const Plan plan = audited_plan(options.cases);
  const FolderLock lock(options.out);

  Terminal terminal(plan.case_count);
  const audit::DeviceAudit audit =
      audit::audit_device(plan, std::move(chosen), settings, [&] { terminal.case_finished({}); });
  terminal.erase_bar();
  const std::filesystem::path path = write_outcomes(options.out, audit.faults);
  std::filesystem::remove(path.parent_path() / "sensitivity.jsonl");  // It is another audit's.
  fmt::print("{}", device_audit_text(audit));
  const int64_t counted = std::ranges::count_if(audit.faults, &audit::DeviceFault::counts);
  const int64_t caught = std::ranges::count_if(audit.faults, [](const audit::DeviceFault& outcome) {
    return outcome.counts() && outcome.standing == audit::Standing::caught;
  });
  if (counted == 0)
    throw std::runtime_error("nothing was audited: no fault has an effect on this plugin");
  const double percent = 100 * static_cast<double>(caught) / static_cast<double>(counted);
  return conclude_audit(percent >= options.least_caught,
                        fmt::format("{} of {} faults caught, {:.1f}%", caught, counted,
                                    std::floor(10 * percent) / 10),
                        audit.gaps, path);
}

}  // namespace

Outcome audit_command(const AuditOptions& options) {
  std::vector<faults::InjectedFault> chosen = chosen_faults(options);
  if (!options.plugins.plugins.empty()) return audit_on_device(options, std::move(chosen));
  const RunSettings settings = run_settings({.cases = options.cases,
                                             .plugins = {.plugins = {"faulty", "cpu"}},
                                             .timeout = options.timeout,
                                             .leniencies_off = options.leniencies_off});
  const ReferenceDeadline deadline = reference_deadline(options.cases);
  const Plan plan = audited_plan(options.cases);
  const FolderLock lock(options.out);

  Terminal terminal(plan.case_count);
  const audit::Audit audit =
      audit::run_audit(plan, std::move(chosen), settings, [&] { terminal.case_finished({}); });
  terminal.erase_bar();
  const std::filesystem::path path = write_outcomes(options.out, audit.outcomes);
  replace_file(path.parent_path() / "sensitivity.jsonl", [&](std::ostream& out) {
    for (const audit::Sensitivity& row : audit.sensitivities) out << json_line(row);
  });
  print_audit(audit);
  const int64_t missed = std::ranges::count_if(audit.outcomes, &FaultOutcome::is_missed);
  if (missed == 0 && audit.false_alarms.results == 0 && audit.gaps.empty())
    throw std::runtime_error("nothing was audited: no selected case ran on an op of these faults");
  const int64_t caught = std::ranges::count_if(audit.outcomes, &FaultOutcome::is_caught);
  return conclude_audit(missed == 0 && audit.false_alarms.ours == 0,
                        fmt::format("{} faults caught, {} missed", caught, missed), audit.gaps,
                        path);
}

}  // namespace opconform::cli
