#include "core/fuzz/campaign.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include <fmt/format.h>
#include <tbb/global_control.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>

#include "core/fuzz/triage.hpp"
#include "core/fuzz/variation.hpp"
#include "core/runner/host_limits.hpp"
#include "core/tensor/hash.hpp"

namespace opconform::fuzz {
namespace {

/// A drawn case, and what became of it.
struct Drawn {
  const Op* op = nullptr;
  std::string name;
  std::optional<Sketch> sketch;
  uint64_t hash = 0;
  std::vector<Finding> outcomes;
  /// Set if the op's definition is at fault: in its draw, or in computing the expected values.
  std::optional<std::string> defect;
  /// Set if the host lacked the memory or the time for it.
  std::optional<Result> refused;
};

struct Total {
  Result first;
  int64_t count = 0;
};

int current_job() { return tbb::this_task_arena::current_thread_index(); }

class CampaignRun {
 public:
  CampaignRun(const Campaign& campaign, Runner& runner, const RunSettings& settings,
              const Progress& progress)
      : campaign_(campaign),
        runner_(runner),
        settings_(settings),
        progress_(progress),
        triage_(runner, settings, campaign.folder) {}

  bool has_ended() const { return has_ended_; }

  /// The index of the next case, while the budget lasts.
  std::optional<int64_t> next() {
    if (has_ended_) return std::nullopt;
    if (campaign_.count && started_ >= *campaign_.count) return std::nullopt;
    if (campaign_.duration && Clock::now() - start_ >= *campaign_.duration) return std::nullopt;
    return started_++;
  }

  Drawn draw_and_examine(int64_t index) const {
    const int64_t op_count = std::ssize(campaign_.ops);
    Drawn drawn{campaign_.ops[index % op_count]};
    drawn.name = fmt::format("fuzz/{}/seed{}/{}", drawn.op->name, settings_.seed, index / op_count);
    examine(drawn, [&] { return draw_sketch(*drawn.op, drawn.name, settings_.seed); });
    return drawn;
  }

  template <typename MakeSketch>
  void examine(Drawn& drawn, const MakeSketch& make_sketch) const {
    try {
      within_host_limits(drawn.name, [&] {
        drawn.sketch = make_sketch();
        examine_sketch(drawn);
      });
    } catch (const HostLimitReached& limit) {
      drawn.refused = refusal(limit);
    } catch (const std::system_error&) {
      throw;  // The machine's trouble, and not the case's.
    } catch (const PluginLost&) {
      throw;
    } catch (const std::exception& error) {
      drawn.defect = error.what();
    }
  }

  void count(const Drawn& drawn) {
    if (has_ended_) return;
    ++summary_.drawn;
    summary_.cases_hash = hash_bytes(std::to_string(drawn.hash), summary_.cases_hash);
    if (drawn.defect) count_invalid(drawn);
    if (drawn.refused) count_refused(drawn);
    for (const Finding& outcome : drawn.outcomes) {
      summary_.counts.add(outcome.result.verdict);
      if (!is_finding(outcome.result.verdict)) {
        add_to_total(outcome.result);
        continue;
      }
      for (const Result& saved : triage(*drawn.sketch, outcome)) {
        progress_.group_found(saved);
        if (campaign_.ends_at(saved)) has_ended_ = true;
      }
      if (has_ended_) break;
    }
    progress_.case_finished(summary_);
  }

  Summary finish() && {
    summary_.has_ended_early = has_ended_;
    std::ranges::move(triage_.results(), std::back_inserter(summary_.results));
    for (const auto& [key, total] : totals_) summary_.results.push_back(summed_up(total));
    return std::move(summary_);
  }

 private:
  void examine_sketch(Drawn& drawn) const {
    const Case spec = to_case(*drawn.sketch, drawn.name);
    drawn.hash = hash_bytes(case_text(spec));
    for (const Precision precision : spec.run_precisions(settings_.precisions))
      examine_at(spec, precision, drawn);
  }

  void examine_at(const Case& spec, Precision precision, Drawn& drawn) const {
    Trial trial(spec, precision, settings_.seed);
    for (size_t plugin = 0; plugin < settings_.plugins.size(); ++plugin) {
      Result result = runner_.examine(current_job(), plugin, trial).result;
      result.case_name = drawn.name;
      result.op = drawn.op->name;
      result.plugin = settings_.plugins[plugin].label;
      result.precision = name_of(precision);
      drawn.outcomes.push_back({plugin, precision, std::move(result)});
    }
  }

  std::vector<Result> triage(const Sketch& sketch, const Finding& finding) try {
    std::vector<Result> saved;
    within_host_limits(finding.result.case_name, [&] {
      saved = triage_.add(sketch, finding, current_job(), shrink_deadline());
    });
    return saved;
  } catch (const HostLimitReached& limit) {
    Result unshrunk = finding.result;
    unshrunk.message += fmt::format("; it could not be shrunk, as {}", limit.what());
    add_to_total(unshrunk);
    return {};
  }

