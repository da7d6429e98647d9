// The kinds of trial that a command can deal with, besides those whose values are all at hand.
#pragma once

#include <cstdint>
#include <optional>

namespace opconform {

struct TrialKinds {
  /// A case with that many elements in its inputs is judged in blocks, if it can be.
  std::optional<int64_t> large_from;
  bool bad_calls = false;
};

/// For a command that wants only verdicts.
inline constexpr TrialKinds all_trial_kinds{int64_t{1} << 22, true};

}  // namespace opconform
