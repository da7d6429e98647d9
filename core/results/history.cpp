#include "core/results/history.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <set>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "core/results/report_folder.hpp"
#include "core/results/result_index.hpp"
#include "core/results/run_changes.hpp"

namespace opconform {
namespace {

namespace fs = std::filesystem;
using std::chrono::sys_days;

struct Source {
  fs::path folder;
  std::optional<RunRecord> run;
  /// For a night without a run, that of the one listed before it.
  std::string started;
};

std::vector<fs::path> nights_under(const fs::path& path) {
  std::vector<fs::path> folders;
  if (fs::is_directory(path) && !fs::exists(path / "run.json")) {
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      if (entry.is_directory()) folders.push_back(entry.path());
    }
  }
  std::ranges::sort(folders);
  const auto is_night = [](const fs::path& folder) {
    return has_begun(folder) && !read_run_record(folder).shard;
  };
  return std::ranges::any_of(folders, is_night) ? folders : std::vector{path};
}

std::vector<Source> find_sources(const std::vector<fs::path>& paths) {
  std::vector<Source> sources;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    for (const fs::path& folder : nights_under(path)) {
      if (!seen.insert(fs::weakly_canonical(folder / "")).second) continue;
      Source source{folder, {}, sources.empty() ? "" : sources.back().started};
      if (has_begun(folder)) source.started = source.run.emplace(read_run_record(folder)).started;
      sources.push_back(std::move(source));
    }
  }
  if (std::ranges::none_of(sources, [](const Source& source) { return source.run.has_value(); }))
    throw std::runtime_error("none of the folders holds a run");
  std::ranges::stable_sort(sources, {}, &Source::started);
  return sources;
}

std::optional<sys_days> parse_day(const std::string& text) {
  int year = 0;
  int month = 0;
  int day = 0;
  if (std::sscanf(text.c_str(), "%4d-%2d-%2d", &year, &month, &day) != 3) return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  return date.ok() ? std::optional<sys_days>(date) : std::nullopt;
}

std::string day_text(const std::chrono::year_month_day& date) {
  return fmt::format("{:04}-{:02}-{:02}", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()});
}

class Historian {
 public:
  void add(const Source& source) {
    const std::string name = fs::weakly_canonical(source.folder / "x").parent_path().filename();
    if (!source.run) {
      history_.nights.push_back({.name = name, .headline = no_run_headline});
      if (last_day_) *last_day_ += std::chrono::days(1);
      return;
    }
    add_missed_days(parse_day(source.started));
    Tally tally;
    for_each_result(source.folder, [&](const Result& result) {
      tally.add(result);
      if (result.plugin && result.precision) follow(result);
    });
    Night night{name, source.started.substr(0, 10), source.folder,
                conclude(*source.run, tally).headline};
    for (const PluginRecord& plugin : source.run->plugins) {
      if (std::ranges::count(history_.plugins, plugin.label) == 0)
        history_.plugins.push_back(plugin.label);
      const Counts& counts = tally.plugin(plugin.label).all;
      if (!source.run->complete || coverage(counts) == 0) continue;
      night.plugins.emplace(plugin.label, counts);
      night.profiles.emplace(plugin.label, follow_profile(plugin));
      last_whole_night_[plugin.label] = history_.nights.size();
    }
    history_.nights.push_back(std::move(night));
  }

  History finish() && {
    for (auto& [key, trail] : trails_) {
      // One that a whole run has since left out is no longer in the suite.
      if (trail.first_bad && trail.last_seen >= last_whole_night_[trail.plugin])
        history_.failures.push_back(trail);
      if (trail.flaky_nights > 0 || trail.relapses > 1) history_.flakes.push_back(trail);
    }
    const auto ranked = [](int64_t rank, const Trail& trail) {
      return std::tuple_cat(std::tuple(-rank),
                            std::tie(trail.case_name, trail.plugin, trail.precision));
    };
    std::ranges::sort(history_.failures, {},
                      [&](const Trail& trail) { return ranked(*trail.first_bad, trail); });
    std::ranges::sort(history_.flakes, {}, [&](const Trail& trail) {
      return ranked(trail.flaky_nights + trail.relapses, trail);
    });
    SignCounts signs;
    for (const Trail& trail : history_.failures) ++signs[trail.signs];
    history_.causes = Causes(signs);
    return std::move(history_);
  }

 private:
  void add_missed_days(std::optional<sys_days> day) {
    constexpr int longest_gap = 31;  // A longer one would squeeze the runs out of the chart.
    for (int k = 1; day && last_day_ && k <= longest_gap; ++k) {
      const sys_days missed = *last_day_ + std::chrono::days(k);
      if (missed >= *day) break;
      history_.nights.push_back({day_text(missed), day_text(missed), {}, no_run_headline});
    }
    last_day_ = day;
  }

  NightProfile follow_profile(const PluginRecord& plugin) {
    ProfileRecord& last = last_profile_.try_emplace(plugin.label, plugin.profile).first->second;
    const bool has_changed = profiles_differ(std::exchange(last, plugin.profile), plugin.profile);
    return {name_of(plugin.profile), plugin.profile.is_lenient, has_changed};
  }

  void follow(const Result& result) {
    const size_t tonight = history_.nights.size();
    const uint64_t key = result_key(result.case_name, *result.plugin, *result.precision);
    if (result.verdict == Verdict::pass) {
      last_pass_[key] = tonight;
      if (const auto found = trails_.find(key); found != trails_.end())
        found->second.first_bad.reset();
    }
    // A failure that was not run is still in the suite, and has not been fixed.
    if (result.not_run && trails_.contains(key)) trails_.at(key).last_seen = tonight;
    if (!is_finding(result.verdict)) return;
    Trail& trail =
        trails_.try_emplace(key, Trail{result.case_name, *result.plugin, *result.precision})
            .first->second;
    if (!trail.first_bad) {
      trail.first_bad = tonight;
      if (last_pass_.contains(key)) trail.last_good = last_pass_.at(key);
      trail.relapses += trail.last_good ? 1 : 0;
    }
    trail.verdict = result.verdict;
    trail.is_known = result.expected.has_value();
    trail.message = result.message;
    trail.signs = signs_of(result);
    trail.last_seen = tonight;
    trail.flaky_nights += result.verdict == Verdict::flaky ? 1 : 0;
  }

  History history_;
  std::optional<sys_days> last_day_;
  std::unordered_map<uint64_t, size_t> last_pass_;
  std::unordered_map<uint64_t, Trail> trails_;
  std::map<std::string, size_t> last_whole_night_;
  std::map<std::string, ProfileRecord> last_profile_;
};

double share_of(int64_t part, int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

int64_t tried_in(const Counts& counts) {
  return counts.total() - counts[Verdict::unsupported] - counts[Verdict::invalid];
}

}  // namespace

double pass_rate(const Counts& counts) { return share_of(counts[Verdict::pass], tried_in(counts)); }
double coverage(const Counts& counts) { return share_of(tried_in(counts), counts.total()); }

History read_history(const std::vector<fs::path>& paths) {
  Historian historian;
  for (const Source& source : find_sources(paths)) historian.add(source);
  return std::move(historian).finish();
}

}  // namespace opconform
