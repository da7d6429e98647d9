#include "core/audit/sensitivity.hpp"

#include <algorithm>
#include <cmath>

namespace opconform::audit {
namespace {

double least_in_tensor(const TensorPair& pair, const Standard& standard) {
  const Distribution* law = pair.expected->distribution();
  if (law != nullptr && law->kind != Distribution::Kind::zero_or_not) return infinity;
  const Criterion criterion(*pair.expected, standard, pair.typed);
  const Tensor& values = pair.expected->values();
  const FloatFormat storage = format_of(values.dtype());
  double least = infinity;
  for (int64_t i = 0; i < values.size(); ++i) {
    const double size = std::abs(values[i]);
    // Near the end of the range a result may be an infinity, whatever its error.
    const bool binds = size >= storage.min_normal() && size <= storage.max() / 2 &&
                       !criterion.waiver(i) && !criterion.has_leeway(i);
    if (!binds) continue;
    // An exact match is with the rounded value, and a typed value may differ from the true one.
    const double accepted = std::max(criterion.judge(i, values).allowed, storage.ulp(size) / 2) +
                            std::abs(criterion.expected()[i] - values[i]);
    const double rounding = storage.ulp(size + accepted + storage.ulp(size)) / 2;
    least = std::min(least, (accepted + rounding) / size);
  }
  return least;
}

}  // namespace

std::optional<double> least_caught_error(const Comparison& comparison, const Standard& standard) {
  double least = infinity;
  for (const TensorPair& pair : comparison.tensors) {
    if (pair.got != nullptr && pair.got->is_floating())
      least = std::min(least, least_in_tensor(pair, standard));
  }
  return least < infinity ? std::optional(least) : std::nullopt;
}

void SensitivityTable::add(const std::string& op, Precision precision, bool is_backward,
                           const std::string& case_name, double least) {
  Cases& cases = cases_[{op, precision, is_backward}];
  cases.errors.push_back(least);
  cases.best = std::min(cases.best, {least, case_name});
}

std::vector<Sensitivity> SensitivityTable::rows() const {
  std::vector<Sensitivity> rows;
  for (const auto& [key, cases] : cases_) {
    std::vector<double> errors = cases.errors;
    std::ranges::sort(errors);
    const auto& [op, precision, is_backward] = key;
    rows.push_back({op, precision, is_backward, cases.best.first, cases.best.second,
                    errors[(errors.size() - 1) / 2]});
  }
  return rows;
}

}  // namespace opconform::audit
