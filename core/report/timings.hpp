// The tables of a run that was timed.
#pragma once

#include <vector>

#include "core/report/text.hpp"

namespace opconform {

/// A row for each result.
Table timing_table(const std::vector<Result>& timed);

/// Geometric means for each plugin and precision, by op and over all ops: of the ratios to the
/// baseline if there are any, and else of the times.
Table timing_means(const std::vector<Result>& timed);

}  // namespace opconform
