#include "core/report/history_site.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/report/escape.hpp"
#include "core/report/page.hpp"
#include "core/results/records_json.hpp"
#include "core/results/report_folder.hpp"

namespace opconform {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view history_template =
#include "history.html.inc"
    ;
constexpr std::string_view badge_template =
#include "badge.svg.inc"
    ;

// In this order, since they share one scope and the last starts the page.
constexpr std::array<std::string_view, 3> history_scripts{
#include "dom.js.inc"
    ,
#include "filters.js.inc"
    ,
#include "history.js.inc"
};

constexpr size_t most_trails_shown = 500;

// Rounded down, so that only a perfect night shows 100%.
std::string percent(double share) { return fmt::format("{:g}%", std::floor(share * 1e4) / 100); }

const Counts* counts_of(const Night& night, const std::string& plugin) {
  const auto found = night.plugins.find(plugin);
  return found != night.plugins.end() ? &found->second : nullptr;
}

// Empty, or what is to be said after a figure of that night.
std::string profile_caveat(const NightProfile& profile) {
  std::string text = profile.is_lenient ? ", lenient profile" : "";
  if (profile.has_changed) text += "; the profile changed, to " + escape_markup(profile.name);
  return text;
}

std::string chart_html(const History& history, const std::string& plugin, const char* title,
                       double (*measure)(const Counts&)) {
  constexpr double left = 56;
  constexpr double width = 420;
  constexpr double top = 10;
  constexpr double height = 100;
  double lowest = 0.99;
  for (const Night& night : history.nights) {
    if (const Counts* counts = counts_of(night, plugin))
      lowest = std::min(lowest, measure(*counts));
  }
  lowest = std::floor(lowest * 100) / 100;
  const double step = width / static_cast<double>(history.nights.size());
  std::string line;
  std::string marks;
  bool is_joined = false;
  for (size_t i = 0; i < history.nights.size(); ++i) {
    const Counts* counts = counts_of(history.nights[i], plugin);
    const std::string name = escape_markup(history.nights[i].name);
    const double x = left + step * (static_cast<double>(i) + 0.5);
    if (counts != nullptr) {
      const double y = top + height * (1 - measure(*counts)) / (1 - lowest);
      const NightProfile& profile = history.nights[i].profiles.at(plugin);
      line += fmt::format("{}{:.1f} {:.1f}", is_joined && !profile.has_changed ? 'L' : 'M', x, y);
      marks +=
          fmt::format(R"(<circle{} cx="{:.1f}" cy="{:.1f}" r="3"><title>{}: {}{}</title></circle>)",
                      profile.is_lenient ? R"( class="lenient")" : "", x, y, name,
                      percent(measure(*counts)), profile_caveat(profile));
    } else {
      marks += fmt::format(R"(<rect class="missed" x="{:.1f}" y="{}" width="{:.1f}" height="{}">)"
                           "<title>{}: no figure</title></rect>",
                           x - step / 2, top, step, height, name);
    }
    is_joined = counts != nullptr;
  }
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg class="chart" viewBox="0 0 480 132" role="img" )"
      R"(aria-label="{0} by night, as in the table of nights"><path class="axis" d="M56 10h420M56 )"
      R"(110h420"/><text x="50" y="14" text-anchor="end">100%</text><text x="50" y="114" )"
      R"(text-anchor="end">{1:.0f}%</text><text x="56" y="128">{2}</text><text x="476" y="128" )"
      R"(text-anchor="end">{3}</text><path d="{4}"/>{5}</svg></figure>)",
      title, 100 * lowest, escape_markup(history.nights.front().name),
      escape_markup(history.nights.back().name), line, marks);
}

std::string charts_html(const History& history) {
  std::string html;
  for (const std::string& plugin : history.plugins) {
    html += fmt::format("<h3>{}</h3>\n<div class=\"pair\">{}{}</div>\n", escape_markup(plugin),
                        chart_html(history, plugin, "Pass rate", pass_rate),
                        chart_html(history, plugin, "Coverage", coverage));
  }
  return html;
}

