// What the findings on one op have in common, and its passes do not.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/results/result.hpp"

namespace opconform {

/// The findings of one plugin in one direction of one op.
struct Pattern {
  std::string plugin;
  std::string op;
  bool backward = false;
  int64_t findings = 0;
  /// Of the cases that got as far.
  int64_t passes = 0;
  /// Every finding has all of these. Empty if nothing sets them apart.
  std::vector<std::string> traits;
  int64_t passes_with_traits = 0;
};

/// Calls its argument with each result. It is used twice, so that no result has to be kept.
using ResultSource = std::function<void(const std::function<void(const Result&)>&)>;

/// The largest first. Known findings are left out.
std::vector<Pattern> find_patterns(const ResultSource& results);

/// "Conv on cpu: all 41 findings have dilations above 1; none of the 300 passes do"
std::string to_string(const Pattern& pattern);

}  // namespace opconform
