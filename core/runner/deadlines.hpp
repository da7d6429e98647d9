// How long a trial may take on a plugin, and when an op that keeps hanging is given up.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "core/runner/examine.hpp"
#include "core/runner/run_settings.hpp"

namespace opconform {

/// What a trial gets where nothing suggests a hang.
Seconds full_deadline(const Trial& trial, const RunSettings& settings);
/// The same, for calls whose operands have that many elements in all.
Seconds full_deadline(int64_t element_count, const RunSettings& settings);

struct Deadlines {
  Seconds first{};
  /// For running a finding again: a hang, and any other.
  Seconds after_hang{};
  Seconds full{};
};

/// Whether the plugin missed a deadline, in either direction, on the first run.
bool has_hung(const Result& result);

/// The hangs of one plugin. All jobs share it. Refers to the settings.
///
/// A short deadline alone would blame a backend that compiles on its first call, or is emulated.
/// So it applies only to an op that has missed the full one, and never gives an op's first new
/// finding.
class HangWatch {
 public:
  using IsKnown = std::function<bool(const Result&)>;

  explicit HangWatch(const RunSettings& settings) : settings_(settings) {}

  /// Calls `run` with the deadlines that the hangs so far allow, and learns from its result.
  Examined examine(const Trial& trial, const IsKnown& is_known,
                   const std::function<Examined(const Deadlines&)>& run);

  /// A result that was not run, if an op of the trial has been given up. Known hangs never lead to
  /// that, as they would keep the op's other cases from running night after night.
  std::optional<Result> given_up(const Trial& trial) const;

 private:
  struct Hangs {
    bool has_known = false;
    /// By name, so that one case at three precisions does not stop the whole op.
    std::set<std::string> new_cases;
  };

  Hangs hangs_of(const Trial& trial) const;
  Seconds short_deadline(const Trial& trial) const;
  void learn(const Trial& trial, const Examined& examined, const IsKnown& is_known);

  const RunSettings& settings_;
  mutable std::mutex mutex_;
  /// By op, or by the ops of a graph.
  std::map<std::string, Hangs> hangs_;
  /// The longest that an answer has taken, beyond the time for its size.
  Seconds longest_delay_{};
};

}  // namespace opconform
