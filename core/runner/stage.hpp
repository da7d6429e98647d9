// What one part of a trial gives: the forward walk, the whole graph in one call, or the backward
// walk.
#pragma once

#include <optional>
#include <string>

#include "core/reference/reference_pass.hpp"
#include "core/runner/channel.hpp"
#include "core/runner/properties.hpp"
#include "core/verify/judgement.hpp"

namespace opconform {

/// Under a stated tolerance a graph's nodes are not held to the derived one, but the first that
/// breaks it still says where to look.
struct Stray {
  std::string note() const { return "first beyond rounding is " + summary_of(fault); }

  Fault fault;
  size_t node = 0;
};

struct Stage {
  Verdict verdict() const { return halt ? halt->verdict : judgement.verdict(); }
  /// Whether a fault or a halt has ended it, so that `got` is not whole or not right.
  bool has_stopped() const { return halt || !judgement.faults.empty(); }

  /// "forward", "fused" or "backward"
  std::string name;
  Judgement judgement;
  std::optional<Halt> halt;
  /// Where it stopped.
  std::optional<size_t> node;
  std::optional<Stray> stray;
  /// Whether the backend inferred every output's shape itself.
  bool shapes_checked = true;
  Pass got;
  Properties properties;
};

}  // namespace opconform
