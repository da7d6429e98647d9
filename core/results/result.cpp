#include "core/results/result.hpp"

#include <cmath>

#include <fmt/format.h>

namespace opconform {

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, all_verdicts.size()> names{
      "pass",  "fail",         "error",       "crash",  "timeout",
      "flaky", "inconclusive", "unsupported", "invalid"};
  return names.at(static_cast<size_t>(verdict));
}

void overrule(Result& result, Verdict verdict) {
  result.verdict = verdict;
  if (verdict != Verdict::fail) result.convention.clear();
  std::optional<Verdict>& direction = result.stage == "backward" ? result.backward : result.forward;
  if (direction) direction = verdict;
  if (!result.coverage) result.coverage.emplace();
}

std::string summary_of(const Fault& fault) {
  std::string text = fault.tensor + ": " + fault.message;
  for (const std::string& clue : fault.diagnosis) text += "; " + clue;
  return text;
}

std::string to_string(const Scalar& value, const Scalar& other) {
  const double* real = std::get_if<double>(&value);
  if (real == nullptr) return std::visit([](auto number) { return std::to_string(number); }, value);
  if (std::isnan(*real)) return "nan";
  std::string text = fmt::format("{:.9g}", *real);
  const double* beside = std::get_if<double>(&other);
  if (beside != nullptr && *beside != *real && fmt::format("{:.9g}", *beside) == text) {
    return fmt::format("{}", *real);
  }
  return text;
}

}  // namespace opconform
