#include "core/probe/explain.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/probe/drawn_calls.hpp"
#include "core/probe/ladder.hpp"
#include "core/probe/last_rounding.hpp"
#include "core/probe/menu.hpp"

namespace opconform::probe {
namespace {

using Grants = std::vector<Grant>;

// A call that fails with what is known of the device.
struct Failure {
  bool needs(const Grant& grant) const { return cure && std::ranges::count(*cure, grant) > 0; }

  const Experiment* experiment = nullptr;
  std::string message;
  /// The largest error of a wrong element that is finite.
  double largest_error = 0;
  /// With these it has no fault, and with fewer it has. Absent if the menu has no such set.
  std::optional<Grants> cure;
  /// Whether enough of it is checked then. A wide allowance explains anything.
  bool is_conclusive = false;
};

std::string with_shapes(const Experiment& experiment, const std::string& message) {
  std::vector<std::string> shapes;
  for (const TensorPtr& input : experiment.call.inputs) {
    if (input) shapes.push_back(opconform::to_string(input->shape()));
  }
  return fmt::format("on {}, {}", fmt::join(shapes, " and "), message);
}

class Explainer {
 public:
  Explainer(const Subject& subject, Profile known, const Arithmetic& arithmetic)
      : known_(std::move(known)),
        menu_(menu_for(subject, arithmetic)),
        last_resorts_(last_resorts(subject, arithmetic)),
        inner_ladder_(inner_ladder(subject, arithmetic)) {}

  void find_cure(Failure& failure) {
    const auto is_cure = [&](const Grants& grants) {
      const Verdict verdict = verdict_with(*failure.experiment, grants);
      if (verdict == Verdict::fail) return false;
      failure.cure = grants;
      failure.is_conclusive = verdict == Verdict::pass;
      return true;
    };
    // Most calls of an op need the same.
    if (!usual_cure_.empty() && is_cure(usual_cure_) && failure.is_conclusive) return;
    failure.cure.reset();
    const auto is_cure_on_top = [&](const Grant& last) {
      Grants grants = menu_;
      grants.push_back(last);
      return is_cure(grants);
    };
    if (!is_cure(menu_) && std::ranges::none_of(last_resorts_, is_cure_on_top)) return;
    for (size_t i = failure.cure->size(); i-- > 0 && failure.cure->size() > 1;) {
      Grants fewer = *failure.cure;
      fewer.erase(fewer.begin() + static_cast<int64_t>(i));
      is_cure(fewer);
    }
    if (failure.is_conclusive && failure.cure->back().kind <= Easing::intermediates)
      usual_cure_ = *failure.cure;
  }

  /// The entries for which the failures are evidence enough.
  Grants supported(const std::vector<Failure>& failures, int calls) const {
    Grants grants;
    for (const Grants* entries : {&menu_, &last_resorts_}) {
      for (const Grant& grant : *entries) {
        if (!is_supported(grant, failures, calls)) continue;
        // Each last resort includes those before it.
        if (entries == &last_resorts_)
          std::erase_if(grants, [&](const Grant& g) { return g.kind == grant.kind; });
        grants.push_back(grant.kind == Easing::inner_functions ? least_inner(failures) : grant);
      }
    }
    return grants;
  }

  Verdict verdict_with(const Experiment& experiment, const Grants& grants) const {
    return judge(experiment, with_grants(known_, grants)).verdict();
  }

 private:
  // A bug is within a wide allowance on some of the calls that it strikes. So the wide entries need
  // an op that is off on many calls, and on next to none by more.
  static bool is_supported(const Grant& grant, const std::vector<Failure>& failures, int calls) {
    const int64_t uncured =
        std::ranges::count_if(failures, [](const Failure& failure) { return !failure.cure; });
    // These two concern values at the ends of the range, of which little can be checked.
    const bool takes_any = grant.kind <= Easing::flush && uncured == 0;
    const int64_t support = std::ranges::count_if(failures, [&](const Failure& failure) {
      const bool cancels =
          grant.kind == Easing::inner_functions && failure.largest_error < least_abs;
      return failure.needs(grant) && (failure.is_conclusive || takes_any) && !cancels;
    });
    if (grant.kind < Easing::inner_functions) return support > 0;
    return support >= 2 && 4 * std::ssize(failures) >= calls && 8 * uncured <= std::ssize(failures);
  }

  // One step above the least with which they all pass.
  Grant least_inner(const std::vector<Failure>& failures) const {
    size_t step = 0;
    for (const Failure& failure : failures) {
      if (!failure.needs(inner_ladder_.back()) || !failure.is_conclusive) continue;
      const auto passes_at = [&](const Grant& budget) {
        Grants grants = *failure.cure;
        std::ranges::replace(grants, inner_ladder_.back(), budget);
        return verdict_with(*failure.experiment, grants) != Verdict::fail;
      };
      while (step + 1 < inner_ladder_.size() && !passes_at(inner_ladder_[step])) ++step;
    }
    return inner_ladder_[std::min(step + 1, inner_ladder_.size() - 1)];
  }

