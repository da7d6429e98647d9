#include <algorithm>

#include <fmt/format.h>

#include "core/report/escape.hpp"
#include "core/report/model_text.hpp"
#include "core/report/report.hpp"
#include "core/report/sweeps.hpp"
#include "core/report/text.hpp"
#include "core/report/timings.hpp"

namespace opconform {
namespace {

// A summary is pasted into a pull request or a chat, which limit its size.
constexpr size_t most_in_summary = 50;
constexpr size_t most_causes_in_summary = 20;

void write_causes(const Report& report, std::ostream& out) {
  const std::vector<CauseText> causes = cause_texts(report, most_causes_in_summary);
  if (causes.empty()) return;
  out << (report.conclusion.problems.empty() ? "" : "\n") << "## Causes\n\n";
  for (const CauseText& cause : causes) {
    out << "- " << escape_markdown(cause.line) << '\n';
    for (const std::string& pattern : cause.patterns)
      out << "  - " << escape_markdown(pattern) << '\n';
  }
  out << "\n## The run\n" << (report.run.warnings.empty() ? "" : "\n");
}

}  // namespace

void write_markdown(const Report& report, std::ostream& out) {
  out << "# opconform\n\n**" << report.conclusion.headline << "**\n\n";
  for (const std::string& remark : profile_remarks(report.run))
    out << escape_markdown(remark) << "\n\n";
  for (const std::string& remark : model_remarks(report)) out << escape_markdown(remark) << "\n\n";
  if (report.run.model && !report.run.model->left_out.empty())
    out << to_markdown(left_out_table(report.run.model->left_out)) << '\n';
  for (const ProbeAdvice& advice : probe_advice(report))
    out << escape_markdown(advice.sentence) << "\n\n    " << printable(advice.command) << "\n\n";
  for (const std::string& problem : report.conclusion.problems)
    out << "- Error: " << escape_markdown(problem) << '\n';
  write_causes(report, out);
  for (const std::string& warning : report.run.warnings)
    out << "- Warning: " << escape_markdown(warning) << '\n';
  out << '\n' << to_markdown(verdict_table(report.run, report.tally));
  if (const Table coverage = coverage_table(report.run, report.tally); coverage.size() > 1)
    out << '\n' << to_markdown(coverage);
  out << '\n' << to_markdown(plugin_table(report.run.plugins));
  out << fmt::format("\n{} cases, seed {}, started {}, {:.1f} s.\n", report.run.case_count,
                     report.run.seed, escape_markdown(report.run.started), report.run.seconds);
  out << '\n';
  for (const std::string& remark : remarks(report, most_in_summary)) {
    out << "- " << escape_markdown(remark) << '\n';
  }
  if (!report.timed.empty()) out << "\n## Times\n\n" << to_markdown(timing_means(report.timed));
  if (!report.swept.empty()) out << "\n## Sweeps\n\n" << to_markdown(sweep_table(report.swept));
  if (report.listed.empty()) return;

  const size_t shown = std::min(report.listed.size(), most_in_summary);
  Table table{{"verdict", "case", "what"}};
  for (size_t i = 0; i < shown; ++i) {
    const Result& result = report.listed[i];
    table.push_back({std::string(name_of(result.verdict)) + (result.expected ? " (known)" : ""),
                     title_of(result), result.message});
  }
  out << "\n## To look at\n";
  out << '\n' << to_markdown(table);
  const size_t rest = report.listed.size() - shown + report.unlisted;
  if (rest > 0) out << fmt::format("\n{} more are in results.jsonl.\n", rest);
}

}  // namespace opconform
