#include "core/model/layer_failures.hpp"

#include <algorithm>
#include <bit>

#include "core/fuzz/resize.hpp"
#include "core/fuzz/triage.hpp"
#include "core/model/layer_cases.hpp"
#include "core/record/saved_failure.hpp"
#include "core/runner/host_limits.hpp"

namespace opconform::model {
namespace {

using fuzz::Sketch;
using StillFails = std::function<bool(const Sketch&)>;

// From here on, the shrinker of `fuzz` is quick.
constexpr int64_t small_enough = 1024;

int64_t largest_operand(const Sketch& sketch) {
  int64_t largest = 0;
  for (const TensorPtr& input : sketch.inputs)
    largest = std::max(largest, input ? input->size() : 0);
  if (const std::optional<Call> call = fuzz::checked_call(sketch)) {
    for (const TensorType& type : call->output_types)
      largest = std::max(largest, element_count(type.shape));
  }
  return largest;
}

// By a power of two, which keeps a remainder that the fault may depend on. The front and the back
// overlap, so one of them has the element that the fault needs.
std::optional<Sketch> with_shorter_axis(const Sketch& sketch, const fuzz::Size& axis,
                                        const StillFails& still_fails) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(axis.value / 2)));
  for (const fuzz::Keep keep : {fuzz::Keep::front, fuzz::Keep::back}) {
    for (Sketch& shorter : fuzz::resizings(sketch, axis, axis.value - step, keep, 1)) {
      if (still_fails(shorter)) return std::move(shorter);
    }
  }
  return std::nullopt;
}

// That shrinker makes dozens of copies at a time, which a real layer is too large for.
Sketch cut_down(Sketch sketch, const StillFails& still_fails, Clock::time_point deadline) {
  std::vector<fuzz::Size> needed;
  while (largest_operand(sketch) > small_enough && Clock::now() < deadline) {
    std::vector<fuzz::Size> axes = fuzz::sizes_of(sketch);
    std::erase_if(axes, [&](const fuzz::Size& size) {
      return size.kind != fuzz::Size::Kind::dimension || size.value < 2 ||
             !sketch.is_data(size.input) || std::ranges::count(needed, size) > 0;
    });
    if (axes.empty()) break;
    const fuzz::Size longest = std::ranges::max(axes, {}, &fuzz::Size::value);
    if (std::optional<Sketch> shorter = with_shorter_axis(sketch, longest, still_fails)) {
      sketch = std::move(*shorter);
    } else {
      needed.push_back(longest);
    }
  }
  return sketch;
}

Clock::time_point from_now(Seconds time) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
}

}  // namespace

void LayerFailures::save(const LayerFinding& finding, Examined& examined) {
  Result& result = examined.result;
  const fuzz::Manner manner = fuzz::manners_of(result).at(0);
  const std::tuple key{signature_of(task_.trace, finding.step), finding.plugin,
                       finding.trial.instance().precision(), manner};
  std::unique_lock lock(mutex_);
  if (!saved_.contains(key)) {
    lock.unlock();
    SavedCase shrunk;
    try {
      within_host_limits(result.case_name,
                         [&] { shrunk = shrunk_case(finding, examined, manner); });
    } catch (const CaseError& error) {
      result.message += std::string("; it could not be saved: ") + error.what();
      return;
    }
    lock.lock();
    saved_.emplace(key, std::move(shrunk));
  }
  const SavedCase& saved = saved_.at(key);
  result.saved = saved.file;
  result.rerun = task_.rerun_command({.case_name = saved.name,
                                      .plugin = result.plugin,
                                      .precision = result.precision,
                                      .file = saved.file});
  if (!saved.has_recurred) {
    result.message +=
        "; it did not recur in a new worker, so it may depend on chance or on the nodes before it";
  }
}

LayerFailures::SavedCase LayerFailures::shrunk_case(const LayerFinding& finding,
                                                    const Examined& examined,
                                                    const fuzz::Manner& manner) const {
  const Trial& trial = finding.trial;
  const Precision precision = trial.instance().precision();
  const uint64_t seed = task_.settings.seed;
  std::optional<Sketch> sketch = fuzz::sketch_of(trial.spec(), seed, max_elements);
  if (!sketch) {
    const auto file = save_failure(task_.failures, trial, seed, examined);
    save_profile_beside(file, task_.settings.plugins[finding.plugin].profile);
    return {finding_name(trial.spec().name, *examined.result.plugin, precision), file};
  }
  fuzz::Triage triage(task_.runner, task_.settings, task_.failures, model_tag);
  const fuzz::Finding found{finding.plugin, precision, examined.result};
  const StillFails still_fails = [&](const Sketch& smaller) {
    try {
      return triage.recurrence_on(smaller, found, manner, finding.job).has_value();
    } catch (const CaseError&) {
      return false;
    }
  };
  const Sketch small = cut_down(std::move(*sketch), still_fails, from_now(task_.shrink_time));
  const bool can_go_on = largest_operand(small) <= fuzz::most_shrunk_elements;
  const fuzz::Triage::Saved saved = triage.shrink_and_save(
      small, found, manner, finding.job, from_now(can_go_on ? task_.shrink_time : Seconds(0)));
  return {saved.group.result.case_name, saved.group.result.file, saved.has_recurred};
}

}  // namespace opconform::model