  Profile known_;
  Grants menu_;
  Grants last_resorts_;
  Grants inner_ladder_;
  Grants usual_cure_;
};

bool is_widened_by_storing(const Experiment& experiment, const Profile& known) {
  const FloatFormat storage = experiment.call.arithmetic.storage;
  const Expectation usual = expect(experiment, known);
  const Expectation wider = expect(experiment, with_grants(known, {storing_intermediates()}));
  int64_t widened = 0;
  int64_t total = 0;
  for (size_t t = 0; t < usual.tensors.size(); ++t) {
    for (int64_t i = 0; usual.has(t) && i < usual[t].size(); ++i, ++total) {
      const double more = wider[t].allowance(i) - usual[t].allowance(i);
      widened += more >= storage.ulp(usual[t].values()[i]) / 4 ? 1 : 0;
    }
  }
  return 4 * widened > total;
}

bool has_steps(std::span<const Experiment> experiments, const Profile& known) {
  const Arithmetic arithmetic = arithmetic_of(experiments.front(), known);
  return arithmetic.storage.digits < arithmetic.compute.digits &&
         std::ranges::any_of(experiments.first(std::min<size_t>(experiments.size(), 6)),
                             [&](const auto& one) { return is_widened_by_storing(one, known); });
}

std::vector<Failure> failures_among(const std::vector<Experiment>& experiments,
                                    const Profile& profile) {
  std::vector<Failure> failures;
  for (const Experiment& experiment : experiments) {
    const Judgement judgement = judge(experiment, profile);
    if (judgement.verdict() != Verdict::fail) continue;
    failures.push_back({&experiment, with_shapes(experiment, judgement.message()),
                        judgement.faults.front().size.value_or(ErrorSize{}).abs});
  }
  return failures;
}

bool has_results_in(const FloatFormat& format, const Experiment& experiment) {
  const auto is_held = [&](double y) { return is_same_value(format.round(y), y); };
  return std::ranges::all_of(experiment.got, [&](const TensorPtr& result) {
    return !result || std::ranges::all_of(result->reals(), is_held);
  });
}

// The narrowest that holds its results, if nine calls in ten pass with it.
std::optional<Grant> narrow_type_of(const std::vector<Experiment>& experiments,
                                    const Profile& known) {
  for (const Grant& grant : narrow_types(experiments.front().call.arithmetic.storage)) {
    const Profile narrow = with_grants(known, {grant});
    const int64_t fitting = std::ranges::count_if(experiments, [&](const Experiment& one) {
      return has_results_in(*grant.rule.compute, one) &&
             judge(one, narrow).verdict() != Verdict::fail;
    });
    if (10 * fitting >= 9 * std::ssize(experiments)) return grant;
  }
  return std::nullopt;
}

void explain(const Subject& subject, const Profile& known, std::vector<Failure> failures,
             const std::vector<Miss>& misses_in_fp32, Observation& observation) {
  Explainer explainer(subject, known, arithmetic_of(*failures.front().experiment, known));
  for (Failure& failure : failures) {
    if (std::ranges::count(misses_in_fp32, failure.experiment->number, &Miss::number) == 0)
      explainer.find_cure(failure);
  }
  const Grants grants = explainer.supported(failures, observation.calls);
  Grants and_storing = grants;
  and_storing.push_back(storing_intermediates());
  for (const Failure& failure : failures) {
    const auto passes_with = [&](const Grants& some) {
      return explainer.verdict_with(*failure.experiment, some) != Verdict::fail;
    };
    if (!grants.empty() && passes_with(grants)) continue;
    observation.misses.push_back(
        {failure.experiment->number, failure.message, passes_with(and_storing)});
  }
  std::ranges::copy(grants, std::back_inserter(observation.grants));
}

}  // namespace

void observe_drawn_calls(const Device& device, const Subject& subject, const Profile& known,
                         const std::vector<Miss>& misses_in_fp32, Observation& observation) {
  std::vector<Experiment> experiments;
  for (Experiment& experiment : drawn_calls(subject)) {
    if (auto done = carry_out(device, std::move(experiment)))
      experiments.push_back(std::move(*done));
  }
  observation.calls = static_cast<int>(experiments.size());
  if (experiments.empty()) return;
  observation.has_steps = has_steps(experiments, known);
  const Profile so_far = with_grants(known, observation.grants);
  std::vector<Failure> failures = failures_among(experiments, so_far);
  if (failures.empty()) return;
  // With stored steps too, whose errors would otherwise outnumber those of a cut.
  for (const Profile& profile : {known, with_grants(known, {storing_intermediates()})}) {
    if (!observation.rounds_wrongly) check_last_rounding(experiments, profile, observation);
  }
  if (observation.rounds_wrongly) {
    observation.narrow_type = narrow_type_of(experiments, known);
  } else if (observation.suspicions.empty()) {
    // Otherwise the dense sample has shown that what is left is no rounding.
    explain(subject, so_far, std::move(failures), misses_in_fp32, observation);
  }
}

}  // namespace opconform::probe
