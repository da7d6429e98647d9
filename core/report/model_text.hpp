// Showing the run of a whole model.
#pragma once

#include "core/report/text.hpp"

namespace opconform {

/// The counts by root cause, the largest first.
Table left_out_table(const std::map<std::string, int64_t>& counts);

/// The first wrong layer of each plugin and precision, and the layers that overflow fp16. Not
/// escaped, and empty for any other run.
std::vector<std::string> model_remarks(const Report& report);

/// The page's section, with the data that layers.js plots. Empty for any other run.
std::string model_html(const Report& report);

}  // namespace opconform
