#include "core/report/escape.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>
#include <utf8.h>

namespace opconform {
namespace {

bool is_displayable(uint32_t code) {
  const bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  // These reverse the text after them. XML has no place for the last two of the first plane.
  const bool is_override = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !is_override && code != 0xFFFE && code != 0xFFFF;
}

// The length of the displayable character that `text` starts with, or 0.
size_t displayable_length(std::string_view text) try {
  const char* next = text.data();
  return is_displayable(utf8::next(next, text.data() + text.size())) ? next - text.data() : 0;
} catch (const utf8::exception&) {
  return 0;
}

std::string spell_out(std::string_view text, std::string_view kept) {
  std::string shown;
  while (!text.empty()) {
    const size_t length =
        kept.find(text[0]) != std::string_view::npos ? 1 : displayable_length(text);
    shown += length > 0 ? std::string(text.substr(0, length))
                        : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

std::string printable(std::string_view text) { return spell_out(text, ""); }
std::string printable_lines(std::string_view text) { return spell_out(text, "\n\t"); }

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : printable_lines(text)) {
    if (c == '&') {
      escaped += "&amp;";
    } else if (c == '<') {
      escaped += "&lt;";
    } else if (c == '>') {
      escaped += "&gt;";
    } else if (c == '"' || c == '\'') {
      escaped += c == '"' ? "&quot;" : "&#39;";
    } else {
      escaped += c;
    }
  }
  return escaped;
}

std::string escape_markdown(std::string_view text) {
  // Markup becomes entities, which every renderer leaves as text.
  std::string escaped;
  for (const char c : with_backslashes(printable(text), "\\`*_[]|~!#$@")) {
    escaped += c == '<' || c == '>' || c == '&' ? escape_markup({&c, 1}) : std::string(1, c);
  }
  return escaped;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-+=/.,:@%").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  if (printable(text) != text) return "$'" + printable(with_backslashes(text, "\\'")) + "'";
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace opconform
