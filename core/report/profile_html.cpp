#include "core/report/profile_html.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/report/escape.hpp"
#include "core/report/text.hpp"

namespace opconform {
namespace {

std::string part_html(const ProfilePart& part) {
  std::string html =
      fmt::format("<p>From <b>{}</b>{}{}</p>\n<ul>\n", escape_markup(part.name),
                  part.description.empty() ? "" : ": ", escape_markup(part.description));
  for (const RuleRecord& rule : part.rules) {
    html += fmt::format("<li><i>{}.</i> {}", escape_markup(rule.scope),
                        escape_markup(fmt::format("{}", fmt::join(rule.effects, " "))));
    if (!rule.note.empty())
      html += " <span class=\"muted\">" + escape_markup(rule.note) + "</span>";
    html += "</li>\n";
  }
  return html + "</ul>\n";
}

std::string rules_html(const PluginRecord& plugin) {
  if (plugin.profile.empty()) {
    return fmt::format("<p>This report is older than profiles. The plugin computes in: {}.</p>\n",
                       escape_markup(arithmetic_text(plugin)));
  }
  std::string html =
      "<p>The usual allowances are those of IEEE 754 arithmetic in fp32, with each result rounded "
      "once to its type. ";
  html += plugin.profile.parts.empty() ? "No profile changed them.</p>\n"
                                       : "These rules changed them. Later ones override.</p>\n";
  for (const ProfilePart& part : plugin.profile.parts) html += part_html(part);
  return html;
}

std::string meanings_html(const char* heading, const std::map<std::string, std::string>& meanings) {
  if (meanings.empty()) return fmt::format("<p><b>{}:</b> none.</p>\n", heading);
  std::string html = fmt::format("<p><b>{}:</b></p>\n<ul>\n", heading);
  for (const auto& [name, meaning] : meanings)
    html += fmt::format("<li><i>{}.</i> {}</li>\n", escape_markup(name), escape_markup(meaning));
  return html + "</ul>\n";
}

}  // namespace

std::string profile_html(const PluginRecord& plugin, const PluginTally& tally) {
  std::map<std::string, std::string> needed;
  for (const auto& [name, count] : tally.leniencies) {
    const auto granted = plugin.profile.leniencies.find(name);
    needed[fmt::format("{}, in {} result{}", name, count, count > 1 ? "s" : "")] =
        granted != plugin.profile.leniencies.end() ? granted->second : "";
  }
  return rules_html(plugin) + meanings_html("Leniencies that were needed", needed) +
         meanings_html("Conventions that did not bind", plugin.profile.open_conventions);
}

}  // namespace opconform
