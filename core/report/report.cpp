#include "core/report/report.hpp"

#include <algorithm>

#include "core/report/text.hpp"
#include "core/results/expectations.hpp"
#include "core/results/report_folder.hpp"

namespace opconform {
namespace {

constexpr size_t most_listed = 1000;

struct Format {
  const char* file_name;
  void (*write)(const Report&, std::ostream&);
};

constexpr std::array<Format, 3> formats{
    {{"junit.xml", write_junit}, {"summary.md", write_markdown}, {html_report_name, write_html}}};

bool comes_first(const Result& a, const Result& b) {
  const auto key = [](const Result& result) {
    return std::tuple_cat(std::tuple(result.verdict != Verdict::invalid, !is_new_finding(result)),
                          std::tie(result.case_name, result.plugin, result.precision));
  };
  return key(a) < key(b);
}

}  // namespace

Report::Report(std::filesystem::path report_folder)
    : folder(std::move(report_folder)), run(read_run_record(folder)) {
  const auto trim = [&] {
    std::sort(listed.begin(), listed.end(), comes_first);
    if (listed.size() <= most_listed) return;
    unlisted += static_cast<int64_t>(listed.size() - most_listed);
    listed.resize(most_listed);
  };
  ExpectationReview review{Expectations(run)};
  for_each_result(folder, [&](const Result& result) {
    tally.add(result);
    review.add(result);
    if (result.timing.median_ns > 0) timed.push_back(result);
    if (needs_attention(result)) listed.push_back(result);
    if (listed.size() == 2 * most_listed) trim();
  });
  trim();
  std::ranges::sort(timed, comes_first);
  notices = review.notices(run);
  conclusion = conclude(run, tally);
  if (tally.all().new_findings() == 0) return;
  patterns = find_patterns([&](const auto& visit) { for_each_result(folder, visit); });
}

void write_reports(const Report& report) {
  for (const Format& format : formats) {
    replace_file(report.folder / format.file_name,
                 [&](std::ostream& out) { format.write(report, out); });
  }
}

void remove_reports(const std::filesystem::path& folder) {
  for (const Format& format : formats) std::filesystem::remove(folder / format.file_name);
}

}  // namespace opconform
