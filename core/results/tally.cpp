#include "core/results/tally.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/results/close_finding.hpp"
#include "core/results/signs.hpp"

namespace opconform {
namespace {

std::optional<std::string> plugin_problem(const PluginRecord& plugin, const Tally& tally,
                                          bool is_part) {
  if (is_unusable(plugin)) {
    return fmt::format("plugin {} cannot be used: {}", plugin.label, plugin.reason);
  }
  if (is_part) return std::nullopt;
  const PluginTally& own = tally.plugin(plugin.label);
  if (!plugin.named || own.all.total() == 0 || own.judged > 0) {
    return std::nullopt;
  }
  const std::string& reason = own.first_reason_declined;
  return fmt::format("plugin {} has neither a pass nor a finding ({}){}{}", plugin.label,
                     to_string(own.all), reason.empty() ? "" : ": ", reason);
}

std::optional<std::string> completeness_problem(const RunRecord& run, int64_t results) {
  if (!run.lost_shards.empty()) {
    return fmt::format("shard{} {} of {} did not finish", run.lost_shards.size() > 1 ? "s" : "",
                       fmt::join(run.lost_shards, ", "), run.merged_shards);
  }
  if (!run.complete && !run.stopped_early) return "the run did not get to its end";
  if (run.result_count.value_or(results) == results) return std::nullopt;
  return fmt::format("results.jsonl has {} results, but the run gave {}", results,
                     *run.result_count);
}

std::vector<std::string> gaps_of(const RunRecord& run, const Tally& tally) {
  std::vector<std::string> gaps;
  if (run.stopped_early)
    gaps.emplace_back("the run stopped early, at its first new finding (--fail-fast)");
  for (const PluginRecord& plugin : run.plugins) {
    for (const auto& [op, counts] : tally.plugin(plugin.label).by_op) {
      const int64_t count = counts.not_run(Verdict::inconclusive);
      if (count == 0) continue;
      gaps.push_back(fmt::format(
          "{} results of {} were not run, as plugin {} kept hanging; --resume runs them", count, op,
          plugin.label));
    }
  }
  return gaps;
}

}  // namespace

void Counts::add(const Result& result) {
  add(result.verdict);
  if (result.expected && is_finding(result.verdict))
    ++known_.at(static_cast<size_t>(result.verdict));
  if (result.not_run) ++not_run_.at(static_cast<size_t>(result.verdict));
  if (result.verdict == Verdict::pass && is_forward_only(result)) ++forward_only_;
}

Counts& Counts::operator+=(const Counts& other) {
  for (size_t i = 0; i < counts_.size(); ++i) {
    counts_.at(i) += other.counts_.at(i);
    known_.at(i) += other.known_.at(i);
    not_run_.at(i) += other.not_run_.at(i);
  }
  forward_only_ += other.forward_only_;
  return *this;
}

int64_t Counts::known() const { return std::accumulate(known_.begin(), known_.end(), int64_t{0}); }

int64_t Counts::findings() const {
  int64_t count = 0;
  for (const Verdict verdict : all_verdicts) count += is_finding(verdict) ? (*this)[verdict] : 0;
  return count;
}

int64_t Counts::total() const {
  return std::accumulate(counts_.begin(), counts_.end(), int64_t{0});
}

bool Counts::is_all_green() const {
  return total() > 0 && (*this)[Verdict::pass] - forward_only_ == total();
}

std::string to_string(const Counts& counts) {
  std::string text;
  for (const Verdict verdict : all_verdicts) {
    if (counts[verdict] == 0) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", counts[verdict], name_of(verdict));
    if (counts.known(verdict) > 0) text += fmt::format(" ({} known)", counts.known(verdict));
    if (counts.not_run(verdict) > 0) text += fmt::format(" ({} not run)", counts.not_run(verdict));
    if (verdict == Verdict::pass && counts.forward_only() > 0)
      text += fmt::format(" ({} with backward unsupported)", counts.forward_only());
  }
  return text.empty() ? "none" : text;
}

void Tally::add(const Result& result) {
  all_.add(result);
  if (!result.plugin || !result.precision) return;
  PluginTally& own = plugins_[*result.plugin];
  own.all.add(result);
  if (is_close_finding(result)) {
    ++close_findings_;
  } else if (result.verdict == Verdict::pass || is_finding(result.verdict)) {
    ++own.judged;
  }
  own.by_precision[*result.precision].add(result);
  own.by_op[result.op].add(result);
  if (result.coverage) own.coverage += *result.coverage;
  for (const std::string& leniency : result.leniencies) ++own.leniencies[leniency];
  for (const auto& [property, holds] : result.properties) ++own.properties[property][holds];
  if (result.verdict == Verdict::pass && result.shapes_checked) ++own.shapes_checked;
  if (is_new_finding(result) && fits_lower_precision(result)) ++own.like_lower_precision;
  if (result.verdict == Verdict::pass && result.varies) ++own.varying;
  if (result.verdict == Verdict::unsupported && own.first_reason_declined.empty()) {
    own.first_reason_declined = result.message;
  }
}

const PluginTally& Tally::plugin(const std::string& label) const {
  static const PluginTally none;
  const auto found = plugins_.find(label);
  return found == plugins_.end() ? none : found->second;
}

bool is_unusable(const PluginRecord& plugin) {
  return plugin.state == PluginState::failed ||
         (plugin.named && plugin.state != PluginState::ready);
}

bool is_lenient(const RunRecord& run) {
  return std::ranges::any_of(run.plugins, [](const PluginRecord& plugin) {
    return plugin.state == PluginState::ready && plugin.profile.is_lenient;
  });
}

Conclusion conclude(const RunRecord& run, const Tally& tally) {
  const Counts& all = tally.all();
  std::vector<std::string> problems;
  if (auto problem = completeness_problem(run, all.total()))
    problems.push_back(std::move(*problem));
  // A shard may be empty, or hold only what a plugin declines. The merged run is held to the rest.
  const bool is_part = run.shard && run.shard->count > 1 && run.shard->whole_case_count > 0;
  const int64_t too_large = all.not_run(Verdict::invalid);
  if (const int64_t wrong = all[Verdict::invalid] - too_large; wrong > 0)
    problems.push_back(fmt::format("invalid cases gave {} of the results", wrong));
  if (too_large > 0) {
    problems.push_back(
        fmt::format("opconform itself lacked the memory or the time for {} of the results; "
                    "--resume tries them again",
                    too_large));
  }
  if (run.model && run.model->must_be_complete && !run.model->left_out.empty())
    problems.emplace_back("nodes of the model were left out, which --complete forbids");
  for (const PluginRecord& plugin : run.plugins) {
    if (auto problem = plugin_problem(plugin, tally, is_part || run.stopped_early))
      problems.push_back(std::move(*problem));
  }
  const int64_t of_cases = all.total() - tally.close_findings();
  const int64_t judged = all[Verdict::pass] + all.findings() - tally.close_findings();
  if (!is_part && run.complete && of_cases == 0) {
    problems.emplace_back("no case was selected");
  } else if (!is_part && problems.empty() && judged == 0) {
    problems.emplace_back(all[Verdict::inconclusive] == 0
                              ? "nothing ran: every case was declined"
                              : "nothing was judged: every case was declined or inconclusive");
  }
  std::string counts = to_string(all);
  if (run.reused_results > 0)
    counts += fmt::format("; {} reused from an earlier run", run.reused_results);
  if (is_lenient(run)) counts += "; under a lenient profile";
  // What was left out cannot undo a new finding, but may hide one.
  const std::vector<std::string> gaps = gaps_of(run, tally);
  if (problems.empty() && all.new_findings() > 0)
    return {Outcome::findings, "FAILED: " + counts, gaps};
  problems.insert(problems.end(), gaps.begin(), gaps.end());
  if (!problems.empty()) return {Outcome::untrusted, "NOT TRUSTED: " + counts, problems};
  if (all.known() > 0) return {Outcome::clean, "NO NEW FINDINGS: " + counts};
  // The exit code is the same, but a run with gaps must not read like one without.
  return {Outcome::clean, (all.is_all_green() ? "PASSED: " : "NO FINDINGS: ") + counts};
}

}  // namespace opconform
