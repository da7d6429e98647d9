#include "core/verify/balances.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace opconform {
namespace {

using Criteria = std::vector<std::optional<Criterion>>;

// Without these conventions, other elements may tie, and a group has no known total.
bool moves_gradients(const Comparison& comparison, const Standard& standard) {
  const auto moves = [&](const Departure& departure) {
    return departure.convention != Convention::gradient_at_kink &&
           departure.convention != Convention::gradient_at_tie &&
           standard.open_conventions.contains(departure.convention);
  };
  return std::ranges::any_of(comparison.tensors, [&](const TensorPair& pair) {
    return pair.got != nullptr && std::ranges::any_of(pair.expected->departures(), moves);
  });
}

// Nothing if some member is not there, or is waived.
std::optional<Bounded> total_of(const Balance& balance, const Comparison& comparison,
                                const Criteria& criteria, const Standard& standard) {
  Bounded total{0, balance.total.error, nullptr};
  for (const auto& [tensor, index] : balance.members) {
    if (tensor >= criteria.size() || !criteria[tensor] || criteria[tensor]->waiver(index))
      return std::nullopt;
    const Tensor& got = *comparison.tensors[tensor].got;
    total.value += got[index];
    if (!got.is_floating()) continue;
    // A share is a quotient, rounded in the compute type and again when it is stored.
    total.error += criteria[tensor]->judge(index, got).allowed +
                   format_of(got.dtype()).ulp(got[index]) / 2 +
                   4 * standard.arithmetic.compute.unit_roundoff() * std::abs(got[index]);
  }
  return total;
}

Fault unkept(const Balance& balance, const Bounded& total, const Comparison& comparison) {
  const auto& [tensor, index] = balance.members.front();
  const TensorPair& pair = comparison.tensors[tensor];
  const Index first = coordinates(pair.got->shape(), index);
  return {"values",
          pair.label,
          fmt::format("the {} elements that tie with {} add up to {:.9g}, not {:.9g}",
                      balance.members.size(), to_string(first), total.value, balance.total.value),
          std::ssize(balance.members),
          pair.got->size(),
          {{first, balance.total.value, total.value, total.error}}};
}

}  // namespace

std::optional<Fault> check_balances(const Comparison& comparison, const Standard& standard) {
  // Flushing or narrowing makes ties of its own, and then the shares add up otherwise.
  const bool is_ambiguous = std::ranges::any_of(
      comparison.tensors, [](const TensorPair& pair) { return !pair.alternatives.empty(); });
  // Where the conventions bind, each share has been checked on its own.
  const bool is_settled = standard.strict && standard.open_conventions.empty();
  if (is_settled || comparison.balances.empty() || is_ambiguous ||
      moves_gradients(comparison, standard))
    return std::nullopt;
  Criteria criteria(comparison.tensors.size());
  for (size_t i = 0; i < criteria.size(); ++i) {
    const TensorPair& pair = comparison.tensors[i];
    if (pair.got != nullptr) criteria[i].emplace(*pair.expected, standard);
  }
  for (const Balance& balance : comparison.balances) {
    const std::optional<Bounded> total = total_of(balance, comparison, criteria, standard);
    if (total && std::abs(total->value - balance.total.value) > total->error)
      return unkept(balance, *total, comparison);
  }
  return std::nullopt;
}

}  // namespace opconform
