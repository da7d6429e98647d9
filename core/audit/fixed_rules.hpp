// The default comparisons of other test suites, for a side-by-side count.
#pragma once

#include <array>
#include <bitset>
#include <string_view>

#include "core/ops/call.hpp"
#include "core/ops/expected.hpp"

namespace opconform::audit {

inline constexpr std::array<std::string_view, 3> rule_names{"ONNX", "ggml", "MNN"};

/// One bit for each of `rule_names`.
using RuleSet = std::bitset<rule_names.size()>;

/// Those that fail some tensor of `got`. Each is given the correctly rounded reference, and no
/// element that the op leaves undefined.
RuleSet rules_failing(const Expectation& expected, const Operands& got);

}  // namespace opconform::audit
