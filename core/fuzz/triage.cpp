#include "core/fuzz/triage.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/fuzz/shrink.hpp"
#include "core/record/recorded_case.hpp"

namespace opconform::fuzz {
namespace {

// Of one op, plugin and manner. A backend that fails at random would never stop giving new ones.
constexpr size_t most_groups = 8;
// While a hang is shrunk. The saved case is then given the whole time limit.
constexpr Seconds short_time_limit{1};

}  // namespace

std::vector<Result> Triage::add(const Sketch& sketch, const Finding& finding, int job,
                                Clock::time_point deadline) {
  std::vector<Result> saved;
  for (const Manner& manner : manners_of(finding.result)) {
    if (std::optional<Result> result = add_in_manner(sketch, finding, manner, job, deadline))
      saved.push_back(std::move(*result));
  }
  return saved;
}

std::optional<Result> Triage::add_in_manner(const Sketch& sketch, const Finding& finding,
                                            const Manner& manner, int job,
                                            Clock::time_point deadline) {
  std::vector<Group>& alike = groups_[{sketch.op->name, finding.plugin, manner}];
  const Features features = features_at(sketch, finding.precision);
  const auto known =
      std::ranges::find_if(alike, [&](const Group& group) { return group.explains(features); });
  if (known != alike.end() || alike.size() >= most_groups) {
    ++(known != alike.end() ? known->findings : alike.back().left_over);
    return std::nullopt;
  }
  Saved saved = shrink_and_save(sketch, finding, manner, job, deadline);
  std::vector<Group>& groups = groups_[{sketch.op->name, finding.plugin, saved.manner}];
  const size_t before = groups.size();
  for (const Group& spare : add_group(groups, std::move(saved.group)))
    std::filesystem::remove(spare.result.file);
  return groups.size() > before ? std::optional(groups.back().result) : std::nullopt;
}

std::string Triage::save(const Case& spec) const {
  return folder_.write(distinct_stem(spec.name) + ".json",
                       write_cases({spec}, folder_.large_tensor_saver()));
}

std::vector<Result> Triage::results() const {
  std::vector<Result> results;
  for (const auto& [key, groups] : groups_) {
    for (const Group& group : groups) {
      std::string& message = results.emplace_back(group.result).message;
      if (group.findings > 1) message += fmt::format("; {} findings are like it", group.findings);
      if (group.left_over > 0)
        message += fmt::format("; {} others of this op fit no saved case", group.left_over);
    }
  }
  return results;
}

Triage::Saved Triage::shrink_and_save(const Sketch& sketch, const Finding& finding,
                                      const Manner& manner, int job, Clock::time_point deadline) {
  Manner latest = manner;
  const auto still_fails = [&](const Sketch& simpler) {
    const std::optional<Manner> again = recurrence_on(simpler, finding, latest, job);
    if (again) latest = *again;
    return again.has_value();
  };
  const Shrunk shrunk = shrink(sketch, still_fails, deadline);
  Replay replay = save_and_replay(shrunk.sketch, finding, latest);
  if (replay.manner) {
    const Features features = features_at(shrunk.sketch, finding.precision);
    if (!shrunk.is_minimal) {
      replay.result.message += "; the time to shrink it ran out";
    } else if (!features.empty()) {
      replay.result.message += fmt::format("; it needs {}", fmt::join(features, ", "));
    }
    return {*replay.manner, {features, std::move(replay.result)}, true};
  }
  replay = save_and_replay(sketch, finding, manner);
  replay.result.message +=
      replay.manner ? "; saved as drawn, since its shrunk form did not fail so in a new worker"
                    : "; it did not recur in a new worker, so it may depend on chance or "
                      "on the cases before it";
  return {manner,
          {features_at(sketch, finding.precision), std::move(replay.result)},
          replay.manner.has_value()};
}

std::optional<Manner> Triage::recurrence_on(const Sketch& sketch, const Finding& finding,
                                            const Manner& manner, int job) {
  const Case spec = to_case(sketch, finding.result.case_name);
  if (std::ranges::count(spec.run_precisions(), finding.precision) == 0) return std::nullopt;
  const Seconds time_limit = manner.verdict == Verdict::timeout
                                 ? std::min(short_time_limit, settings_.timeout)
                                 : settings_.timeout;
  Trial trial(spec, finding.precision, settings_.seed);
  return recurrence(manner, runner_.examine(job, finding.plugin, trial, time_limit).result);
}

Triage::Replay Triage::save_and_replay(const Sketch& sketch, const Finding& finding,
                                       const Manner& manner) const {
  Case spec = with_inputs_spelt_out(to_case(sketch, finding.result.case_name), finding.precision,
                                    settings_.seed);
  // One drawn case may be saved for each of its directions.
  const bool is_second = manner.is_backward && is_finding(finding.result.forward.value());
  spec.name = finding_name(spec.name + (is_second ? "/backward" : ""), *finding.result.plugin,
                           finding.precision);
  spec.tags = {tag_};
  Replay replay{finding.result};
  replay.result.case_name = spec.name;
  replay.result.file = save(spec);
  save_profile_beside(replay.result.file, settings_.plugins[finding.plugin].profile);

  RunSettings alone = settings_;
  alone.plugins = {settings_.plugins[finding.plugin]};
  alone.precisions = {finding.precision};
  alone.reruns = false;
  const auto take = [&](Result result) {
    if (std::optional<Manner> again = recurrence(manner, result))
      replay = {std::move(result), std::move(again)};
  };
  Runner(alone).run(make_plan({replay.result.file}, {}), {take});
  return replay;
}

// The precisions are tried from the finest, so a finding in 16 bits did not show in 32.
Features Triage::features_at(const Sketch& sketch, Precision precision) const {
  Features features = features_of(sketch);
  if (precision != Precision::fp32 && settings_.precisions.front() == Precision::fp32) {
    features.insert("16 bits");
  }
  return features;
}

}  // namespace opconform::fuzz
