#include "core/bench/bench.hpp"

#include <algorithm>
#include <cmath>

#include "core/bench/statistics.hpp"
#include "core/runner/host_limits.hpp"
#include "core/runner/step.hpp"
#include "core/runner/step_views.hpp"

namespace opconform {
namespace {

// Short turns let each backend meet the same disturbances, and cost little for a whole suite.
constexpr double turn_ns = 25e6;
constexpr double most_runs_in_turn = 250;

/// One backend's calls for a trial, and their times so far.
class Contestant : public Stepper {
 public:
  Contestant(Trial& trial, const Entrant& entrant, Seconds time_limit)
      : trial_(trial),
        backend_(*entrant.backend),
        time_limit_(time_limit),
        runs_backward_(entrant.examined.result.backward == Verdict::pass) {}

  /// The first turn finds the calls and their rough times, and does not count.
  void take_turn() {
    if (backend_.start().status != wire::OpenStatus::ready) {
      throw std::runtime_error("the plugin did not start again");
    }
    steps_.empty() ? walk() : time_round();
    backend_.pause();
  }

  Timing timing() const {
    const bool has_clock = device_ns_.size() == wall_ns_.size();
    return summarise(wall_ns_, has_clock ? device_ns_ : std::vector<double>(), work_);
  }

  Operands forward(size_t node, const Operands& inputs) override {
    const std::optional<Call> call = call_of(node, inputs);
    return add(node, forward_step(trial_.instance(), node, call ? &*call : nullptr, inputs));
  }

  Operands backward(size_t node, const BackwardStep& operands) override {
    const std::optional<Call> call = call_of(node, operands.inputs);
    return add(node, backward_step(trial_.instance(), node, call ? &*call : nullptr, operands));
  }

 private:
  void walk() {
    const Instance& instance = trial_.instance();
    const WireValues values = run_forward(instance.nodes(), instance.inputs(), *this);
    if (!runs_backward_) return;
    run_backward(instance.nodes(), values, trial_.incoming_gradients(), instance.wanted_gradients(),
                 *this);
  }

  std::optional<Call> call_of(size_t node, const Operands& inputs) const {
    if (trial_.instance().nodes()[node].definition == nullptr) return std::nullopt;
    return trial_.oracle().call(node, inputs);
  }

  Operands add(size_t node, Step step) {
    add_views(step, trial_.instance(), node, backend_.start().views);
    const wire::Reply reply = send(step, 1);
    const Workload work = workload_of(step.request);
    work_.flops += work.flops;
    work_.bytes += work.bytes;
    latest_ns_ += warm_median(reply.wall_ns);
    steps_.push_back(std::move(step));
    return unpack_outputs(reply.runs.front());
  }

  void time_round() {
    const double runs = std::min(std::ceil(turn_ns / std::max(latest_ns_, 1.0)), most_runs_in_turn);
    double wall = 0;
    double device = 0;
    bool has_clock = true;
    for (Step& step : steps_) {
      const wire::Reply reply = send(step, static_cast<uint32_t>(runs));
      wall += warm_median(reply.wall_ns);
      has_clock = has_clock && !reply.device_ns.empty();
      if (has_clock) device += warm_median(reply.device_ns);
    }
    latest_ns_ = wall;
    wall_ns_.push_back(wall);
    if (has_clock) device_ns_.push_back(device);
  }

  wire::Reply send(Step& step, uint32_t timed_runs) {
    step.request.timed_runs = timed_runs;
    // A check runs a call at least twice within the limit, and this is a third time or a short
    // turn.
    wire::Reply reply = backend_.execute(step.request, 2 * time_limit_ + Seconds(1));
    if (reply.status != wire::CallStatus::ok) throw std::runtime_error(reply.reason);
    if (const Judgement raw = judge_raw(step, reply); !raw.faults.empty())
      throw std::runtime_error(raw.message());
    if (reply.wall_ns.size() != timed_runs) throw std::runtime_error("the worker gave no times");
    return reply;
  }

  Trial& trial_;
  Backend& backend_;
  Seconds time_limit_;
  bool runs_backward_;
  std::vector<Step> steps_;
  Workload work_;
  double latest_ns_ = 0;
  std::vector<double> wall_ns_;
  std::vector<double> device_ns_;
};

void compare_with_baseline(std::span<Entrant> entrants, const std::string& label) {
  const auto found = std::ranges::find_if(
      entrants, [&](const Entrant& entrant) { return entrant.examined.result.plugin == label; });
  if (found == entrants.end()) return;
  const Timing& baseline = found->examined.result.timing;
  for (Entrant& entrant : entrants) {
    Timing& timing = entrant.examined.result.timing;
    if (&timing == &baseline || timing.median_ns == 0 || baseline.median_ns == 0) continue;
    // One that declines the gradients has done less work.
    if (entrant.examined.result.backward != found->examined.result.backward) continue;
    timing.baseline = label;
    timing.speed_ratio =
        static_cast<double>(baseline.median_ns) / static_cast<double>(timing.median_ns);
  }
}

void take_turn(Contestant& contestant, Entrant& entrant) {
  Result& result = entrant.examined.result;
  try {
    if (result.verdict != Verdict::pass) return;
    within_host_limits("timing " + result.case_name, [&] { contestant.take_turn(); });
  } catch (const HostLimitReached& limit) {
    overrule(result, Verdict::invalid);
    result.message = limit.what();
    result.not_run = true;
  } catch (const std::runtime_error& error) {
    overrule(result, Verdict::flaky);
    result.message = std::string("it passed, and failed while being timed: ") + error.what();
    result.log = entrant.backend->take_log();
    entrant.backend->pause();
  }
}

}  // namespace

void time_trial(Trial& trial, std::span<Entrant> entrants, const BenchSettings& settings) {
  std::vector<Contestant> contestants;
  for (const Entrant& entrant : entrants) {
    entrant.backend->pause();
    contestants.emplace_back(trial, entrant, settings.time_limit);
  }
  for (int round = 0; round <= settings.rounds; ++round) {
    for (size_t turn = 0; turn < entrants.size(); ++turn) {
      const size_t i = (round + turn) % entrants.size();  // Each goes first in its turn.
      take_turn(contestants[i], entrants[i]);
    }
  }
  for (size_t i = 0; i < entrants.size(); ++i) {
    Result& result = entrants[i].examined.result;
    if (result.verdict == Verdict::pass) result.timing = contestants[i].timing();
  }
  compare_with_baseline(entrants, settings.baseline);
}

}  // namespace opconform
