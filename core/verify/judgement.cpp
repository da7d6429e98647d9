#include "core/verify/judgement.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>

namespace opconform {
namespace {

const TensorCoverage* first_weak(const Judgement& judgement) {
  for (const auto* list : {&judgement.tensors, &judgement.parts}) {
    const auto weak = std::ranges::find_if_not(*list, &TensorCoverage::suffices);
    if (weak != list->end()) return &*weak;
  }
  return nullptr;
}

}  // namespace

Verdict Judgement::verdict() const {
  if (!faults.empty()) return Verdict::fail;
  return first_weak(*this) == nullptr ? Verdict::pass : Verdict::inconclusive;
}

std::string Judgement::message() const {
  if (!faults.empty()) {
    const size_t others = faults.size() - 1;
    return summary_of(faults.front()) + (others > 0 ? fmt::format(" (and {} more)", others) : "");
  }
  const TensorCoverage* weak = first_weak(*this);
  return weak == nullptr ? "" : weak->label + ": only " + to_string(weak->coverage);
}

Coverage Judgement::coverage() const {
  Coverage sum;
  for (const TensorCoverage& tensor : tensors) sum += tensor.coverage;
  return sum;
}

void Judgement::merge(Judgement other) {
  // Of two runs of a sweep, the worse is plotted.
  const auto badness = [](const Judgement& run) {
    return std::tuple(run.sweep.has_value(), !run.faults.empty(), run.max_ulp);
  };
  if (other.sweep && badness(other) > badness(*this)) sweep = std::move(other.sweep);
  std::ranges::move(other.parts, std::back_inserter(parts));
  std::ranges::move(other.faults, std::back_inserter(faults));
  for (TensorCoverage& tensor : other.tensors) {
    const auto same = std::ranges::find(tensors, tensor.label, &TensorCoverage::label);
    if (same == tensors.end()) {
      tensors.push_back(std::move(tensor));
    } else if (tensor.coverage.checked < same->coverage.checked) {
      *same = std::move(tensor);
    }
  }
  allowance_used = std::max(allowance_used, other.allowance_used);
  max_ulp = std::max(max_ulp, other.max_ulp);
  max_abs = std::max(max_abs, other.max_abs);
  for (const LeniencyRow& row : all_leniencies) {
    if (other.leniencies.has(row.leniency)) leniencies.add(row.leniency);
  }
}

void Judgement::explain(const std::string& note) {
  if (faults.empty() || note.empty()) return;
  std::vector<std::string>& diagnosis = faults.front().diagnosis;
  diagnosis.insert(diagnosis.begin(), note);
}

}  // namespace opconform
