#include <set>

#include <fmt/format.h>

#include "core/report/escape.hpp"
#include "core/report/report.hpp"
#include "core/report/text.hpp"

namespace opconform {
namespace {

constexpr std::string_view page_template =
#include "index.html.inc"
    ;
constexpr std::string_view style_sheet =
#include "report.css.inc"
    ;

// The class that colours a cell. Its text always says the same.
const char* tone_of(const Counts& counts) {
  if (counts.findings() + counts[Verdict::invalid] > 0) return "bad";
  return counts.total() > 0 && counts[Verdict::pass] == counts.total() ? "good" : "gap";
}

std::string table_html(const Table& table) {
  std::string html = "<table>\n";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row) {
      const bool is_heading = &row == &table.front() || &cell == &row.front();
      html += fmt::format("<{0}>{1}</{0}>", is_heading ? "th" : "td", escape_markup(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table>";
}

std::string op_table_html(const Report& report) {
  std::set<std::string> ops;
  std::string html = "<table>\n<tr><th>op</th>";
  for (const PluginRecord& plugin : report.run.plugins) {
    html += "<th>" + escape_markup(plugin.label) + "</th>";
    for (const auto& entry : report.tally.plugin(plugin.label).by_op) ops.insert(entry.first);
  }
  html += "</tr>\n";
  for (const std::string& op : ops) {
    html += "<tr><th>" + escape_markup(op) + "</th>";
    for (const PluginRecord& plugin : report.run.plugins) {
      const auto& by_op = report.tally.plugin(plugin.label).by_op;
      const Counts counts = by_op.contains(op) ? by_op.at(op) : Counts{};
      html += fmt::format(R"(<td class="{}">{}</td>)", tone_of(counts), to_string(counts));
    }
    html += "</tr>\n";
  }
  return html + "</table>";
}

std::string notices_html(const Report& report) {
  std::string html;
  for (const std::string& problem : report.conclusion.problems) {
    html += "<p class=\"bad\">Error: " + escape_markup(problem) + "</p>\n";
  }
  for (const std::string& warning : report.run.warnings) {
    html += "<p class=\"gap\">Warning: " + escape_markup(warning) + "</p>\n";
  }
  return html;
}

std::string findings_html(const Report& report) {
  constexpr size_t shown_open = 5;
  std::string html;
  for (const std::string& remark : remarks(report, report.patterns.size())) {
    html += "<p>" + escape_markup(remark) + "</p>\n";
  }
  if (html.empty() && report.listed.empty()) return "<p>Nothing.</p>";
  for (size_t i = 0; i < report.listed.size(); ++i) {
    const Result& result = report.listed[i];
    html += fmt::format(
        "<details{}><summary><b class=\"{}\">{}</b> {}</summary><pre>{}</pre></details>\n",
        i < shown_open ? " open" : "", result.verdict == Verdict::inconclusive ? "gap" : "bad",
        name_of(result.verdict), escape_markup(title_of(result)),
        escape_markup(details_of(result)));
  }
  if (report.unlisted > 0)
    html += fmt::format("<p>{} more are in results.jsonl.</p>", report.unlisted);
  return html;
}

Table run_table(const RunRecord& run) {
  std::string command;
  for (const std::string& word : run.command)
    command += (command.empty() ? "" : " ") + shell_word(word);
  return {{"started", "took", "host", "cases", "seed", "command"},
          {run.started, fmt::format("{:.1f} s", run.seconds), run.host,
           std::to_string(run.case_count), std::to_string(run.seed), command}};
}

}  // namespace

void write_html(const Report& report, std::ostream& out) {
  const bool is_clean = report.conclusion.outcome == Outcome::clean;
  const std::map<std::string_view, std::string> parts{
      {"style", "<style>\n" + std::string(style_sheet) + "</style>"},
      {"headline", report.conclusion.headline},
      {"tone", is_clean ? tone_of(report.tally.all()) : "bad"},
      {"notices", notices_html(report)},
      {"verdicts", table_html(verdict_table(report.run, report.tally))},
      {"plugins", table_html(plugin_table(report.run.plugins))},
      {"run", table_html(run_table(report.run))},
      {"findings", findings_html(report)},
      {"ops", op_table_html(report)},
  };
  // One pass over the template, so that braces in a case's name are never taken for a slot.
  std::string_view rest = page_template;
  for (size_t open = 0; (open = rest.find("{{")) != std::string_view::npos;) {
    const size_t close = rest.find("}}", open);
    out << rest.substr(0, open) << parts.at(rest.substr(open + 2, close - open - 2));
    rest.remove_prefix(close + 2);
  }
  out << rest;
}

}  // namespace opconform
