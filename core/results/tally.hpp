// Counting results, and the verdict on a whole run.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "core/results/result.hpp"
#include "core/results/run_record.hpp"

namespace opconform {

class Counts {
 public:
  void add(Verdict verdict) { ++counts_.at(static_cast<size_t>(verdict)); }
  /// Also notes whether it is a known finding, or a pass of the forward direction only.
  void add(const Result& result);
  Counts& operator+=(const Counts& other);
  /// Known findings included.
  int64_t operator[](Verdict verdict) const { return counts_.at(static_cast<size_t>(verdict)); }
  int64_t findings() const;
  int64_t known(Verdict verdict) const { return known_.at(static_cast<size_t>(verdict)); }
  int64_t known() const;
  int64_t new_findings() const { return findings() - known(); }
  int64_t not_run(Verdict verdict) const { return not_run_.at(static_cast<size_t>(verdict)); }
  int64_t total() const;
  /// The passes whose gradients were declined.
  int64_t forward_only() const { return forward_only_; }
  /// Whether there are results, and every one is a pass in each of its directions.
  bool is_all_green() const;

 private:
  std::array<int64_t, all_verdicts.size()> counts_{};
  std::array<int64_t, all_verdicts.size()> known_{};
  std::array<int64_t, all_verdicts.size()> not_run_{};
  int64_t forward_only_ = 0;
};

/// "10 pass (2 with backward unsupported), 3 fail (1 known)", or "none".
std::string to_string(const Counts& counts);

struct PluginTally {
  Counts all;
  std::map<std::string, Counts> by_precision;
  std::map<std::string, Counts> by_op;
  Coverage coverage;
  /// How many results needed each leniency.
  std::map<std::string, int64_t> leniencies;
  /// For each property, the results in which it held (true) and those in which it did not.
  std::map<std::string, std::map<bool, int64_t>> properties;
  /// Of those that it passed.
  int64_t shapes_checked = 0;
  int64_t varying = 0;
  /// The new findings that would pass if it were known to compute in a lower precision.
  int64_t like_lower_precision = 0;
  /// The passes and findings of its cases. A close finding says nothing of any kernel.
  int64_t judged = 0;
  std::string first_reason_declined;
};

class Tally {
 public:
  void add(const Result& result);

  const Counts& all() const { return all_; }
  int64_t close_findings() const { return close_findings_; }
  const PluginTally& plugin(const std::string& label) const;

 private:
  Counts all_;
  int64_t close_findings_ = 0;
  std::map<std::string, PluginTally> plugins_;
};

/// The exit codes of the program.
enum class Outcome { clean = 0, findings = 1, untrusted = 2 };

struct Conclusion {
  Outcome outcome = Outcome::clean;
  /// One sentence, which starts with PASSED, NO FINDINGS, NO NEW FINDINGS, FAILED or NOT TRUSTED.
  std::string headline;
  /// Why the run cannot be trusted, or what a failed run left out.
  std::vector<std::string> problems;
};

/// A default plugin may lack its device or its libraries. It may not break.
bool is_unusable(const PluginRecord& plugin);

/// Whether a plugin that ran was judged by a lenient profile.
bool is_lenient(const RunRecord& run);

Conclusion conclude(const RunRecord& run, const Tally& tally);

}  // namespace opconform
