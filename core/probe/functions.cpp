#include "core/probe/functions.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/probe/budget_fit.hpp"
#include "core/probe/last_rounding.hpp"
#include "core/probe/menu.hpp"

namespace opconform::probe {
namespace {

using SampledPoints = std::vector<std::vector<SamplePoint>>;

SampledPoints points_under(const std::vector<Experiment>& samples, const Profile& profile) {
  SampledPoints points;
  for (const Experiment& sample : samples) points.push_back(points_of(sample, profile));
  return points;
}

bool has_any(const SampledPoints& samples, bool SamplePoint::*property) {
  return std::ranges::any_of(
      samples, [&](const auto& points) { return std::ranges::any_of(points, property); });
}

std::string suspicion_about(const std::vector<SamplePoint>& wrong, const SampledPoints& samples) {
  size_t total = 0;
  for (const std::vector<SamplePoint>& points : samples) total += points.size();
  const auto [lowest, highest] = std::ranges::minmax(wrong, {}, &SamplePoint::x);
  const SamplePoint worst = std::ranges::max(wrong, {}, [](const SamplePoint& p) {
    return std::isfinite(p.got) ? std::abs(p.got - p.right) / std::max(std::abs(p.right), 1.0)
                                : infinity;
  });
  return fmt::format(
      "{} of {} inputs, from {:.4g} to {:.4g}, have errors that are unlike the function's others "
      "or fit no budget: {:.6g} gives {:.7g} instead of {:.7g}",
      wrong.size(), total, lowest.x, highest.x, worst.x, worst.got, worst.right);
}

}  // namespace

bool is_primitive(const Op& op) {
  return is_one_of(op, {"Exp", "Log", "Div", "Reciprocal", "Sqrt", "Tanh", "Sigmoid", "Erf"});
}

void observe_function(const Device& device, const Subject& subject, const Profile& known,
                      Observation& observation) {
  const std::vector<Experiment> samples = sample_function(device, subject, known);
  if (samples.empty()) return;
  const Arithmetic arithmetic = arithmetic_of(samples.front(), known);
  const SampledPoints points = points_under(samples, known);
  // Where one function is a table, one that only just passes is a table too.
  const bool wants_headroom =
      arithmetic.budgets != Budgets{} && has_any(points, &SamplePoint::is_marginal);
  if (!has_any(points, &SamplePoint::is_rejected) && !wants_headroom) return;
  check_last_rounding(samples, known, observation);
  if (observation.rounds_wrongly) return;

  BudgetFit best = fit_budget(points, arithmetic);
  for (const Grant& grant : menu_for(subject, arithmetic)) {
    if (grant.kind != Easing::leniency && grant.kind != Easing::intermediates) continue;
    // It has one step, and its error must carry into every quotient.
    if (subject.op->name == "Reciprocal") continue;
    const SampledPoints eased = points_under(samples, with_grants(known, {grant}));
    const bool is_enough = !has_any(eased, &SamplePoint::is_rejected) &&
                           (grant.kind == Easing::leniency || !wants_headroom);
    BudgetFit fit = is_enough ? BudgetFit{} : fit_budget(eased, arithmetic);
    if (!is_enough && (best.left_over.empty() || !fit.left_over.empty())) continue;
    best = std::move(fit);
    observation.grants = {grant};
    if (is_enough) break;
  }
  observation.budget = best.budget;
  observation.worst_error = best.worst_error;
  if (!best.left_over.empty())
    observation.suspicions.push_back(suspicion_about(best.left_over, points));
}

}  // namespace opconform::probe
