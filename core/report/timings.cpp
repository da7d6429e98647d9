#include "core/report/timings.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

namespace opconform {
namespace {

std::string three_digits(double value) {
  return fmt::format("{:.{}f}", value, value < 10 ? 2 : (value < 100 ? 1 : 0));
}

std::string duration_text(double ns) {
  if (ns < 1e3) return fmt::format("{:.0f} ns", ns);
  if (ns < 1e6) return three_digits(ns / 1e3) + " us";
  return ns < 1e9 ? three_digits(ns / 1e6) + " ms" : three_digits(ns / 1e9) + " s";
}

std::string rate_text(const Timing& timing) {
  if (timing.gflop_per_s) return three_digits(*timing.gflop_per_s) + " GFLOP/s";
  return three_digits(timing.gb_per_s.value_or(0)) + " GB/s";
}

// Empty if no result has a ratio.
std::string ratio_heading(const std::vector<Result>& timed) {
  const auto rated = std::ranges::find_if(
      timed, [](const Result& result) { return result.timing.speed_ratio.has_value(); });
  return rated == timed.end() ? "" : "speed / " + rated->timing.baseline;
}

double geometric_mean(const std::vector<double>& values) {
  double logs = 0;
  for (const double value : values) logs += std::log(value);
  return std::exp(logs / static_cast<double>(values.size()));
}

}  // namespace

Table timing_table(const std::vector<Result>& timed) {
  const std::string ratios = ratio_heading(timed);
  Table table{{"case", "plugin", "precision", "median", "spread", "rate"}};
  if (!ratios.empty()) table.front().push_back(ratios);
  for (const Result& result : timed) {
    const Timing& timing = result.timing;
    table.push_back({result.case_name, result.plugin.value_or(""), result.precision.value_or(""),
                     duration_text(static_cast<double>(timing.median_ns)),
                     fmt::format("{:.0f}%", 100 * timing.spread.value_or(0)), rate_text(timing)});
    if (ratios.empty()) continue;
    table.back().push_back(timing.speed_ratio ? three_digits(*timing.speed_ratio) : "");
  }
  return table;
}

Table timing_means(const std::vector<Result>& timed) {
  const std::string ratios = ratio_heading(timed);
  using ByOp = std::map<std::string, std::vector<double>>;
  std::map<std::pair<std::string, std::string>, ByOp> groups;
  for (const Result& result : timed) {
    const Timing& timing = result.timing;
    if (!ratios.empty() && !timing.speed_ratio) continue;
    groups[{result.plugin.value_or(""), result.precision.value_or("")}][result.op].push_back(
        timing.speed_ratio.value_or(timing.median_ns));
  }
  Table table{{"plugin", "precision", "op", "cases",
               "geometric mean of " + (ratios.empty() ? "times" : ratios)}};
  if (!ratios.empty()) table.front().emplace_back("lowest");
  for (const auto& group : groups) {
    const auto add_row = [&](const std::string& op, const std::vector<double>& values) {
      const double mean = geometric_mean(values);
      table.push_back({group.first.first, group.first.second, op, std::to_string(values.size()),
                       ratios.empty() ? duration_text(mean) : three_digits(mean)});
      if (!ratios.empty()) table.back().push_back(three_digits(std::ranges::min(values)));
    };
    std::vector<double> all;
    for (const auto& [op, values] : group.second) {
      add_row(op, values);
      all.insert(all.end(), values.begin(), values.end());
    }
    if (group.second.size() > 1) add_row("all", all);
  }
  return table;
}

}  // namespace opconform
