// Which findings are worth a fresh worker, where the plugin is slow to start.
#pragma once

#include <map>
#include <set>
#include <string>

#include "core/host/worker_process.hpp"
#include "core/results/result.hpp"
#include "core/runner/trial.hpp"

namespace opconform {

/// What findings with one cause tend to share: their ops, precision, verdict and symptoms.
std::string kind_of_finding(const Trial& trial, const Result& result);

/// What one job has learnt from running a plugin's findings again in fresh workers.
///
/// One bug often fails hundreds of cases, and a framework takes seconds to import.
class FreshWorkers {
 public:
  /// Not if they are slow to start, and the finding is known or its kind always came back in one.
  bool is_worthwhile(const std::string& kind, bool is_known) const;
  /// `delay` is how much longer the case took for its fresh worker.
  void learn(const std::string& kind, bool came_back, Seconds delay);

 private:
  std::map<std::string, int> confirmations_;
  /// Kinds of which a finding was stale state or a flake.
  std::set<std::string> doubtful_;
  int count_ = 0;
  Seconds total_delay_{};
};

}  // namespace opconform
