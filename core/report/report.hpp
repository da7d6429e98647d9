// junit.xml, summary.md and index.html, made from a folder's run.json and results.jsonl.
#pragma once

#include <filesystem>
#include <map>
#include <ostream>
#include <vector>

#include "core/report/op_ledger.hpp"
#include "core/results/patterns.hpp"
#include "core/results/tally.hpp"

namespace opconform {

struct Report {
  /// Reads the folder. Throws std::runtime_error.
  explicit Report(std::filesystem::path report_folder);

  std::filesystem::path folder;
  RunRecord run;
  Tally tally;
  Conclusion conclusion;
  /// By label.
  std::map<std::string, OpLedger> ledgers;
  /// Both are of the new findings only.
  Causes causes;
  std::vector<Pattern> patterns;
  /// Results that need attention: invalid cases, new findings, and then the rest, by name. The new
  /// findings are taken from each cause in turn.
  /// A page can hold only so many, and `unlisted` counts the rest.
  std::vector<Result> listed;
  int64_t unlisted = 0;
  /// Known findings that have expired, pass, or are stale.
  std::vector<std::string> notices;
  /// What `bench` has timed, by name.
  std::vector<Result> timed;
  /// The results of sweeps, by name.
  std::vector<Result> swept;
  /// The results of a model's layers by depth, and then its wrong subgraphs, without their
  /// evidence.
  std::vector<Result> layers;
};

void write_junit(const Report& report, std::ostream& out);
void write_markdown(const Report& report, std::ostream& out);
void write_html(const Report& report, std::ostream& out);

/// Whether everything passed, and by the usual allowances.
bool is_plainly_green(const Report& report);

/// Writes all three into the folder, and the statement of each plugin.
void write_reports(const Report& report);
/// So that a run which is cut off leaves no earlier run's pages beside its own results.
void remove_reports(const std::filesystem::path& folder);

inline constexpr const char* html_report_name = "index.html";

}  // namespace opconform