std::string nights_html(const History& history, const fs::path& site) {
  std::string html = "<div class=\"scroll\"><table>\n<tr><th>night</th><th>verdict</th>";
  for (const std::string& plugin : history.plugins)
    html += "<th>" + escape_markup(plugin) + "</th>";
  for (auto night = history.nights.rbegin(); night != history.nights.rend(); ++night) {
    std::string name = escape_markup(night->name);
    if (!night->folder.empty()) {
      name = fmt::format(R"(<a href="{}">{}</a>)",
                         url_of(fs::relative(night->folder / html_report_name, site)), name);
    }
    html += fmt::format("</tr>\n<tr><th>{}</th><td>{}</td>", name, night->headline);
    for (const std::string& plugin : history.plugins) {
      const Counts* counts = counts_of(*night, plugin);
      html +=
          counts != nullptr
              ? fmt::format("<td>{} pass, {} covered{}</td>", percent(pass_rate(*counts)),
                            percent(coverage(*counts)), profile_caveat(night->profiles.at(plugin)))
              : "<td>no figure</td>";
    }
  }
  return html + "</tr>\n</table></div>";
}

std::string night_name(const History& history, std::optional<size_t> night) {
  return night ? history.nights[*night].name : "";
}

std::string trails_html(const History& history, const std::vector<Trail>& trails) {
  if (trails.empty()) return "<p>None.</p>";
  Table table{{"case", "plugin", "precision", "latest finding", "first bad night",
               "last good night", "flaky nights", "relapses"}};
  for (const Trail& trail : std::span(trails).first(std::min(trails.size(), most_trails_shown))) {
    table.push_back({trail.case_name, trail.plugin, trail.precision,
                     std::string(name_of(trail.verdict)) + (trail.is_known ? " (known)" : ""),
                     trail.first_bad ? night_name(history, trail.first_bad) : "passes now",
                     trail.last_good ? night_name(history, trail.last_good) : "none",
                     std::to_string(trail.flaky_nights), std::to_string(trail.relapses)});
  }
  const size_t rest = trails.size() - (table.size() - 1);
  return table_html(table) +
         (rest > 0 ? fmt::format("<p>{} more are in history.json.</p>", rest) : "");
}

std::string directions_json(Sides sides) {
  if (sides == Sides::both) return R"(["forward", "backward"])";
  return sides == Sides::forward ? R"(["forward"])" : R"(["backward"])";
}

std::string causes_json(const History& history) {
  const std::vector<Cause>& causes = history.causes.all();
  // The findings of each cause, by the night since which they fail.
  std::vector<std::map<size_t, int64_t>> onsets(causes.size());
  for (const Trail& trail : history.failures)
    ++onsets[history.causes.find(trail.signs).value()][trail.first_bad.value()];
  std::vector<std::string> items;
  items.reserve(causes.size());
  for (size_t i = 0; i < causes.size(); ++i) {
    const auto latest = onsets[i].find(history.nights.size() - 1);
    items.push_back(
        fmt::format(R"({{"title": {}, "plugin": {}, "known": {}, "results": {}, "extent": {}, )"
                    R"("first_bad": {}, "new_in_latest_night": {}}})",
                    to_json_string(causes[i].title), to_json_string(causes[i].plugin),
                    causes[i].is_known, causes[i].findings, to_json_string(extent_of(causes[i])),
                    to_json_string(night_name(history, onsets[i].begin()->first)),
                    latest != onsets[i].end() ? latest->second : 0));
  }
  return fmt::format("[\n{}]", fmt::join(items, ",\n"));
}

std::string trails_json(const History& history, const std::vector<Trail>& trails) {
  const auto night = [&](std::optional<size_t> index) {
    return index ? to_json_string(night_name(history, index)) : "null";
  };
  std::vector<std::string> items;
  items.reserve(trails.size());
  for (const Trail& trail : trails) {
    const std::optional<size_t> cause =
        trail.first_bad ? history.causes.find(trail.signs) : std::nullopt;
    items.push_back(fmt::format(
        R"({{"case": {}, "plugin": {}, "precision": {}, "verdict": "{}", "known": {}, )"
        R"("first_bad": {}, "last_good": {}, "flaky_nights": {}, "relapses": {}, )"
        R"("op": {}, "directions": {}, "cause": {}, "message": {}}})",
        to_json_string(trail.case_name), to_json_string(trail.plugin),
        to_json_string(trail.precision), name_of(trail.verdict), trail.is_known,
        night(trail.first_bad), night(trail.last_good), trail.flaky_nights, trail.relapses,
        to_json_string(trail.signs.op), directions_json(trail.signs.sides),
        cause ? to_json_string(history.causes.all()[*cause].title) : "null",
        to_json_string(trail.message)));
  }
  return fmt::format("[\n{}]", fmt::join(items, ",\n"));
}

