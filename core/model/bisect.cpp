#include "core/model/bisect.hpp"

#include <algorithm>
#include <set>

namespace opconform::model {
namespace {

// Taking out inner steps costs a run for each, which only a small part can afford.
constexpr size_t most_thinned_steps = 24;

// Refers to the trace and the judge.
class Bisection {
 public:
  Bisection(const Trace& trace, WrongPart whole, const JudgePart& judge)
      : trace_(trace), judge_(judge), wrong_(std::move(whole)) {}

  WrongPart run() && {
    keep_only_wrong_output();
    for (size_t count = std::max<size_t>(size() / 2, 1); size() > 1;) {
      // The back goes first, so that of two wrong places the earlier is found.
      if (try_without(size() - count, count) || try_without(0, count)) {
        count = std::clamp<size_t>(size() / 2, 1, count);
      } else if (count > 1) {
        count /= 2;
      } else if (!try_without_an_inner_step()) {
        break;
      }
    }
    return std::move(wrong_);
  }

 private:
  size_t size() const { return wrong_.part.steps.size(); }

  bool try_without(size_t first, size_t count) {
    std::vector<size_t> steps = wrong_.part.steps;
    const auto start = steps.begin() + static_cast<ptrdiff_t>(first);
    steps.erase(start, start + static_cast<ptrdiff_t>(count));
    if (!adopt_if_wrong(cut_from(trace_, wrong_.part, steps))) return false;
    keep_only_wrong_output();
    return true;
  }

  bool try_without_an_inner_step() {
    for (size_t k = 1; size() <= most_thinned_steps && k + 1 < size(); ++k) {
      if (try_without(k, 1)) return true;
    }
    return false;
  }

  void keep_only_wrong_output() {
    const std::optional<TensorId> output = wrong_.outcome.first_wrong_output;
    if (output && wrong_.part.outputs.size() > 1)
      adopt_if_wrong(part_for(trace_, wrong_.part.steps, std::vector{*output}));
  }

  bool adopt_if_wrong(Part part) {
    if (part.steps.empty() || !tried_.emplace(part.steps, part.outputs).second) return false;
    Activations given = inputs_for(trace_, part, wrong_.part, wrong_.given);
    GraphOutcome outcome = judge_(part, given);
    if (outcome.result.verdict != wrong_.outcome.result.verdict) return false;
    wrong_ = {std::move(part), std::move(given), std::move(outcome)};
    return true;
  }

  const Trace& trace_;
  const JudgePart& judge_;
  WrongPart wrong_;
  std::set<std::pair<std::vector<size_t>, std::vector<TensorId>>> tried_;
};

}  // namespace

WrongPart bisect(const Trace& trace, WrongPart whole, const JudgePart& judge) {
  return Bisection(trace, std::move(whole), judge).run();
}

}  // namespace opconform::model