  void count_refused(const Drawn& drawn) {
    Result& result = summary_.results.emplace_back(*drawn.refused);
    result.case_name = drawn.name;
    result.op = drawn.op != nullptr ? drawn.op->name : "";
    summary_.counts.add(result);
  }

  void count_invalid(const Drawn& drawn) {
    summary_.counts.add(Verdict::invalid);
    Total& total =
        add_to_total({.case_name = drawn.name,
                      .op = drawn.op->name,
                      .verdict = Verdict::invalid,
                      .message = "a bug in opconform's definition of the op: " + *drawn.defect});
    if (total.count == 1 && drawn.sketch) {
      total.first.file = triage_.save(to_case(*drawn.sketch, drawn.name));
    }
  }

  Total& add_to_total(const Result& result) {
    Total& total = totals_[{result.op, result.plugin, result.precision, result.verdict}];
    if (total.count++ == 0) {
      total.first = result;
    } else if (total.first.coverage && result.coverage) {
      *total.first.coverage += *result.coverage;
    }
    // The sum shows a gap if any case had one, and the gradients if any case had them.
    if (result.has_gradients && (!total.first.has_gradients || is_forward_only(result))) {
      total.first.has_gradients = true;
      total.first.forward = result.forward;
      total.first.backward = result.backward;
    }
    for (const std::string& leniency : result.leniencies) {
      if (std::ranges::count(total.first.leniencies, leniency) == 0)
        total.first.leniencies.push_back(leniency);
    }
    total.first.shapes_checked = total.first.shapes_checked && result.shapes_checked;
    total.first.varies = total.first.varies || result.varies;
    total.first.allowance_used = std::max(total.first.allowance_used, result.allowance_used);
    total.first.max_ulp = std::max(total.first.max_ulp, result.max_ulp);
    total.first.max_abs = std::max(total.first.max_abs, result.max_abs);
    return total;
  }

  static Result summed_up(const Total& total) {
    Result result = total.first;
    result.case_name = fmt::format("fuzz/{}/{}", result.op, name_of(result.verdict));
    result.message = fmt::format("{} drawn case{}{}{}", total.count, total.count == 1 ? "" : "s",
                                 result.message.empty() ? "" : "; the first: ", result.message);
    return result;
  }

  // However many findings are waiting when the time is up, they share one more period.
  Clock::time_point shrink_deadline() const {
    const Seconds elapsed = Clock::now() - start_;
    const Seconds from = std::min(elapsed, campaign_.duration.value_or(elapsed));
    return start_ + std::chrono::duration_cast<Clock::duration>(from + campaign_.shrink_time);
  }

  using Label = std::optional<std::string>;

  const Campaign& campaign_;
  Runner& runner_;
  const RunSettings& settings_;
  const Progress& progress_;
  Triage triage_;
  Clock::time_point start_ = Clock::now();
  int64_t started_ = 0;
  std::atomic<bool> has_ended_ = false;
  Summary summary_;
  std::map<std::tuple<std::string, Label, Label, Verdict>, Total> totals_;
};

}  // namespace

Summary run_campaign(const Campaign& campaign, Runner& runner, const RunSettings& settings,
                     const Progress& progress) {
  CampaignRun run(campaign, runner, settings, progress);
  const auto take = [&](tbb::flow_control& flow) {
    const std::optional<int64_t> index = run.next();
    if (!index) flow.stop();
    return index.value_or(0);
  };
  const auto examine = [&](int64_t index) { return run.draw_and_examine(index); };
  const auto count = [&](const Drawn& drawn) { run.count(drawn); };
  // Enough for the other jobs to go on while one has a slow case.
  const size_t most_in_flight = 8 * static_cast<size_t>(settings.jobs);
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, settings.jobs);
  tbb::task_arena(settings.jobs).execute([&] {
    tbb::parallel_pipeline(
        most_in_flight,
        tbb::make_filter<void, int64_t>(tbb::filter_mode::serial_in_order, take) &
            tbb::make_filter<int64_t, Drawn>(tbb::filter_mode::parallel, examine) &
            tbb::make_filter<Drawn, void>(tbb::filter_mode::serial_in_order, count));
  });
  return std::move(run).finish();
}

Summary run_campaign(const Campaign& campaign, const Plan& plan, Runner& runner,
                     const RunSettings& settings, const Progress& progress) {
  CampaignRun run(campaign, runner, settings, progress);
  std::mutex mutex;
  for_each_case(plan, settings.jobs, [&](int /*job*/, const PlannedCase& planned) {
    if (run.has_ended()) return;
    Drawn drawn{.name = planned.outline().name};
    std::optional<Sketch> sketch;
    try {
      within_host_limits(drawn.name, [&] { sketch = sketch_of(planned.read(), settings.seed); });
      if (!sketch) return;
      drawn.op = sketch->op;
      run.examine(drawn, [&] { return std::move(*sketch); });
    } catch (const HostLimitReached& limit) {
      drawn.refused = refusal(limit);
    }
    const std::scoped_lock lock(mutex);
    run.count(drawn);
  });
  return std::move(run).finish();
}

}  // namespace opconform::fuzz
