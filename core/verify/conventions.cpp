#include "core/verify/conventions.hpp"

#include <fmt/format.h>

namespace opconform {
namespace {

std::set<Convention> conventions_that_bind(const Comparison& comparison, const Standard& standard) {
  std::set<Convention> met;
  if (standard.strict) met.insert(Convention::sign_of_zero);
  for (const TensorPair& pair : comparison.tensors) {
    if (pair.got == nullptr) continue;
    for (const Departure& departure : pair.expected->departures()) met.insert(departure.convention);
  }
  for (const Convention open : standard.open_conventions) met.erase(open);
  return met;
}

}  // namespace

void name_convention(const Comparison& comparison, const Standard& standard,
                     const IsRight& is_right, Judgement& judgement) {
  if (judgement.faults.empty()) return;
  const std::set<Convention> binding = conventions_that_bind(comparison, standard);
  Standard opened = standard;
  opened.open_conventions.insert(binding.begin(), binding.end());
  if (binding.empty() || !is_right(opened)) return;
  for (const Convention convention : binding) {
    opened.open_conventions.erase(convention);
    if (convention != *binding.rbegin() && is_right(opened)) continue;
    const ConventionRow& row = row_of(convention);
    for (Fault& fault : judgement.faults) {
      fault.convention = row.name;
      fault.diagnosis.push_back(
          fmt::format("breaks only the convention {}, from {}, which --profile onnx leaves open",
                      row.name, row.source));
    }
    return;
  }
}

}  // namespace opconform
