// Keeping text from users and plugins as text, wherever it is shown.
#pragma once

#include <string>
#include <string_view>

namespace opconform {

/// Spells control characters and bytes that are not UTF-8 as \xNN. Safe for a terminal.
std::string printable(std::string_view text);
/// The same, but keeps line breaks and tabs.
std::string printable_lines(std::string_view text);

/// For the content and quoted attributes of HTML and XML.
std::string escape_markup(std::string_view text);
/// For one line or table cell.
std::string escape_markdown(std::string_view text);
/// One word of a shell command.
std::string shell_word(std::string_view text);

}  // namespace opconform
