#include "core/report/page.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "core/report/escape.hpp"

namespace opconform {
namespace {

constexpr std::string_view style_sheet =
#include "report.css.inc"
    ;

}  // namespace

Slot slot_of(std::string markup) {
  return [markup = std::move(markup)](std::ostream& out) { out << markup; };
}

// One pass over the template, so that braces in a case's name are never taken for a slot.
void write_page(std::string_view page_template, Slots slots, std::ostream& out) {
  slots["style"] = slot_of("<style>\n" + std::string(style_sheet) + "</style>");
  std::string_view rest = page_template;
  for (size_t open = 0; (open = rest.find("{{")) != std::string_view::npos;) {
    const size_t close = rest.find("}}", open);
    out << rest.substr(0, open);
    slots.at(rest.substr(open + 2, close - open - 2))(out);
    rest.remove_prefix(close + 2);
  }
  out << rest;
}

// In a script element only "<" can start anything, and JSON has one only inside strings.
void write_block(std::ostream& out, std::string_view kind, std::string_view json) {
  out << R"(<script type="application/json" class=")" << kind << "\">";
  for (size_t at = 0; (at = json.find('<')) != std::string_view::npos; json.remove_prefix(at + 1))
    out << json.substr(0, at) << "\\u003c";
  out << json << "</script>\n";
}

std::string url_of(const std::filesystem::path& path) {
  std::string url;
  for (const unsigned char c : path.string()) {
    const bool is_plain = std::isalnum(c) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
    url += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return url;
}

std::string file_stem_for(const std::string& label) {
  std::string stem = url_of(label.substr(0, 60));
  std::ranges::replace(stem, '/', '_');
  return stem;
}

std::string table_html(const Table& table) {
  std::string html = "<div class=\"scroll\"><table>\n";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row) {
      const bool is_heading = &row == &table.front() || &cell == &row.front();
      html += fmt::format("<{0}>{1}</{0}>", is_heading ? "th" : "td", escape_markup(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>";
}

}  // namespace opconform
