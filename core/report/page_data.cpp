#include "core/report/page_data.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/report/page.hpp"
#include "core/report/text.hpp"
#include "core/results/records_json.hpp"
#include "core/results/report_folder.hpp"

namespace opconform {
namespace {

// The evidence of all failures shares this, so that the page still opens at once and can be mailed.
constexpr int64_t evidence_bytes = 32'000'000;
// The page parses a block of evidence only when one of its results is opened. data.js has this too.
constexpr size_t evidence_per_block = 64;
constexpr size_t rows_per_block = 8192;

enum Flag : unsigned { is_known = 1, is_unexpected_pass = 2 };

unsigned flags_of(const Result& result) {
  return (result.expected ? is_known : 0U) | (result.unexpected_pass ? is_unexpected_pass : 0U);
}

// Empty if every element was checked, which the page can tell from two numbers.
std::string gaps_of(const Result& result) {
  return result.coverage && result.coverage->checked < result.coverage->total()
             ? to_string(*result.coverage)
             : "";
}

// Drops what helps least until it fits. results.jsonl keeps it all.
std::string evidence_of(const Result& whole, size_t most_bytes) {
  Result kept{.ops = whole.ops,
              .file = whole.file,
              .faults = whole.faults,
              .log = whole.log,
              .rerun = whole.rerun,
              .saved = whole.saved,
              .runs = whole.runs,
              .expected = whole.expected,
              .beyond_known = whole.beyond_known};
  const std::array<std::function<void(Fault&)>, 4> cuts{
      [](Fault& fault) { fault.worst.resize(std::min<size_t>(fault.worst.size(), 3)); },
      [](Fault& fault) { fault.excerpt = {}; }, [](Fault& fault) { fault.map = {}; },
      [](Fault& fault) { fault.worst.clear(); }};
  std::string text = to_json_line(kept);
  for (const auto& cut : cuts) {
    if (text.size() <= most_bytes) break;
    kept.faults.resize(std::min<size_t>(kept.faults.size(), 1));
    kept.log.erase(0, kept.log.size() - std::min(kept.log.size(), most_bytes / 8));
    std::ranges::for_each(kept.faults, cut);
    text = to_json_line(kept);
  }
  return text;
}

class BlockWriter {
 public:
  BlockWriter(const Report& report, std::ostream& out) : causes_(report.causes), out_(out) {
    const Counts& all = report.tally.all();
    const int64_t detailed = all.total() - all[Verdict::pass] - all[Verdict::unsupported];
    bytes_per_evidence_ = evidence_bytes / std::max<int64_t>(detailed, 1);
  }

  void add(const Result& result) {
    const bool has_evidence = needs_attention(result);
    const auto [forward, backward] = directions_of(result);
    const std::optional<size_t> cause = causes_.find(result);
    rows_.push_back(fmt::format(
        "{},{},{},{},{},{},{},{:.3g},{},{},{},{},{},{},{},{}", id_of(result.case_name),
        id_of(result.op), id_of(result.plugin.value_or("")), id_of(result.precision.value_or("")),
        id_of(name_of(result.verdict)), id_of(result.message), flags_of(result),
        std::min(1e9, result.allowance_used.value_or(-1)), has_evidence ? evidence_count_++ : -1,
        id_of(name_of(forward)), id_of(backward ? name_of(*backward) : ""),
        result.coverage ? result.coverage->checked : 0,
        result.coverage ? result.coverage->total() : -1, id_of(gaps_of(result)),
        id_of(fmt::format("{}", fmt::join(result.leniencies, ", "))),
        cause ? static_cast<int64_t>(*cause) : -1));
    if (has_evidence) evidence_.push_back(evidence_of(result, bytes_per_evidence_));
    if (rows_.size() == rows_per_block) flush_rows();
    if (evidence_.size() == evidence_per_block) flush_evidence();
  }

  void flush_rows() {
    write_block(out_, "rows",
                fmt::format(R"({{"strings":[{}],"rows":[{}]}})", fmt::join(strings_, ","),
                            fmt::join(rows_, ",")));
    strings_.clear();
    rows_.clear();
  }

  void flush_evidence() {
    write_block(out_, "evidence", fmt::format("[{}]", fmt::join(evidence_, ",")));
    evidence_.clear();
  }

 private:
  size_t id_of(std::string_view text) {
    const auto [entry, is_new] = ids_.try_emplace(std::hash<std::string_view>()(text), ids_.size());
    if (is_new) strings_.push_back(to_json_string(std::string(text)));
    return entry->second;
  }

  const Causes& causes_;
  std::ostream& out_;
  size_t bytes_per_evidence_ = 0;
  int64_t evidence_count_ = 0;
  std::unordered_map<size_t, size_t> ids_;
  std::vector<std::string> strings_;
  std::vector<std::string> rows_;
  std::vector<std::string> evidence_;
};

std::string run_block(const Report& report) {
  std::vector<std::string> plugins;
  for (const PluginRecord& plugin : report.run.plugins)
    plugins.push_back(to_json_string(plugin.label));
  std::vector<std::string> precisions;
  for (const std::string& precision : precisions_with_results(report.run, report.tally))
    precisions.push_back(to_json_string(precision));
  std::vector<std::string> patterns;
  for (const Pattern& pattern : report.patterns) {
    patterns.push_back(
        fmt::format(R"({{"cause":{},"op":{},"backward":{},"separates":{},"text":{}}})",
                    pattern.cause, to_json_string(pattern.op), pattern.backward,
                    !pattern.traits.empty(), to_json_string(to_string(pattern))));
  }
  std::vector<std::string> causes;
  causes.reserve(report.causes.all().size());
  for (const Cause& cause : report.causes.all()) {
    causes.push_back(fmt::format(R"({{"title":{},"plugin":{},"extent":{}}})",
                                 to_json_string(cause.title), to_json_string(cause.plugin),
                                 to_json_string(extent_of(cause))));
  }
  return fmt::format(R"({{"plugins":[{}],"precisions":[{}],"causes":[{}],"patterns":[{}]}})",
                     fmt::join(plugins, ","), fmt::join(precisions, ","), fmt::join(causes, ","),
                     fmt::join(patterns, ","));
}

}  // namespace

void write_page_data(const Report& report, std::ostream& out) {
  write_block(out, "run", run_block(report));
  BlockWriter writer(report, out);
  for_each_result(report.folder, [&](const Result& result) { writer.add(result); });
  writer.flush_rows();
  writer.flush_evidence();
}

}  // namespace opconform
