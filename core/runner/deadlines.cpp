#include "core/runner/deadlines.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {
namespace {

constexpr Seconds shortest_deadline{5};
// Enough for a plain loop over a large matrix product, run twice.
constexpr Seconds time_per_element{1e-5};
// A hang costs the worker, and the next one may have to compile again, on a busier machine.
constexpr double delay_margin = 10;

Seconds time_for_size(int64_t elements) { return static_cast<double>(elements) * time_per_element; }
Seconds time_for_size(const Trial& trial) { return time_for_size(trial.element_count()); }

Seconds in_whole_seconds(Seconds time) { return std::chrono::round<std::chrono::seconds>(time); }

std::string ops_text(const Trial& trial) {
  std::set<std::string> ops;
  for (const Node& node : trial.instance().nodes()) ops.insert(node.op);
  return fmt::format("{}", fmt::join(ops, " with "));
}

bool would_hang_be_known(const HangWatch::IsKnown& is_known) {
  return is_known({.verdict = Verdict::timeout, .stage = "forward"}) ||
         is_known({.verdict = Verdict::timeout, .stage = "backward"});
}

}  // namespace

Seconds full_deadline(const Trial& trial, const RunSettings& settings) {
  return full_deadline(trial.element_count(), settings);
}

Seconds full_deadline(int64_t element_count, const RunSettings& settings) {
  if (!settings.scales_timeout) return settings.timeout;
  return std::max(settings.timeout,
                  in_whole_seconds(shortest_deadline + time_for_size(element_count)));
}

bool has_hung(const Result& result) {
  const Verdict first = result.runs.empty() ? result.verdict : result.runs.front().verdict;
  return first == Verdict::timeout || result.backward == Verdict::timeout;
}

Examined HangWatch::examine(const Trial& trial, const IsKnown& is_known,
                            const std::function<Examined(const Deadlines&)>& run) {
  const Hangs hangs = hangs_of(trial);
  const Seconds full = full_deadline(trial, settings_);
  const Seconds brief = settings_.scales_timeout ? std::min(short_deadline(trial), full) : full;
  const bool has_new = !hangs.new_cases.empty();
  const bool is_suspect = has_new || (hangs.has_known && would_hang_be_known(is_known));
  Examined examined = run({is_suspect ? brief : full, brief, full});
  if (is_suspect && brief < full && has_hung(examined.result)) {
    if (has_new || is_known(examined.result)) {
      examined.result.message +=
          fmt::format("; the deadline was short, as {} has hung before", ops_text(trial));
    } else {
      examined = run({full, brief, full});
    }
  }
  learn(trial, examined, is_known);
  return examined;
}

std::optional<Result> HangWatch::given_up(const Trial& trial) const {
  const std::scoped_lock lock(mutex_);
  if (settings_.most_hangs == 0 || hangs_.empty()) return std::nullopt;
  std::vector<std::string> suspects{ops_text(trial)};
  std::ranges::transform(trial.instance().nodes(), std::back_inserter(suspects), &Node::op);
  for (const std::string& suspect : suspects) {
    const auto found = hangs_.find(suspect);
    if (found == hangs_.end() || std::ssize(found->second.new_cases) < settings_.most_hangs)
      continue;
    Result result = unanswered(trial, Verdict::inconclusive,
                               fmt::format("not run, as {} keeps hanging on this plugin", suspect));
    result.not_run = true;
    result.coverage.emplace();
    return result;
  }
  return std::nullopt;
}

HangWatch::Hangs HangWatch::hangs_of(const Trial& trial) const {
  const std::scoped_lock lock(mutex_);
  const auto found = hangs_.empty() ? hangs_.end() : hangs_.find(ops_text(trial));
  return found != hangs_.end() ? found->second : Hangs{};
}

Seconds HangWatch::short_deadline(const Trial& trial) const {
  const std::scoped_lock lock(mutex_);
  return in_whole_seconds(shortest_deadline + time_for_size(trial) + delay_margin * longest_delay_);
}

void HangWatch::learn(const Trial& trial, const Examined& examined, const IsKnown& is_known) {
  const std::scoped_lock lock(mutex_);
  if (!has_hung(examined.result)) {
    longest_delay_ = std::max(longest_delay_, examined.waited - time_for_size(trial));
  } else if (is_known(examined.result)) {
    hangs_[ops_text(trial)].has_known = true;
  } else {
    hangs_[ops_text(trial)].new_cases.insert(trial.spec().name);
  }
}

}  // namespace opconform
