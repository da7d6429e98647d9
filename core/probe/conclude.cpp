#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/ops/registry.hpp"
#include "core/probe/accumulator.hpp"
#include "core/probe/experiment.hpp"
#include "core/probe/measured_rules.hpp"
#include "core/probe/menu.hpp"
#include "core/probe/probe.hpp"
#include "core/probe/rules.hpp"

namespace opconform::probe {
namespace {

// So many ops cannot share a property by a bug or by chance.
constexpr int fewest_for_device = 6;
constexpr int fewest_for_narrowing = 4;

using Rules = std::vector<ProfileRule>;

bool has_grant(const Observation& observation, Easing kind) {
  return std::ranges::count(observation.grants, kind, &Grant::kind) > 0;
}

// How the ops of one dtype and direction round between their steps.
struct Habits {
  void add(const Observation& observation) {
    const bool computes = has_grant(observation, Easing::compute);
    const bool stores = computes || has_grant(observation, Easing::intermediates) ||
                        has_grant(observation, Easing::statistics) ||
                        has_grant(observation, Easing::bias);
    with_budgets += observation.budget ? 1 : 0;
    narrowing += observation.narrow_type ? 1 : 0;
    with_steps += observation.has_steps || stores ? 1 : 0;
    storing += stores ? 1 : 0;
    computing += computes ? 1 : 0;
  }
  /// A sample misses an op that only rarely shows it, so a third is enough. The budgets of tables
  /// hide it in most ops, and then any few must do.
  bool is_common(int ops) const {
    return ops >= fewest_for_device && (3 * ops >= with_steps || with_budgets >= fewest_for_device);
  }
  bool all_store() const { return is_common(storing); }
  bool several_narrow() const { return narrowing >= fewest_for_narrowing; }
  bool all_compute() const { return is_common(computing) && 2 * computing >= storing; }

  int with_steps = 0;
  int with_budgets = 0;
  int storing = 0;
  int computing = 0;
  int narrowing = 0;
};

class Concluder {
 public:
  explicit Concluder(const Observations& observations) : observations_(observations) {
    for (const auto& [subject, observation] : observations.of)
      habits_[{subject.dtype, subject.direction}].add(*observation);
  }

  Conclusion conclude(const Profile& declared) && {
    take_back(declared);
    add_habits();
    add_measured();
    for (const auto& [subject, observation] : observations_.of) {
      if (is_measured(subject)) add_op(subject, *observation);
    }
    for (auto& [kind, rules] : grants_) add_rules(std::move(rules));
    return std::move(conclusion_);
  }

 private:
  void add_rules(Rules rules) { conclusion_.profile.append({merged(std::move(rules))}); }

  bool is_measured(const Subject& subject) const {
    const auto found = observations_.of.find(subject);
    return observations_.scope.has(*subject.op) && found != observations_.of.end() &&
           (found->second->calls > 0 || found->second->factors);
  }

  void take_back(const Profile& declared) {
    Rules rules;
    for (const Precision precision : observations_.scope.precisions) {
      const auto is_about = [&](const ProfileRule& rule) {
        return std::ranges::count(rule.dtypes, dtype_of(precision)) > 0;
      };
      if (std::ranges::none_of(declared.rules, is_about)) continue;
      ProfileRule rule{.dtypes = {dtype_of(precision)},
                       .note = "What was measured replaces what the plugin declares.",
                       .compute = fp32_format,
                       .operands = OperandFormat{fp64_format},
                       .flushes_subnormals = false,
                       .convolution = ConvolutionMethod::direct};
      rule.stored[Stored::product_before_bias] = false;
      for (const Op* op : observations_.scope.ops) rule.ops.push_back(op->name);
      rules.push_back(std::move(rule));
    }
    add_rules(std::move(rules));
  }

  // These come first, so that a measured accumulator overrides theirs.
  void add_habits() {
    for (const bool computes : {false, true}) {
      Rules rules;
      std::vector<std::string> counts;
      for (const auto& [calls, habits] : habits_) {
        if (!habits.all_store() || habits.all_compute() != computes) continue;
        const Grant grant = computes ? computing_in(format_of(calls.first), Accumulator{})
                                     : storing_intermediates();
        ProfileRule& rule = rules.emplace_back(grant.rule);
        rule.dtypes = {calls.first};
        rule.direction = calls.second;
        counts.push_back(fmt::format("{} of {}{}", computes ? habits.computing : habits.storing,
                                     habits.with_steps, precisions_and_direction(rule)));
      }
      for (ProfileRule& rule : rules) {
        rule.note = fmt::format(
            "Drawn calls show that many of the ops with several steps {} in the tensors' type: {}.",
            computes ? "compute" : "hold intermediate results", fmt::join(counts, "; "));
      }
      add_rules(std::move(rules));
    }
  }

