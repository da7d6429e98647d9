#include "core/fuzz/triage.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/fuzz/shrink.hpp"
#include "core/record/recorded_case.hpp"

namespace opconform::fuzz {
namespace {

// Of one op, plugin and symptom. A backend that fails at random would never stop giving new ones.
constexpr size_t most_groups = 8;
// While a hang is shrunk. The saved case is then given the whole time limit.
constexpr Seconds short_time_limit{1};

}  // namespace

std::optional<Result> Triage::add(const Sketch& sketch, const Finding& finding, int job,
                                  Clock::time_point deadline) {
  std::vector<Group>& groups =
      groups_[{sketch.op->name, finding.plugin, symptom_of(finding.result)}];
  const Features features = features_at(sketch, finding.precision);
  const auto known =
      std::ranges::find_if(groups, [&](const Group& group) { return group.explains(features); });
  if (known != groups.end() || groups.size() >= most_groups) {
    ++(known != groups.end() ? *known : groups.back()).findings;
    return std::nullopt;
  }
  const size_t before = groups.size();
  for (const Group& spare : add_group(groups, shrunk_group(sketch, finding, job, deadline))) {
    std::filesystem::remove(spare.result.file);
  }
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
    }
  }
  return results;
}

Group Triage::shrunk_group(const Sketch& sketch, const Finding& finding, int job,
                           Clock::time_point deadline) {
  const Seconds time_limit = finding.result.verdict == Verdict::timeout
                                 ? std::min(short_time_limit, settings_.timeout)
                                 : settings_.timeout;
  const Shrunk shrunk = shrink(
      sketch, [&](const Sketch& simpler) { return shows(simpler, finding, job, time_limit); },
      deadline);
  Replay replay = save_and_replay(shrunk.sketch, finding);
  if (replay.has_recurred) {
    const Features features = features_at(shrunk.sketch, finding.precision);
    if (!shrunk.is_minimal) {
      replay.result.message += "; the time to shrink it ran out";
    } else if (!features.empty()) {
      replay.result.message += fmt::format("; it needs {}", fmt::join(features, ", "));
    }
    return {features, std::move(replay.result)};
  }
  replay = save_and_replay(sketch, finding);
  replay.result.message +=
      replay.has_recurred ? "; saved as drawn, since its shrunk form passed in a new worker"
                          : "; it did not recur in a new worker, so it may depend on chance or "
                            "on the cases before it";
  return {features_at(sketch, finding.precision), std::move(replay.result)};
}

bool Triage::shows(const Sketch& sketch, const Finding& finding, int job, Seconds time_limit) {
  const Case spec = to_case(sketch, finding.result.case_name);
  if (std::ranges::count(spec.run_precisions(), finding.precision) == 0) return false;
  Trial trial(spec, finding.precision, settings_.seed);
  const Result result = runner_.examine(job, finding.plugin, trial, time_limit).result;
  return symptom_of(result) == symptom_of(finding.result);
}

Triage::Replay Triage::save_and_replay(const Sketch& sketch, const Finding& finding) const {
  Case spec = with_inputs_spelt_out(to_case(sketch, finding.result.case_name), finding.precision,
                                    settings_.seed);
  spec.name = finding_name(spec.name, *finding.result.plugin, finding.precision);
  spec.tags = {"fuzz"};
  Replay replay{finding.result};
  replay.result.case_name = spec.name;
  replay.result.file = save(spec);

  RunSettings alone = settings_;
  alone.plugins = {settings_.plugins[finding.plugin]};
  alone.precisions = {finding.precision};
  alone.reruns = false;
  const auto take = [&](Result result) {
    if (symptom_of(result) == symptom_of(finding.result)) replay = {std::move(result), true};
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
