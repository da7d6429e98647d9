#include "core/verify/lenient.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {
namespace {

LeniencySet among(const std::vector<Leniency>& offered, LeniencySet allowed) {
  LeniencySet set;
  for (const Leniency leniency : offered) {
    if (allowed.has(leniency)) set.add(leniency);
  }
  return set;
}

// For results that have a fault without any leniency.
Judgement with_fewest(LeniencySet granted, const VerifyWith& verify_with) {
  Judgement judgement = verify_with(granted);
  if (!judgement.faults.empty()) return judgement;
  for (const LeniencyRow& row : all_leniencies) {
    LeniencySet fewer = granted;
    fewer.remove(row.leniency);
    if (fewer == granted || fewer == LeniencySet()) continue;
    if (Judgement tighter = verify_with(fewer); tighter.faults.empty()) {
      granted = fewer;
      judgement = std::move(tighter);
    }
  }
  judgement.leniencies = granted;
  return judgement;
}

}  // namespace

Judgement verify_leniently(const std::vector<Leniency>& offered, LeniencySet allowed,
                           const VerifyWith& verify_with) {
  Judgement judgement = verify_with({});
  const LeniencySet granted = among(offered, allowed);
  if (!judgement.faults.empty() && granted != LeniencySet())
    judgement = with_fewest(granted, verify_with);

  const LeniencySet possible = among(offered, LeniencySet::all());
  if (judgement.faults.empty() || possible == granted) return judgement;
  if (const Judgement lenient = with_fewest(possible, verify_with); lenient.faults.empty()) {
    judgement.faults.front().diagnosis.push_back(
        fmt::format("within the leniency {}, which is switched off",
                    fmt::join(names_of(lenient.leniencies), " and ")));
  }
  return judgement;
}

}  // namespace opconform
