// Running one trial on one backend, node by node, up to its first failure.
#pragma once

#include "core/results/result.hpp"
#include "core/runner/backend.hpp"
#include "core/runner/trial.hpp"

namespace opconform {

/// Sets the verdict and its evidence, and leaves the fields that identify the result to the caller.
/// The time limit covers all the backend's calls, and nothing that the host does between them.
/// With several `repeats`, a verdict that changes among them is `flaky`.
Result examine(Trial& trial, Backend& backend, Seconds time_limit, int repeats = 1);

}  // namespace opconform
