// Making a sketch as simple as it can be while it still shows a finding.
#pragma once

#include <chrono>
#include <functional>

#include "core/fuzz/sketch.hpp"

namespace opconform::fuzz {

struct Shrunk {
  Sketch sketch;
  /// No single step makes it simpler. Otherwise the time ran out.
  bool is_minimal = false;
};

/// `shows_finding` is asked only about valid sketches, and about each only once. `sums` is kept.
Shrunk shrink(Sketch sketch, const std::function<bool(const Sketch&)>& shows_finding,
              std::chrono::steady_clock::time_point deadline);

}  // namespace opconform::fuzz