  void add_measured() {
    Rules of_device;
    Rules of_ops;
    for (const Precision precision : observations_.scope.precisions) {
      MeasuredRules measured = measured_rules(observations_, dtype_of(precision));
      std::ranges::move(measured.device, std::back_inserter(of_device));
      std::ranges::copy_if(measured.ops, std::back_inserter(of_ops), [&](const ProfileRule& rule) {
        return is_measured({find_op(rule.ops.front()), dtype_of(precision),
                            rule.direction.value_or(Direction::forward)});
      });
    }
    // Setting `compute` forgets an accumulator. The order of the others does not matter.
    std::ranges::stable_partition(of_device,
                                  [](const ProfileRule& rule) { return rule.compute.has_value(); });
    add_rules(std::move(of_device));
    add_rules(std::move(of_ops));
  }

  // Its kernel is one loop over an accumulator, so a few calls speak for all.
  static bool is_one_sum(const Subject& subject, const Observation& observation) {
    constexpr int fewest_calls = 16;
    return subject.direction == Direction::forward && observation.calls >= fewest_calls &&
           observation.grants.empty() &&
           (is_plain_sum(*subject.op) ||
            is_one_of(*subject.op, {"ReduceL1", "ReduceSumSquare", "ReduceProd"}));
  }

  // The rule for all ops would cost a sum its power, and would hide a result that is truncated.
  static bool is_spared(const Subject& subject, const Observation& observation) {
    const bool sums = observation.factors || is_one_sum(subject, observation);
    return observation.rounds_wrongly ||
           (sums && observation.calls > 0 && observation.misses.empty() &&
            !has_grant(observation, Easing::intermediates));
  }

  static bool is_implied(const Grant& grant, const Habits& habits) {
    if (grant.kind == Easing::compute) return habits.all_compute() && grant.rule.accumulator;
    return grant.kind == Easing::intermediates && habits.all_store();
  }

  void add_grant(const Subject& subject, const Grant& grant) {
    ProfileRule rule = rule_for(subject, grant.rule);
    // A formula is the same in each precision, but 16 bits may hide it, or stored steps look like
    // it.
    if (grant.kind == Easing::leniency && subject.dtype == DType::float32) rule.dtypes.clear();
    grants_[grant.kind].push_back(std::move(rule));
  }

  void add_op(const Subject& subject, const Observation& observation) {
    const Habits& habits = habits_.at({subject.dtype, subject.direction});
    conclusion_.measured.push_back(subject);
    if (observation.narrow_type && habits.several_narrow())
      return add_grant(subject, *observation.narrow_type);
    for (const Grant& grant : observation.grants) {
      if (!is_implied(grant, habits)) add_grant(subject, grant);
    }
    const bool spares =
        habits.all_store() && !habits.all_compute() && is_spared(subject, observation);
    if (spares) {
      Grant exception{Easing::intermediates,
                      {.note = "Drawn calls show no stored intermediate results here."}};
      exception.rule.stored[Stored::intermediates] = false;
      add_grant(subject, exception);
    }
    add_suspicions(subject, observation, habits.all_store() && !spares);
  }

  void add_suspicions(const Subject& subject, const Observation& observation, bool stores) {
    for (const std::string& message : observation.suspicions)
      conclusion_.suspicions.push_back({subject, message});
    const auto stands = [&](const Miss& miss) { return !stores || !miss.is_from_storing; };
    const auto first = std::ranges::find_if(observation.misses, stands);
    if (first == observation.misses.end() || !observation.suspicions.empty()) return;
    conclusion_.suspicions.push_back(
        {subject, fmt::format("{} of {} drawn calls fail; {}",
                              std::ranges::count_if(observation.misses, stands), observation.calls,
                              first->message)});
  }

  const Observations& observations_;
  std::map<std::pair<DType, Direction>, Habits> habits_;
  std::map<Easing, Rules> grants_;
  Conclusion conclusion_;
};

}  // namespace

Conclusion conclude(const Observations& observations, const Profile& declared) {
  return Concluder(observations).conclude(declared);
}

}  // namespace opconform::probe
