#include "core/verify/verify.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include <fmt/format.h>

#include "core/results/symptom.hpp"
#include "core/verify/balances.hpp"
#include "core/verify/conventions.hpp"
#include "core/verify/diagnosis.hpp"
#include "core/verify/distribution.hpp"
#include "core/verify/error_map.hpp"
#include "core/verify/error_statistics.hpp"
#include "core/verify/evidence.hpp"
#include "core/verify/raw_checks.hpp"
#include "core/verify/sweep_measure.hpp"
#include "core/verify/tightness.hpp"

namespace opconform {
namespace {

Scalar shown_expected(const Criterion& criterion, int64_t i) {
  const Tensor& expected = criterion.expected();
  if (criterion.is_exact() && expected.is_floating()) {
    return format_of(expected.dtype()).round(expected[i]);
  }
  return scalar_at(expected, i);
}

bool is_proven(const TensorPair& pair, int64_t i) {
  if (pair.proven == nullptr) return false;
  const Tensor& a = *pair.proven;
  const Tensor& b = *pair.got;
  if (!a.is_floating()) return a.integer(i) == b.integer(i);
  return is_same_value(a[i], b[i]);
}

// The rule for each reading of the operands. The first is the usual one.
using Readings = std::vector<Criterion>;

Readings criteria_of(const TensorPair& pair, Standard standard) {
  Readings criteria;
  criteria.emplace_back(*pair.expected, standard, pair.typed);
  for (const Alternative& other : pair.alternatives) {
    standard.arithmetic.reading = other.reading;
    criteria.emplace_back(*other.expected, standard);
  }
  return criteria;
}

// Flushing gives zeros, as a broken kernel does, so how far it moves a result counts as room. The
// other readings give other right answers.
const Expected* if_flushed(const TensorPair& pair) {
  const auto found =
      std::ranges::find(pair.alternatives, Reading{.flushes = true}, &Alternative::reading);
  return found != pair.alternatives.end() ? found->expected : nullptr;
}

// For a sweep, `checked` is told which elements those are.
[[gnu::flatten]] Coverage coverage_of(const TensorPair& pair, const Readings& criteria,
                                      std::vector<bool>& checked) {
  Coverage coverage;
  std::vector<Tightness> tightnesses;
  for (const Criterion& criterion : criteria)
    tightnesses.emplace_back(criterion, tightnesses.empty() ? if_flushed(pair) : nullptr);
  std::array<int64_t, all_waivers.size()> waived{};
  for (int64_t i = 0; i < pair.got->size(); ++i) {
    std::optional<Waiver> waiver;
    for (const Criterion& criterion : criteria) waiver = waiver ? waiver : criterion.waiver(i);
    const auto shows_fault = [&](Tightness& tightness) {
      return pair.swept != nullptr ? tightness.shows_fault_alone(i) : tightness.shows_fault(i);
    };
    if (is_proven(pair, i) || (!waiver && std::ranges::all_of(tightnesses, shows_fault))) {
      ++coverage.checked;
      if (pair.swept != nullptr) checked[i] = true;
    } else {
      ++(waiver ? waived.at(static_cast<size_t>(*waiver)) : coverage.loose);
    }
  }
  for (const Waiver reason : all_waivers) {
    const int64_t count = waived.at(static_cast<size_t>(reason));
    if (count > 0) coverage.waived.emplace(name_of(reason), count);
  }
  return coverage;
}

void measure_errors(Fault& fault, const std::vector<int64_t>& wrong, const Criterion& criterion,
                    const Tensor& got) {
  Tightness tightness(criterion, nullptr);
  std::map<std::string_view, int64_t> by_kind;
  for (const int64_t i : wrong) {
    const double expected = criterion.expected()[i];
    const std::string_view kind = kind_of_error(
        got.is_floating() ? format_of(got.dtype()).round(expected) : expected, got[i]);
    ++by_kind[kind];
    if (kind != "values") continue;
    const double error = criterion.judge(i, got).error;
    const ErrorSize so_far = fault.size.value_or(ErrorSize{});
    fault.size = {std::max(so_far.abs, error), std::max(so_far.rel, error / tightness.scale(i))};
  }
  for (const auto& [kind, count] : by_kind) fault.wrong_by_kind.emplace(kind, count);
}

Fault values_fault(const Evidence& evidence, const Criterion& criterion, const TensorPair& pair) {
  const Tensor& got = *pair.got;
  const bool is_all_nan =
      std::ranges::all_of(evidence.indices(), [&](int64_t i) { return std::isnan(got[i]); });
  Fault fault = evidence.to_fault("values", pair.label, is_all_nan ? "wrongly NaN" : "wrong");
  std::ranges::move(diagnose_values(criterion, got, evidence.indices()),
                    std::back_inserter(fault.diagnosis));
  measure_errors(fault, evidence.indices(), criterion, got);
  fault.map = map_errors(criterion, got);
  fault.excerpt = excerpt_around(fault.worst.front().at, criterion, got);
  return fault;
}

// The fault of the usual reading, if every reading has one.
std::optional<Fault> statistical_fault_of(const TensorPair& pair, const Standard& standard) {
  if (!standard.tolerance.is_derived()) return std::nullopt;
  const auto check = [&](const Expected* expected) {
    return check_error_statistics(*expected, *pair.got, standard.arithmetic, pair.label);
  };
  std::optional<Fault> fault = check(pair.expected);
  const auto has_fault = [&](const Alternative& other) {
    return check(other.expected).has_value();
  };
  return fault && std::ranges::all_of(pair.alternatives, has_fault) ? fault : std::nullopt;
}

struct ElementErrors {
  /// Each is negative if no element has one.
  double most_used = -1;
  ErrorSize largest{-1, -1};
};

// This loop and that of the coverage are most of the time that a large tensor takes.
[[gnu::flatten]] ElementErrors judge_each(
    const TensorPair& pair, const Readings& criteria,
    const std::function<void(int64_t, double, double)>& on_wrong) {
  const Tensor& got = *pair.got;
  const Criterion& criterion = criteria.front();
  const FloatFormat storage = format_of(got.dtype());
  const bool is_floating = got.is_floating();
  ElementErrors errors;
  for (int64_t i = 0, count = got.size(); i < count; ++i) {
    if (is_proven(pair, i)) continue;
    const ElementVerdict verdict = criterion.judge(i, got);
    const auto accepts = [&](const Criterion& other) { return other.judge(i, got).accepted; };
    if (!verdict.accepted && std::ranges::any_of(std::span(criteria).subspan(1), accepts)) continue;
    const double used = verdict.allowed > 0 ? verdict.error / verdict.allowed : verdict.error;
    if (verdict.allowed > 0) errors.most_used = std::max(errors.most_used, used);
    if (is_floating && std::isfinite(verdict.error)) {
      errors.largest = {
          std::max(errors.largest.abs, verdict.error),
          std::max(errors.largest.rel, verdict.error / storage.ulp(criterion.expected()[i]))};
    }
    if (!verdict.accepted) on_wrong(i, used, verdict.allowed);
  }
  return errors;
}

Judgement without_error(const TensorPair& pair) {
  Judgement judgement{.tensors = {{pair.label, {.checked = pair.got->size()}}}};
  if (pair.got->is_floating()) judgement.max_abs = judgement.max_ulp = 0;
  return judgement;
}

Judgement verify_elements(const TensorPair& pair, const Standard& standard) {
  const Tensor& got = *pair.got;
  const Readings criteria = criteria_of(pair, standard);
  const Criterion& criterion = criteria.front();
  if (criteria.size() == 1 && pair.proven == nullptr && pair.swept == nullptr &&
      criterion.is_met_to_the_bit(got))
    return without_error(pair);
  Evidence evidence(got.shape());
  const auto [most_used, largest] =
      judge_each(pair, criteria, [&](int64_t i, double used, double allowed) {
        evidence.add(i, used, shown_expected(criterion, i), scalar_at(got, i), allowed);
      });
  std::vector<bool> checked(pair.swept != nullptr ? got.size() : 0);
  Judgement judgement{.tensors = {{pair.label, coverage_of(pair, criteria, checked)}}};
  if (most_used >= 0) judgement.allowance_used = most_used;
  if (largest.abs >= 0) {
    judgement.max_abs = largest.abs;
    judgement.max_ulp = std::min(largest.rel, std::numeric_limits<double>::max());
  }
  if (evidence.count() > 0) {
    judgement.faults.push_back(values_fault(evidence, criterion, pair));
  } else if (std::optional<Fault> fault = statistical_fault_of(pair, standard)) {
    judgement.faults.push_back(std::move(*fault));
  }
  if (pair.swept != nullptr) {
    add_sweep_measures({pair.label, *pair.swept, got, criterion, checked, evidence.indices()},
                       judgement);
  }
  return judgement;
}

// Other wrong shapes have been reported before any values were looked at.
std::vector<std::string> diagnose_count(const Shape& expected, const Shape& got) {
  if (expected.size() != got.size() || expected == got) return {};
  const auto [right, found] = std::ranges::mismatch(expected, got);
  return {fmt::format("a wrong count: it found {}, where the data has {}", *found, *right)};
}

Judgement verify_tensor(const TensorPair& pair, const Standard& standard) {
  const TensorType& type = pair.expected->values().type();
  if (std::optional<Fault> fault = check_type(type, pair.got->type(), pair.label)) {
    fault->diagnosis = diagnose_count(type.shape, pair.got->shape());
    return {{std::move(*fault)}, {unreached(pair.label, type)}};
  }
  const Distribution* law = pair.expected->distribution();
  if (law == nullptr) return verify_elements(pair, standard);
  Judgement judgement;
  if (law->kind == Distribution::Kind::zero_or_not) judgement = verify_elements(pair, standard);
  if (judgement.faults.empty()) judgement.merge(verify_distribution(pair));
  return judgement;
}

Judgement verify_all(const Comparison& comparison, const Standard& standard) {
  Judgement judgement;
  for (const TensorPair& pair : comparison.tensors) {
    if (pair.got != nullptr) judgement.merge(verify_tensor(pair, standard));
  }
  if (!judgement.faults.empty()) return judgement;
  if (std::optional<Fault> fault = check_balances(comparison, standard))
    judgement.faults.push_back(std::move(*fault));
  return judgement;
}

}  // namespace

Judgement verify(const Comparison& comparison, const Standard& standard) {
  Judgement judgement = verify_all(comparison, standard);
  const auto is_right = [&](const Standard& other) {
    return verify_all(comparison, other).faults.empty();
  };
  name_convention(comparison, standard, is_right, judgement);
  return judgement;
}

TensorCoverage unreached(std::string label, const TensorType& type) {
  TensorCoverage tensor{std::move(label)};
  if (const int64_t count = element_count(type.shape); count > 0)
    tensor.coverage.waived.emplace(name_of(Waiver::unreached), count);
  return tensor;
}

}  // namespace opconform
