// The difference between two runs, as text.
#pragma once

#include <string>

#include "core/results/diff.hpp"

namespace opconform {

/// Printable. Its last line starts with REGRESSED, NO REGRESSIONS or NOT TRUSTED.
std::string to_text(const Diff& diff);

}  // namespace opconform
