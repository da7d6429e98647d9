#include "core/runner/fresh_workers.hpp"

#include <fmt/format.h>

#include "core/results/symptom.hpp"

namespace opconform {
namespace {

// A shared library starts in a few milliseconds, and an interpreter with NumPy takes more than
// this.
constexpr Seconds longest_cheap_delay{0.1};
constexpr int enough_confirmations = 2;

}  // namespace

std::string kind_of_finding(const Trial& trial, const Result& result) {
  std::string kind =
      fmt::format("{} {}", name_of(trial.instance().precision()), name_of(result.verdict));
  for (const Node& node : trial.instance().nodes()) kind += " " + node.op;
  for (const Symptom& symptom : symptoms_of(result))
    kind += fmt::format("; {} in {}", symptom.kind, symptom.where);
  return kind;
}

bool FreshWorkers::is_worthwhile(const std::string& kind, bool is_known) const {
  if (total_delay_ <= count_ * longest_cheap_delay || doubtful_.contains(kind)) return true;
  const auto found = confirmations_.find(kind);
  return !is_known && (found == confirmations_.end() || found->second < enough_confirmations);
}

void FreshWorkers::learn(const std::string& kind, bool came_back, Seconds delay) {
  ++count_;
  total_delay_ += delay;
  if (came_back) {
    ++confirmations_[kind];
  } else {
    doubtful_.insert(kind);
  }
}

}  // namespace opconform
