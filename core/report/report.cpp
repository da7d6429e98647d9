#include "core/report/report.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>

#include "core/report/statement.hpp"
#include "core/report/text.hpp"
#include "core/results/expectations.hpp"
#include "core/results/report_folder.hpp"

namespace opconform {
namespace {

constexpr size_t most_listed = 200;

struct Format {
  const char* file_name;
  void (*write)(const Report&, std::ostream&);
};

constexpr std::array<Format, 3> formats{
    {{"junit.xml", write_junit}, {"summary.md", write_markdown}, {html_report_name, write_html}}};

bool comes_first(const Result& a, const Result& b) {
  const auto key = [](const Result& result) {
    return std::tuple_cat(std::tuple(result.verdict != Verdict::invalid),
                          std::tie(result.case_name, result.plugin, result.precision));
  };
  return key(a) < key(b);
}

Result without_evidence(const Result& result) {
  return {.case_name = result.case_name,
          .op = result.op,
          .plugin = result.plugin,
          .precision = result.precision,
          .verdict = result.verdict,
          .node_name = result.node_name,
          .layer = result.layer,
          .wrong_subgraph = result.wrong_subgraph,
          .max_abs = result.max_abs,
          .saved = result.saved,
          .expected = result.expected};
}

/// The first few of any number of results.
class Shortlist {
 public:
  explicit Shortlist(size_t most) : most_(most) {}

  void add(const Result& result, bool is_preferred = false) {
    entries_.emplace_back(is_preferred, result);
    if (entries_.size() == 2 * most_) trim();
  }

  std::vector<Result> take() {
    trim();
    std::vector<Result> results;
    results.reserve(entries_.size());
    for (Entry& entry : entries_) results.push_back(std::move(entry.second));
    return results;
  }

 private:
  using Entry = std::pair<bool, Result>;

  void trim() {
    std::ranges::sort(entries_, [](const Entry& a, const Entry& b) {
      return a.first != b.first ? a.first : comes_first(a.second, b.second);
    });
    entries_.resize(std::min(entries_.size(), most_));
  }

  size_t most_;
  std::vector<Entry> entries_;
};

// From each cause in turn. Those that show its sign come before those that only fit it.
std::vector<Result> examples_of(const Causes& causes, const std::filesystem::path& folder) {
  const size_t count = std::min(causes.all().size(), most_listed);
  std::vector<Shortlist> lists(count, Shortlist(most_listed / count));
  for_each_result(folder, [&](const Result& result) {
    const std::optional<size_t> cause = causes.find(result);
    if (!cause || *cause >= count) return;
    const std::optional<Sign> sign = causes.all()[*cause].sign;
    lists[*cause].add(result, sign && signs_of(result).shown == bit_of(*sign));
  });
  std::multimap<size_t, Result> by_turn;
  for (Shortlist& list : lists) {
    size_t turn = 0;
    for (Result& result : list.take()) by_turn.emplace(turn++, std::move(result));
  }
  std::vector<Result> examples;
  examples.reserve(by_turn.size());
  for (auto& [turn, result] : by_turn) examples.push_back(std::move(result));
  return examples;
}

// By the folder's record and not by their names, which a copy that the user keeps there shares.
std::vector<std::string> statements_in(const std::filesystem::path& folder) try {
  const RunRecord run = read_run_record(folder);
  std::vector<std::string> names;
  names.reserve(run.plugins.size());
  for (const PluginRecord& plugin : run.plugins) names.push_back(statement_name(run, plugin));
  return names;
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace

Report::Report(std::filesystem::path report_folder)
    : folder(std::move(report_folder)), run(read_run_record(folder)) {
  ExpectationReview review{Expectations(run)};
  SignCounts signs;
  Shortlist others(most_listed);
  for_each_result(folder, [&](const Result& result) {
    tally.add(result);
    if (result.plugin && result.precision) ledgers[*result.plugin].add(result);
    review.add(result);
    if (result.timing.median_ns > 0) timed.push_back(result);
    if (result.sweep) swept.push_back(result);
    if (result.layer || !result.wrong_subgraph.empty()) layers.push_back(without_evidence(result));
    if (!needs_attention(result)) return;
    ++unlisted;
    if (is_new_finding(result)) {
      ++signs[signs_of(result)];
    } else {
      others.add(result);
    }
  });
  std::ranges::sort(timed, comes_first);
  std::ranges::sort(swept, comes_first);
  std::ranges::stable_sort(layers, {}, [](const Result& result) {
    return result.layer ? result.layer->depth : std::numeric_limits<int64_t>::max();
  });
  notices = review.notices(run);
  conclusion = conclude(run, tally);
  listed = others.take();
  if (!signs.empty()) {
    causes = Causes(signs);
    patterns = find_patterns([&](const auto& visit) { for_each_result(folder, visit); }, causes);
    const auto after_invalid = std::ranges::find_if(
        listed, [](const Result& result) { return result.verdict != Verdict::invalid; });
    std::ranges::move(examples_of(causes, folder), std::inserter(listed, after_invalid));
  }
  unlisted -= std::ssize(listed);
}

bool is_plainly_green(const Report& report) {
  return report.tally.all().is_all_green() && !is_lenient(report.run);
}

void write_reports(const Report& report) {
  for (const Format& format : formats) {
    replace_file(report.folder / format.file_name,
                 [&](std::ostream& out) { format.write(report, out); });
  }
  for (const PluginRecord& plugin : report.run.plugins) {
    replace_file(report.folder / statement_name(report.run, plugin),
                 [&](std::ostream& out) { write_statement(report, plugin, out); });
  }
}

void remove_reports(const std::filesystem::path& folder) {
  for (const Format& format : formats) std::filesystem::remove(folder / format.file_name);
  for (const std::string& name : statements_in(folder)) std::filesystem::remove(folder / name);
}

}  // namespace opconform
