// What a run of a model is asked to do, and what it works with.
#pragma once

#include <filesystem>
#include <functional>

#include "core/model/trace.hpp"
#include "core/runner/runner.hpp"
#include "core/runner/selection.hpp"

namespace opconform::model {

inline constexpr const char* model_tag = "model";

/// Refers to the trace, the runner and its settings.
struct ModelTask {
  const Trace& trace;
  Runner& runner;
  const RunSettings& settings;
  /// Where findings are saved as cases.
  std::filesystem::path failures;
  Seconds shrink_time{};
  /// The line of the shell that runs a saved case again, given that case's result.
  std::function<std::string(const Result&)> rerun_command;
};

}  // namespace opconform::model
