// Timing a trial on the backends that have passed it.
#pragma once

#include <span>
#include <string>

#include "core/runner/runner.hpp"

namespace opconform {

struct BenchSettings {
  int rounds = 7;
  /// Of one call, for each time that it is run.
  Seconds time_limit{60};
  /// The label of the plugin that the others are compared with, if any.
  std::string baseline;
};

/// Each pass gains its timing, or becomes `flaky` if the backend fails now. In each round the
/// backends take turns, while the other workers are paused.
void time_trial(Trial& trial, std::span<Entrant> entrants, const BenchSettings& settings);

}  // namespace opconform
