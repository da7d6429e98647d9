// The trend site: index.html, history.json, badge.svg and a badge for each plugin.
#pragma once

#include "core/results/history.hpp"

namespace opconform {

/// Throws std::runtime_error if it cannot write.
void write_history_site(const History& history, const std::filesystem::path& folder);

}  // namespace opconform