std::string history_json(const History& history) {
  std::vector<std::string> nights;
  for (const Night& night : history.nights) {
    std::vector<std::string> plugins;
    for (const auto& [label, counts] : night.plugins) {
      const NightProfile& profile = night.profiles.at(label);
      plugins.push_back(
          fmt::format(R"({}: {{"pass_rate": {}, "coverage": {}, "profile": {}, "lenient": {}, )"
                      R"("profile_changed": {}}})",
                      to_json_string(label), pass_rate(counts), coverage(counts),
                      to_json_string(profile.name), profile.is_lenient, profile.has_changed));
    }
    nights.push_back(fmt::format(R"({{"name": {}, "day": {}, "verdict": {}, "plugins": {{{}}}}})",
                                 to_json_string(night.name), to_json_string(night.day),
                                 to_json_string(night.headline), fmt::join(plugins, ", ")));
  }
  return fmt::format(
      "{{\"format\": 1,\n\"nights\": [\n{}],\n\"failures\": {},\n\"flakes\": {},\n\"causes\": "
      "{}}}\n",
      fmt::join(nights, ",\n"), trails_json(history, history.failures),
      trails_json(history, history.flakes), causes_json(history));
}

// Of the latest night alone: an older figure would show green for a night that did not run.
void write_badge(const fs::path& path, const std::string& label, const Night& night,
                 const std::vector<std::string>& plugins) {
  Counts sum;
  bool has_lenient = false;
  for (const std::string& plugin : plugins) {
    const Counts* counts = counts_of(night, plugin);
    if (counts == nullptr) continue;
    sum += *counts;
    has_lenient = has_lenient || night.profiles.at(plugin).is_lenient;
  }
  const bool is_known = sum.total() > 0 && !night.headline.starts_with("NOT TRUSTED");
  const std::string value =
      is_known ? fmt::format("{} pass, {} covered{}", percent(pass_rate(sum)),
                             percent(coverage(sum)), has_lenient ? ", lenient profile" : "")
               : (night.folder.empty() ? no_run_headline : "not trusted");
  const char* colour =
      sum.new_findings() > 0 ? "#b3261e" : (sum.known() > 0 || has_lenient ? "#7a5800" : "#14692e");
  const size_t left = 7 * label.size() + 12;
  const size_t right = 7 * value.size() + 12;
  replace_file(path, [&](std::ostream& out) {
    write_page(badge_template,
               {{"label", slot_of(escape_markup(printable(label)))},
                {"value", slot_of(value)},
                {"colour", slot_of(is_known ? colour : "#6a6f76")},
                {"left", slot_of(std::to_string(left))},
                {"width", slot_of(std::to_string(left + right))}},
               out);
  });
}

}  // namespace

void write_history_site(const History& history, const fs::path& folder) {
  if (fs::exists(folder / "run.json"))
    throw std::runtime_error(folder.string() + " holds a run, whose page would be overwritten");
  make_report_folder(folder);
  const Night& latest = history.nights.back();
  const std::string json = history_json(history);
  const std::string script =
      fmt::format("<script>\n\"use strict\";\n{}</script>", fmt::join(history_scripts, "\n"));
  replace_file(folder / html_report_name, [&](std::ostream& out) {
    write_page(history_template,
               {{"headline", slot_of(escape_markup(latest.name) + ": " + latest.headline)},
                {"charts", slot_of(charts_html(history))},
                {"data", [&](std::ostream& page) { write_block(page, "history", json); }},
                {"script", slot_of(script)},
                {"flakes", slot_of(trails_html(history, history.flakes))},
                {"nights", slot_of(nights_html(history, folder))}},
               out);
  });
  replace_file(folder / "history.json", [&](std::ostream& out) { out << json; });
  write_badge(folder / "badge.svg", "conformance", latest, history.plugins);
  for (const std::string& plugin : history.plugins) {
    write_badge(folder / ("badge-" + file_stem_for(plugin) + ".svg"), plugin, latest, {plugin});
  }
}

}  // namespace opconform
