#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/report/escape.hpp"
#include "core/report/model_text.hpp"
#include "core/report/page.hpp"
#include "core/report/page_data.hpp"
#include "core/report/profile_html.hpp"
#include "core/report/report.hpp"
#include "core/report/statement.hpp"
#include "core/report/sweeps.hpp"
#include "core/report/timings.hpp"

namespace opconform {
namespace {

constexpr std::string_view report_template =
#include "index.html.inc"
    ;

// In this order, since they share one scope and the last starts the page.
constexpr std::array<std::string_view, 9> report_scripts{
#include "dom.js.inc"
    ,
#include "filters.js.inc"
    ,
#include "data.js.inc"
    ,
#include "causes.js.inc"
    ,
#include "failure.js.inc"
    ,
#include "overview.js.inc"
    ,
#include "sweep.js.inc"
    ,
#include "layers.js.inc"
    ,
#include "report.js.inc"
};

// The class that colours the headline. Its text always says the same.
const char* tone_of(const Report& report) {
  if (report.conclusion.outcome != Outcome::clean) return "bad";
  return is_plainly_green(report) ? "good" : "gap";
}

std::string problems_html(const Report& report) {
  std::string html;
  for (const std::string& problem : report.conclusion.problems)
    html += fmt::format("<p class=\"bad\">Error: {}</p>\n", escape_markup(problem));
  return html;
}

std::string profile_notices_html(const Report& report) {
  std::string html;
  for (const std::string& remark : profile_remarks(report.run))
    html += fmt::format("<p class=\"gap profile\">{}</p>\n", escape_markup(remark));
  for (const ProbeAdvice& advice : probe_advice(report)) {
    html += fmt::format("<div class=\"probe\"><p>{}</p><pre>{}</pre></div>\n",
                        escape_markup(advice.sentence), escape_markup(advice.command));
  }
  return html;
}

std::string statements_html(const Report& report) {
  std::string html;
  for (const PluginRecord& plugin : report.run.plugins) {
    const std::string label = escape_markup(plugin.label);
    html += fmt::format(
        "<p><a class=\"statement\" href=\"{}\">The conformance statement of {}</a></p>\n",
        url_of(statement_name(report.run, plugin)), label);
    if (plugin.profile.parts.empty()) continue;
    html +=
        fmt::format("<details class=\"rules\"><summary>How {} was judged</summary>\n{}</details>\n",
                    label, profile_html(plugin, report.tally.plugin(plugin.label)));
  }
  return html;
}

std::string notices_html(const Report& report) {
  constexpr size_t most_notices = 200;
  std::string html;
  const auto add = [&](const char* tone, const char* kind, const std::string& text) {
    html += fmt::format("<p class=\"{}\">{}{}</p>\n", tone, kind, escape_markup(text));
  };
  for (const std::string& warning : report.run.warnings) add("gap", "Warning: ", warning);
  for (size_t i = 0; i < std::min(report.notices.size(), most_notices); ++i)
    add("gap", "Known findings, ", report.notices[i]);
  if (report.notices.size() > most_notices)
    add("gap", "", fmt::format("and {} more such entries", report.notices.size() - most_notices));
  return html;
}

Table run_table(const RunRecord& run) {
  return {{"started", "took", "host", "cases", "seed", "command"},
          {run.started, fmt::format("{:.1f} s", run.seconds), run.host,
           std::to_string(run.case_count), std::to_string(run.seed), command_line(run)}};
}

std::string coverage_html(const Report& report) {
  const Table table = coverage_table(report.run, report.tally);
  std::string html = table.size() > 1 ? table_html(table) : "";
  for (const std::string& remark : leniency_remarks(report.run, report.tally))
    html += fmt::format("<p class=\"gap\">{}</p>\n", escape_markup(remark));
  return html;
}

std::string times_html(const Report& report) {
  if (report.timed.empty()) return "";
  return "<h2 id=\"times\">Times</h2>\n" + table_html(timing_means(report.timed)) +
         table_html(timing_table(report.timed));
}

}  // namespace

void write_html(const Report& report, std::ostream& out) {
  const std::string script =
      fmt::format("<script>\n\"use strict\";\n{}</script>", fmt::join(report_scripts, "\n"));
  write_page(report_template,
             {{"headline", slot_of(report.conclusion.headline)},
              {"tone", slot_of(tone_of(report))},
              {"problems", slot_of(problems_html(report))},
              {"profiles", slot_of(profile_notices_html(report))},
              {"statements", slot_of(statements_html(report))},
              {"notices", slot_of(notices_html(report))},
              {"verdicts", slot_of(table_html(verdict_table(report.run, report.tally)))},
              {"coverage", slot_of(coverage_html(report))},
              {"plugins", slot_of(table_html(plugin_table(report.run.plugins)))},
              {"run", slot_of(table_html(run_table(report.run)))},
              {"sweeps", slot_of(sweeps_html(report.swept))},
              {"model", slot_of(model_html(report))},
              {"times", slot_of(times_html(report))},
              {"data", [&](std::ostream& page) { write_page_data(report, page); }},
              {"script", slot_of(script)}},
             out);
}

}  // namespace opconform
