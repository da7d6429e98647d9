#include "core/report/statement.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/report/escape.hpp"
#include "core/report/page.hpp"
#include "core/report/profile_html.hpp"

namespace opconform {
namespace {

constexpr std::string_view statement_template =
#include "statement.html.inc"
    ;
constexpr std::string_view statement_style =
#include "statement.css.inc"
    ;

// ---- What the statement says at its top

std::string verdict_sentence(const Standings& results) {
  if (results.passed + results.failed == 0) return "Nothing was shown to pass or to fail";
  const int64_t tried = results.total() - results.declined;
  if (results.failed > 0) return fmt::format("{} of {} results failed", results.failed, tried);
  if (results.passed < tried)
    return fmt::format("No failure, and {} of {} results passed", results.passed, tried);
  return fmt::format("{} of {} results passed", results.passed, tried);
}

std::vector<std::string> narrowings_of(const RunRecord& run) {
  constexpr size_t usual_precisions = 3;
  std::vector<std::string> ways;
  if (!run.is_bundled_suite) {
    ways.emplace_back("the report does not say which cases were run");
  } else if (!*run.is_bundled_suite) {
    ways.emplace_back("its cases are not the whole bundled suite");
  }
  if (run.command.size() > 1 && run.command[1] == "fuzz")
    ways.emplace_back("it was a fuzzing run, in which results that are alike count as one");
  if (!run.selection.empty())
    ways.push_back(fmt::format("cases were selected with {}", fmt::join(run.selection, " ")));
  if (run.precisions.size() < usual_precisions)
    ways.push_back(fmt::format("it was in {} only", fmt::join(run.precisions, " and ")));
  if (run.shard && run.shard->count > 1)
    ways.push_back(fmt::format("it is only shard {}/{}", run.shard->index, run.shard->count));
  return ways;
}

std::string caveats_html(const Report& report, const PluginRecord& plugin) {
  std::string html;
  const auto add = [&](const char* tone, const char* kind, const std::string& text) {
    html +=
        fmt::format("<p class=\"caveat {}\"><b>{}:</b> {}.</p>\n", tone, kind, escape_markup(text));
  };
  if (!report.conclusion.problems.empty()) {
    add("bad", "Incomplete run", fmt::format("{}", fmt::join(report.conclusion.problems, "; ")));
  }
  if (plugin.state != PluginState::ready) add("bad", "The backend did not run", plugin.reason);
  if (const std::vector<std::string> ways = narrowings_of(report.run); !ways.empty())
    add("gap", "Narrowed run", fmt::format("{}", fmt::join(ways, "; ")));
  if (plugin.profile.is_lenient) {
    add("gap", "Lenient profile",
        "a pass here may be a failure under the usual allowances. The profile is below");
  }
  return html;
}

std::string headline_html(const Standings& results, const PluginRecord& plugin, bool has_caveats) {
  const bool is_whole = results.passed > 0 && results.passed == results.total() && !has_caveats;
  std::string text = verdict_sentence(results);
  if (plugin.profile.is_lenient) text += ", under a lenient profile";
  if (results.declined > 0) text += fmt::format("; {} more declined", results.declined);
  const char* const gap_or_good = is_whole ? "good" : "gap";
  return fmt::format(R"(<p id="verdict" class="{}">{}</p>)",
                     results.failed > 0 ? "bad" : gap_or_good, text);
}

// ---- Its tables

// Rows of a name and a value. One without a value is left out.
std::string facts_html(const std::vector<std::pair<std::string, std::string>>& facts) {
  std::string html = "<table class=\"facts\">\n";
  for (const auto& [name, value] : facts) {
    if (value.empty()) continue;
    html += fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", name, escape_markup(value));
  }
  return html + "</table>";
}

std::string backend_name(const PluginRecord& plugin) {
  return plugin.name.empty() ? plugin.label : plugin.name + " " + plugin.version;
}

std::string subject_html(const Report& report, const PluginRecord& plugin) {
  const Coverage& coverage = report.tally.plugin(plugin.label).coverage;
  return facts_html(
      {{"Device", plugin.device},
       {"Options", fmt::format("{}", fmt::join(plugin.options, " "))},
       {"Tested", fmt::format("{}, with opconform {}, on {} cases", report.run.started,
                              report.run.version, report.run.case_count)},
       {"Coverage", coverage.total() > 0 ? to_string(coverage) : ""}});
}

Table summary_table(const OpLedger& ledger, const std::vector<std::string>& precisions) {
  Table table{{"", "passed", "failed", "inconclusive", "declined", "not run"}};
  const auto add = [&](const std::string& name, const Standings& standings) {
    if (standings.total() == 0) return;
    std::vector<std::string>& row = table.emplace_back(std::vector{name});
    for (const int64_t count : {standings.passed, standings.failed, standings.inconclusive,
                                standings.declined, standings.not_run})
      row.push_back(std::to_string(count));
  };
  for (const std::string& precision : precisions) {
    const LedgerCell sum = ledger.all_ops_in(precision);
    add(precision + " forward", sum.forward);
    add(precision + " gradient", sum.backward);
  }
  return table;
}

std::string shortened(const std::string& text) {
  size_t end = 200;
  if (text.size() <= end) return text;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return text.substr(0, end) + "...";
}

std::string failed_ops_html(const OpLedger& ledger) {
  Table table{{"op", "failed", "known", "convention", "for example"}};
  for (const auto& [op, row] : ledger.by_op) {
    if (row.results.failed == 0) continue;
    const std::string& reason = row.example_reason;
    table.push_back(
        {op, std::to_string(row.results.failed), std::to_string(row.known),
         std::to_string(row.by_convention),
         shortened(row.example) + (reason.empty() ? "" : " (known: " + shortened(reason) + ")")});
  }
  if (table.size() == 1) return "";
  return "<section id=\"failed\"><h2>Failures</h2>\n<p class=\"legend\">Wrong results, errors, "
         "crashes and hangs. A known one was listed before the run, and is a failure all the "
         "same. One under convention breaks only a rule on which the op's specification is "
         "silent.</p>\n" +
         table_html(table) + "</section>";
}

bool is_declined(const LedgerRow& row) { return row.results.declined == row.results.total(); }

std::string declined_ops_html(const OpLedger& ledger) {
  std::vector<std::string> ops;
  for (const auto& [op, row] : ledger.by_op) {
    if (is_declined(row)) ops.push_back(escape_markup(op));
  }
  if (ops.empty()) return "";
  return fmt::format("<p id=\"declined\"><b>Declined in every case:</b> {}.</p>",
                     fmt::join(ops, ", "));
}

std::string marks_html(const Standings& standings) {
  std::string html;
  const auto add = [&](int64_t count, const char* tone, const char* mark) {
    if (count == 0) return;
    html += fmt::format(R"({}<span class="{}">{}{}</span>)", html.empty() ? "" : " ", tone, mark,
                        count);
  };
  add(standings.passed, "good", "✓");
  add(standings.failed, "bad", "✗");
  add(standings.inconclusive, "gap", "?");
  add(standings.declined, "muted", "○");
  add(standings.not_run, "gap", "–");
  return html;
}

// To two digits, and upwards, so that it claims no more accuracy than was measured.
std::string error_text(std::optional<double> error) {
  if (!error) return "";
  if (!std::isnormal(*error) || *error < 0) return fmt::format("{:.2g}", *error);
  const double step = std::pow(10, std::floor(std::log10(*error)) - 1);
  return fmt::format("{:.4g}", std::ceil(*error / step - 1e-9) * step);
}

std::string share_text(std::optional<double> share) {
  if (!share) return "";
  return *share > 9.99 ? "&gt;999%" : fmt::format("{:.0f}%", std::ceil(100 * *share - 1e-9) + 0.0);
}

std::string op_table_html(const OpLedger& ledger, const std::vector<std::string>& precisions) {
  std::string html = "<div class=\"scroll\"><table id=\"ops\">\n<thead><tr><th></th>";
  std::string columns;
  for (const std::string& precision : precisions) {
    html += fmt::format(R"(<th colspan="5" class="first">{}</th>)", escape_markup(precision));
    columns += R"(<th class="first">forward</th><th>gradient</th><th>ulp</th><th>abs</th>)"
               "<th>used</th>";
  }
  html += "</tr>\n<tr><th></th>" + columns + "</tr></thead>\n<tbody>\n";
  for (const auto& [op, row] : ledger.by_op) {
    if (is_declined(row)) continue;
    html += "<tr><th>" + escape_markup(op) + "</th>";
    for (const std::string& precision : precisions) {
      const auto found = row.by_precision.find(precision);
      const LedgerCell cell = found != row.by_precision.end() ? found->second : LedgerCell{};
      html +=
          fmt::format(R"(<td class="first">{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td>)",
                      marks_html(cell.forward), marks_html(cell.backward), error_text(cell.max_ulp),
                      error_text(cell.max_abs), share_text(cell.allowance_used));
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>";
}

// ---- Repeating the run

std::string history_of(const RunRecord& run) {
  std::vector<std::string> parts;
  if (run.merged_shards > 0)
    parts.push_back(fmt::format("merged from {} shards; the command is one's", run.merged_shards));
  if (run.reused_results > 0)
    parts.push_back(fmt::format("resumed, with {} results reused", run.reused_results));
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string repeat_html(const RunRecord& run, const PluginRecord& plugin) {
  std::vector<std::string> libraries;
  libraries.reserve(plugin.libraries.size());
  for (const LibraryRecord& library : plugin.libraries)
    libraries.push_back(library.name + " " + library.hash);
  const std::string data = run.data_hash.empty() ? "" : ", and of their data " + run.data_hash;
  const bool has_profile = !plugin.profile.parts.empty();
  return facts_html({{"Command", command_line(run)},
                     {"Version", fmt::format("opconform {}, seed {}", run.version, run.seed)},
                     {"Parts", history_of(run)},
                     {"Host", run.host},
                     {"Cases", "hash " + run.cases_hash + data},
                     {"Plugin", plugin.path + (plugin.hash.empty() ? "" : ", hash " + plugin.hash)},
                     {"Libraries", fmt::format("{}", fmt::join(libraries, ", "))},
                     {"Profile", has_profile ? "hash " + plugin.profile.hash : ""}}) +
         (has_profile
              ? "\n<p class=\"legend\">As a file, this can stand for every --profile of the "
                "command.</p>\n<pre id=\"profile-file\">" +
                    escape_markup(file_text_of(plugin.profile)) + "</pre>"
              : "");
}

}  // namespace

std::string statement_name(const RunRecord& run, const PluginRecord& plugin) {
  const std::string stem = file_stem_for(plugin.label);
  const auto is_namesake = [&](const PluginRecord& other) {
    return &other < &plugin && file_stem_for(other.label) == stem;
  };
  const auto earlier = std::ranges::count_if(run.plugins, is_namesake);
  // No stem has a "+".
  return fmt::format("statement-{}{}.html", stem, earlier > 0 ? fmt::format("+{}", earlier) : "");
}

void write_statement(const Report& report, const PluginRecord& plugin, std::ostream& out) {
  const auto found = report.ledgers.find(plugin.label);
  const OpLedger ledger = found != report.ledgers.end() ? found->second : OpLedger{};
  const std::vector<std::string> precisions = precisions_with_results(report.run, report.tally);
  const std::string caveats = caveats_html(report, plugin);
  const bool has_gaps = !caveats.empty() || !report.tally.plugin(plugin.label).all.is_all_green();
  write_page(statement_template,
             {{"own-style", slot_of("<style>\n" + std::string(statement_style) + "</style>")},
              {"backend", slot_of(escape_markup(backend_name(plugin)))},
              {"caveats", slot_of(caveats)},
              {"verdict", slot_of(headline_html(ledger.results(), plugin, has_gaps))},
              {"subject", slot_of(subject_html(report, plugin))},
              {"summary", slot_of(table_html(summary_table(ledger, precisions)))},
              {"declined", slot_of(declined_ops_html(ledger))},
              {"failures", slot_of(failed_ops_html(ledger))},
              {"profile", slot_of(profile_html(plugin, report.tally.plugin(plugin.label)))},
              {"repeat", slot_of(repeat_html(report.run, plugin))},
              {"ops", slot_of(op_table_html(ledger, precisions))}},
             out);
}

}  // namespace opconform
