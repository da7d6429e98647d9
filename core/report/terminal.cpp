#include "core/report/terminal.hpp"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/report/escape.hpp"
#include "core/report/model_text.hpp"
#include "core/report/sweeps.hpp"
#include "core/report/text.hpp"
#include "core/report/timings.hpp"

namespace opconform {
namespace {

constexpr int64_t most_shown = 25;
// The causes are known only at the end, so room is kept for those that have not been printed.
constexpr size_t most_shown_early = 10;
constexpr int64_t most_shown_alike = 3;
constexpr size_t most_causes_shown = 20;
constexpr std::string_view red = "31";
constexpr std::string_view green = "32";
constexpr std::string_view yellow = "33";

bool is_capable_terminal(int descriptor) {
  const char* kind = std::getenv("TERM");
  return isatty(descriptor) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string coloured(bool enabled, std::string_view colour, const std::string& text) {
  return enabled ? fmt::format("\033[1;{}m{}\033[0m", colour, text) : text;
}

// A closed or full output must not end a run whose results are going to files.
void print(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

bool look_alike(const Signs& a, const Signs& b) {
  if (a.plugin != b.plugin || a.event != b.event) return false;
  return !a.event.empty() || a.op == b.op || (a.shown & b.shown) != 0;
}

std::string causes_text(const Report& report) {
  std::string text;
  for (const CauseText& cause : cause_texts(report, most_causes_shown)) {
    text += "  " + printable(cause.line) + '\n';
    for (const std::string& pattern : cause.patterns) text += "      " + printable(pattern) + '\n';
  }
  return text.empty() ? "" : "Causes:\n" + text + '\n';
}

std::string profiles_text(const Report& report) {
  std::string text;
  for (const ProbeAdvice& advice : probe_advice(report))
    text += printable(advice.sentence) + "\n  " + printable(advice.command) + "\n\n";
  for (const std::string& remark : profile_remarks(report.run)) text += printable(remark) + '\n';
  return text;
}

}  // namespace

void print_progress(const std::string& message) {
  // It takes the place of a progress bar, which is drawn again after the next case.
  print(stderr, (is_capable_terminal(STDERR_FILENO) ? "\r\033[K" : "") + printable(message) + '\n');
}

Terminal::Terminal(int64_t case_count)
    : case_count_(case_count),
      has_bar_(is_capable_terminal(STDERR_FILENO)),
      has_colour_(is_capable_terminal(STDOUT_FILENO) && std::getenv("NO_COLOR") == nullptr) {}

void Terminal::warn(const std::string& message) {
  erase_bar();
  print(stderr, "warning: " + printable(message) + '\n');
}

void Terminal::show(const Result& result) {
  if (result.verdict == Verdict::invalid) {
    // One mistake gives a result for each plugin, and often for each combination of `vary`.
    if (result.message == last_invalid_ || ++invalid_ > most_shown) return;
    last_invalid_ = result.message;
    erase_bar();
    print(stderr,
          fmt::format("{} (case {})\n", printable(result.message), printable(result.case_name)));
    return;
  }
  if (!is_new_finding(result) || printed_.size() >= most_shown_early) return;
  const Signs signs = signs_of(result);
  const auto is_alike = [&](const auto& earlier) { return look_alike(earlier.second, signs); };
  if (std::ranges::count_if(printed_, is_alike) < most_shown_alike) print_finding(result);
}

// Each cause is brought up to one example, then to two, and so on.
void Terminal::print_examples(const Report& report) {
  std::map<std::optional<size_t>, int64_t> by_cause;
  for (const auto& [title, signs] : printed_) ++by_cause[report.causes.find(signs)];
  for (int64_t wanted = 1; wanted <= most_shown; ++wanted) {
    for (const Result& result : report.listed) {
      if (std::ssize(printed_) == most_shown) return;
      const std::optional<size_t> cause = report.causes.find(result);
      if (!cause || by_cause[cause] >= wanted) continue;
      const std::string title = title_of(result);
      if (std::ranges::any_of(printed_, [&](const auto& each) { return each.first == title; }))
        continue;
      ++by_cause[cause];
      print_finding(result);
    }
  }
}

void Terminal::print_finding(const Result& result) {
  printed_.emplace_back(title_of(result), signs_of(result));
  erase_bar();
  std::string verdict(name_of(result.verdict));
  std::ranges::transform(verdict, verdict.begin(), [](char c) { return std::toupper(c); });
  std::string text = coloured(has_colour_, red, verdict) + " " + printable(title_of(result)) + '\n';
  std::istringstream details(details_of(result));
  for (std::string line; std::getline(details, line);) text += "  " + line + '\n';
  print(stdout, text + '\n');
}

void Terminal::case_finished(const Counts& so_far) {
  ++cases_done_;
  const auto now = std::chrono::steady_clock::now();
  if (!has_bar_ || (bar_is_drawn_ && now - last_drawn_ < std::chrono::milliseconds(80))) return;
  constexpr int64_t width = 24;
  const auto filled = static_cast<size_t>(width * cases_done_ / case_count_);
  const std::string line =
      fmt::format("[{:<{}}] {}/{} cases  {}", std::string(filled, '#'), width, cases_done_,
                  case_count_, so_far.total() > 0 ? to_string(so_far) : "");
  print(stderr, "\r" + line.substr(0, terminal_width() - 1) + "\033[K");
  bar_is_drawn_ = true;
  last_drawn_ = now;
}

void Terminal::finish(const Report& report) {
  const auto& [run, tally, conclusion] = std::tie(report.run, report.tally, report.conclusion);
  erase_bar();
  print_examples(report);
  const int64_t hidden = tally.all().new_findings() - std::ssize(printed_) +
                         std::max<int64_t>(invalid_ - most_shown, 0);
  std::string text = hidden > 0 ? fmt::format("... and {} more in the report\n\n", hidden) : "";
  for (const std::string& remark : remarks(report, most_shown)) text += printable(remark) + '\n';
  if (!text.empty() && !text.ends_with("\n\n")) text += '\n';
  if (!report.timed.empty())
    text += to_text(timing_table(report.timed)) + '\n' + to_text(timing_means(report.timed)) + '\n';
  if (!report.swept.empty()) text += to_text(sweep_table(report.swept)) + '\n';
  std::string_view colour = is_plainly_green(report) ? green : yellow;
  if (conclusion.outcome != Outcome::clean) colour = red;
  if (const Table coverage = coverage_table(run, tally); coverage.size() > 1)
    text += to_text(coverage) + '\n';
  text += to_text(verdict_table(run, tally)) + '\n' + causes_text(report) + profiles_text(report);
  if (run.model && !run.model->left_out.empty())
    text += to_text(left_out_table(run.model->left_out)) + '\n';
  for (const std::string& remark : model_remarks(report)) text += printable(remark) + '\n';
  text += coloured(has_colour_, colour, conclusion.headline) +
          fmt::format(" in {:.1f} s\n", run.seconds);
  print(stdout, text);
  for (const std::string& problem : conclusion.problems)
    print(stderr, "error: " + printable(problem) + '\n');
  const auto page = std::filesystem::absolute(report.folder / html_report_name).lexically_normal();
  print(stdout, "Report: " + printable(page.string()) + '\n');
}

void Terminal::erase_bar() {
  if (bar_is_drawn_) print(stderr, "\r\033[K");
  bar_is_drawn_ = false;
}

}  // namespace opconform
