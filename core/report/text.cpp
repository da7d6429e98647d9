#include "core/report/text.hpp"

#include <algorithm>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/report/escape.hpp"
#include "core/results/expectations.hpp"

namespace opconform {
namespace {

size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

std::string worst_table(const Fault& fault) {
  Table table{{"at", "expected", "got", "allowed"}};
  for (const WrongElement& element : fault.worst) {
    table.push_back(
        {fmt::format("[{}]", fmt::join(element.at, ", ")), to_string(element.expected, element.got),
         to_string(element.got, element.expected), fmt::format("{:.3g}", element.allowed)});
  }
  return fault.worst.empty() ? "" : to_text(table, "  ");
}

std::string counts_text(const std::map<std::string, int64_t>& counts) {
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{} {}", count, name));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::string to_text(const Table& table, const std::string& indent) {
  std::vector<size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], width_of(printable(row[i])));
  }
  std::string text;
  for (const auto& row : table) {
    std::string line = indent;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      line += cell + std::string(widths[i] - width_of(cell) + 2, ' ');
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string to_markdown(const Table& table) {
  std::string text;
  for (const auto& row : table) {
    for (const std::string& cell : row) text += "| " + escape_markdown(cell) + " ";
    text += "|\n";
    if (&row != &table.front()) continue;
    for (size_t i = 0; i < row.size(); ++i) text += "|---";
    text += "|\n";
  }
  return text;
}

std::vector<std::string> precisions_with_results(const RunRecord& run, const Tally& tally) {
  std::vector<std::string> precisions = run.precisions;
  const auto has_fp32 = [&](const PluginRecord& plugin) {
    return tally.plugin(plugin.label).by_precision.contains("fp32");
  };
  if (std::ranges::count(precisions, "fp32") == 0 && std::ranges::any_of(run.plugins, has_fp32))
    precisions.insert(precisions.begin(), "fp32");
  return precisions;
}

Table verdict_table(const RunRecord& run, const Tally& tally) {
  const std::vector<std::string> precisions = precisions_with_results(run, tally);
  Table table{{"plugin"}};
  table[0].insert(table[0].end(), precisions.begin(), precisions.end());
  table[0].emplace_back("own shapes");
  for (const PluginRecord& plugin : run.plugins) {
    const PluginTally& own = tally.plugin(plugin.label);
    std::vector<std::string>& row = table.emplace_back(std::vector{plugin.label});
    for (const std::string& precision : precisions) {
      const auto counts = own.by_precision.find(precision);
      row.push_back(to_string(counts != own.by_precision.end() ? counts->second : Counts{}));
    }
    const int64_t passes = own.all[Verdict::pass];
    const bool is_partial = own.shapes_checked > 0 && own.shapes_checked < passes;
    row.emplace_back(own.shapes_checked > 0 ? "checked" : "not checked");
    if (is_partial) row.back() += fmt::format(" in {} of {} passes", own.shapes_checked, passes);
  }
  return table;
}

Table coverage_table(const RunRecord& run, const Tally& tally) {
  Table table{{"coverage", "elements", "checked", "loose", "waived"}};
  for (const PluginRecord& plugin : run.plugins) {
    const Coverage& coverage = tally.plugin(plugin.label).coverage;
    if (coverage.total() == 0) continue;
    table.push_back({plugin.label, std::to_string(coverage.total()), checked_share(coverage),
                     std::to_string(coverage.loose),
                     coverage.waived.empty() ? "0" : counts_text(coverage.waived)});
  }
  return table;
}

std::vector<std::string> leniency_remarks(const RunRecord& run, const Tally& tally) {
  std::vector<std::string> lines;
  for (const PluginRecord& plugin : run.plugins) {
    const std::map<std::string, int64_t>& needed = tally.plugin(plugin.label).leniencies;
    if (needed.empty()) continue;
    lines.push_back(
        fmt::format("Results on {} that needed a leniency: {} (--no-leniency fails them)",
                    plugin.label, counts_text(needed)));
  }
  return lines;
}

// Storage types with the same declaration are named together.
std::string arithmetic_text(const PluginRecord& plugin) {
  std::map<std::string, std::vector<std::string>> dtypes;
  for (const auto& [dtype, declared] : plugin.arithmetic) dtypes[declared].push_back(dtype);
  std::vector<std::string> parts;
  parts.reserve(dtypes.size());
  for (const auto& [declared, names] : dtypes) {
    parts.push_back(dtypes.size() == 1 ? declared
                                       : fmt::format("{} for {}", declared, fmt::join(names, "/")));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string command_line(const RunRecord& run) {
  std::string command;
  for (const std::string& word : run.command)
    command += (command.empty() ? "" : " ") + shell_word(word);
  return command;
}

std::vector<std::string> profile_remarks(const RunRecord& run) {
  std::vector<std::string> lines;
  for (const PluginRecord& plugin : run.plugins) {
    if (plugin.profile.parts.empty() || plugin.state != PluginState::ready) continue;
    lines.push_back(fmt::format("{} was judged by {} profile: {}", plugin.label,
                                plugin.profile.is_lenient ? "a lenient" : "a",
                                name_of(plugin.profile)));
  }
  return lines;
}

std::vector<ProbeAdvice> probe_advice(const Report& report) {
  std::vector<ProbeAdvice> advice;
  for (const PluginRecord& plugin : report.run.plugins) {
    const int64_t count = report.tally.plugin(plugin.label).like_lower_precision;
    if (count == 0 || plugin.probe_command.empty()) continue;
    advice.push_back({fmt::format("{} of the findings on {} would pass at a lower precision. If "
                                  "it is built that way, measure it, and run again with {}:",
                                  count, plugin.label, plugin.probed_option),
                      plugin.probe_command});
  }
  return advice;
}

Table plugin_table(const std::vector<PluginRecord>& plugins) {
  Table table{{"plugin", "version", "computes in", "device"}};
  for (const PluginRecord& plugin : plugins) {
    const bool is_ready = plugin.state == PluginState::ready;
    const std::string name = is_ready && plugin.name != plugin.label ? plugin.name + " " : "";
    const char* const unless = has_profile_file(plugin.profile) ? ", or as its profile says" : "";
    table.push_back({plugin.label, name + plugin.version, arithmetic_text(plugin) + unless,
                     is_ready ? plugin.device : plugin.reason});
  }
  return table;
}

std::string title_of(const Result& result) {
  if (!result.plugin || !result.precision) return result.case_name;
  return fmt::format("{} on {}, {}", result.case_name, *result.plugin, *result.precision);
}

std::string details_of(const Result& result) {
  std::string text = printable(result.message) + '\n';
  for (const Fault& fault : result.faults) {
    // The message has told of the first.
    if (&fault != &result.faults.front()) text += printable(summary_of(fault)) + '\n';
    text += worst_table(fault);
  }
  if (result.forward && result.backward)
    text += fmt::format("forward: {}, backward: {}\n", name_of(*result.forward),
                        name_of(*result.backward));
  if (result.coverage && result.coverage->checked < result.coverage->total())
    text += "coverage: " + printable(to_string(*result.coverage)) + '\n';
  if (result.expected) text += "known: " + printable(to_string(*result.expected)) + '\n';
  if (result.expected && result.as_known_with_seed)
    text +=
        fmt::format("with seed {} the case does what is known of it\n", *result.as_known_with_seed);
  if (!result.beyond_known.empty())
    text += "not as known: " + printable(result.beyond_known) + '\n';
  if (!result.log.empty()) text += "the plugin's last output:\n";
  std::istringstream log(printable_lines(result.log));
  for (std::string line; std::getline(log, line);) text += "  | " + line + '\n';
  if (!result.saved.empty()) text += "saved: " + printable(result.saved) + '\n';
  if (!result.rerun.empty()) text += "rerun: " + printable(result.rerun) + '\n';
  return text;
}

std::vector<CauseText> cause_texts(const Report& report, size_t most) {
  constexpr size_t most_patterns = 2;
  const std::vector<Cause>& causes = report.causes.all();
  std::vector<CauseText> texts;
  int64_t rest = 0;
  for (const Cause& cause : causes) {
    if (texts.size() < most) {
      texts.push_back({to_string(cause)});
    } else {
      rest += cause.findings;
    }
  }
  for (const Pattern& pattern : report.patterns) {
    if (pattern.cause >= texts.size() || pattern.traits.empty()) continue;
    std::vector<std::string>& own = texts[pattern.cause].patterns;
    if (own.size() < most_patterns) own.push_back(to_string(pattern));
  }
  if (rest > 0)
    texts.push_back(
        {fmt::format("and {} more, with {} of the results", causes.size() - most, rest)});
  return texts;
}

std::vector<std::string> remarks(const Report& report, size_t most) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < report.notices.size() && i < most; ++i) lines.push_back(report.notices[i]);
  if (report.notices.size() > most)
    lines.push_back(fmt::format("and {} more such entries", report.notices.size() - most));
  for (const PluginRecord& plugin : report.run.plugins) {
    for (auto [property, counts] : report.tally.plugin(plugin.label).properties) {
      lines.push_back(fmt::format("{} is {} in {} of the {} results where that was checked",
                                  plugin.label, property, counts[true],
                                  counts[true] + counts[false]));
    }
    const int64_t varying = report.tally.plugin(plugin.label).varying;
    if (varying == 0) continue;
    lines.push_back(fmt::format("{} of the passes on {} vary from run to run, within the tolerance",
                                varying, plugin.label));
  }
  std::ranges::move(leniency_remarks(report.run, report.tally), std::back_inserter(lines));
  return lines;
}

bool needs_attention(const Result& result) {
  return result.verdict != Verdict::pass && result.verdict != Verdict::unsupported;
}

}  // namespace opconform
