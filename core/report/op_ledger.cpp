#include "core/report/op_ledger.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/report/text.hpp"

namespace opconform {

std::pair<Verdict, std::optional<Verdict>> directions_of(const Result& result) {
  if (result.forward && result.backward) return {*result.forward, *result.backward};
  // Older reports say only where a result stopped.
  if (result.stage == "backward" ||
      (result.verdict == Verdict::inconclusive && result.message.starts_with("gradient of")))
    return {Verdict::pass, result.verdict};
  if (result.has_gradients && !needs_attention(result)) return {result.verdict, result.verdict};
  return {result.verdict, std::nullopt};
}

void Standings::add(Verdict verdict, bool was_run) {
  if (!was_run || verdict == Verdict::invalid) {
    ++not_run;
  } else if (is_finding(verdict)) {
    ++failed;
  } else if (verdict == Verdict::pass) {
    ++passed;
  } else {
    ++(verdict == Verdict::unsupported ? declined : inconclusive);
  }
}

Standings& Standings::operator+=(const Standings& other) {
  passed += other.passed;
  failed += other.failed;
  inconclusive += other.inconclusive;
  declined += other.declined;
  not_run += other.not_run;
  return *this;
}

void OpLedger::add(const Result& result) {
  LedgerRow& row = by_op[result.op];
  LedgerCell& cell = row.by_precision[result.precision.value_or("")];
  const auto [forward, backward] = directions_of(result);
  row.results.add(result.verdict, !result.not_run);
  cell.forward.add(forward, !result.not_run);
  if (backward || result.has_gradients)
    cell.backward.add(backward.value_or(forward), backward && !result.not_run);
  cell.max_ulp = std::max(cell.max_ulp, result.max_ulp);
  cell.max_abs = std::max(cell.max_abs, result.max_abs);
  cell.allowance_used = std::max(cell.allowance_used, result.allowance_used);
  if (!is_finding(result.verdict)) return;
  if (result.expected) ++row.known;
  if (!result.convention.empty()) ++row.by_convention;
  std::string example =
      fmt::format("{}, {}: {}", result.case_name, result.precision.value_or(""), result.message);
  if (!row.example.empty() && row.example <= example) return;
  row.example = std::move(example);
  row.example_reason = result.expected ? result.expected->reason : "";
}

Standings OpLedger::results() const {
  Standings sum;
  for (const auto& [op, row] : by_op) sum += row.results;
  return sum;
}

LedgerCell OpLedger::all_ops_in(const std::string& precision) const {
  LedgerCell sum;
  for (const auto& [op, row] : by_op) {
    const auto cell = row.by_precision.find(precision);
    if (cell == row.by_precision.end()) continue;
    sum.forward += cell->second.forward;
    sum.backward += cell->second.backward;
  }
  return sum;
}

}  // namespace opconform
