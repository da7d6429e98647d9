#include "core/results/symptom.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

namespace opconform {
namespace {

// Another order of summation moves an error by less, and other data by less than the second.
constexpr double clearly = 4;
constexpr double clearly_on_other_data = 16;
// On other data, so many more elements may be wrong by chance.
constexpr double few_elements = 8;

double as_real(const Scalar& value) {
  return std::visit([](auto number) { return static_cast<double>(number); }, value);
}

// For a fault of which only the worst elements are on record, as in a report of an early release.
std::vector<Symptom> symptoms_of_worst(const Fault& fault, double share) {
  std::map<std::string_view, Symptom> by_kind;
  for (const WrongElement& element : fault.worst) {
    const double expected = as_real(element.expected);
    const double error = std::abs(as_real(element.got) - expected);
    const std::string_view kind = kind_of_error(expected, as_real(element.got));
    Symptom& symptom =
        by_kind.try_emplace(kind, Symptom{std::string(kind), fault.tensor, share}).first->second;
    if (kind == "values") symptom.abs = std::max(symptom.abs.value_or(0), error);
  }
  // NaN and infinities rank first, and may have left no room for the rest.
  if (fault.wrong > std::ssize(fault.worst) || by_kind.empty())
    by_kind.try_emplace("values", Symptom{"values", fault.tensor, share});
  std::vector<Symptom> symptoms;
  symptoms.reserve(by_kind.size());
  for (auto& [kind, symptom] : by_kind) symptoms.push_back(std::move(symptom));
  return symptoms;
}

std::vector<Symptom> symptoms_of(const Fault& fault) {
  if (fault.total == 0) return {{fault.kind, fault.tensor}};
  const auto share_of = [&](int64_t count) {
    return static_cast<double>(count) / static_cast<double>(fault.total);
  };
  if (fault.kind != "values") return {{fault.kind, fault.tensor, share_of(fault.wrong)}};
  if (fault.wrong_by_kind.empty()) return symptoms_of_worst(fault, share_of(fault.wrong));
  std::vector<Symptom> symptoms;
  for (const auto& [kind, count] : fault.wrong_by_kind) {
    Symptom& symptom = symptoms.emplace_back(Symptom{kind, fault.tensor, share_of(count)});
    if (kind != "values" || !fault.size) continue;
    symptom.abs = fault.size->abs;
    symptom.rel = fault.size->rel;
  }
  return symptoms;
}

bool is_about(const Symptom& known, const Symptom& seen) {
  return known.kind == seen.kind && (known.where.empty() || known.where == seen.where);
}

double element_count(const Result& result, const Symptom& seen) {
  const auto fault = std::ranges::find(result.faults, seen.where, &Fault::tensor);
  return fault == result.faults.end() ? 0 : static_cast<double>(fault->total);
}

std::optional<std::string> wider(const Symptom& known, const Symptom& seen, double elements,
                                 Data data) {
  if (!known.share || !seen.share) return std::nullopt;
  const double luck = data == Data::same ? 0 : few_elements;
  if (*seen.share * elements <= clearly * *known.share * elements + luck) return std::nullopt;
  return fmt::format("{} has {:.3g}% of its elements wrong, where {:.3g}% is known", seen.where,
                     100 * *seen.share, 100 * *known.share);
}

std::optional<std::string> larger(const Symptom& known, const Symptom& seen, Data data) {
  // Nothing where one side lacks the measure.
  const auto grew = [&](std::optional<double> was,
                        std::optional<double> is) -> std::optional<bool> {
    if (!was || !is) return std::nullopt;
    return *is > (data == Data::same ? clearly : clearly_on_other_data) * *was;
  };
  const std::optional<bool> abs = grew(known.abs, seen.abs);
  const std::optional<bool> rel = grew(known.rel, seen.rel);
  // On other data an offset keeps its absolute size and a factor its relative one, so one measure
  // alone may grow by chance.
  const bool has_grown =
      (abs == true || rel == true) && (data == Data::same || (abs != false && rel != false));
  if (!has_grown) return std::nullopt;
  if (abs == true)
    return fmt::format("{} is off by {:.3g}, where {:.3g} is known", seen.where, *seen.abs,
                       *known.abs);
  return fmt::format("{} is off by {:.3g} of its values, where {:.3g} is known", seen.where,
                     *seen.rel, *known.rel);
}

std::optional<std::string> growth(const Symptom& known, const Symptom& seen, double elements,
                                  Data data) {
  std::optional<std::string> how = larger(known, seen, data);
  return how ? how : wider(known, seen, elements, data);
}

}  // namespace

std::string_view kind_of_error(double expected, double got) {
  if (std::isnan(expected)) return "lost_nan";
  if (std::isnan(got)) return "nan";
  if (std::isinf(expected)) return "lost_infinity";
  return std::isinf(got) ? "infinity" : "values";
}

std::vector<Symptom> symptoms_of(const Result& result) {
  std::vector<Symptom> symptoms;
  if (!is_finding(result.verdict)) return symptoms;
  for (const Fault& fault : result.faults)
    std::ranges::move(symptoms_of(fault), std::back_inserter(symptoms));
  const auto add_unless_told = [&](Verdict verdict, const char* direction) {
    const bool is_told =
        (verdict == Verdict::fail || verdict == Verdict::flaky) && !symptoms.empty();
    if (is_finding(verdict) && !is_told)
      symptoms.push_back({std::string(name_of(verdict)), direction});
  };
  if (result.forward && result.backward) {
    add_unless_told(*result.forward, "forward");
    add_unless_told(*result.backward, "backward");
  } else {
    add_unless_told(result.verdict, result.stage == "backward" ? "backward" : "forward");
  }
  return symptoms;
}

std::optional<std::string> excess_over(const std::vector<Symptom>& known, const Result& result,
                                       Data data) {
  for (const Symptom& seen : symptoms_of(result)) {
    std::optional<std::string> excess =
        fmt::format("{} has a new kind of fault, {}", seen.where, seen.kind);
    for (const Symptom& listed : known) {
      if (excess && is_about(listed, seen))
        excess = growth(listed, seen, element_count(result, seen), data);
    }
    if (excess) return excess;
  }
  return std::nullopt;
}

bool overstates(const std::vector<Symptom>& known, const Result& result) {
  const std::vector<Symptom> all_seen = symptoms_of(result);
  return std::ranges::any_of(known, [&](const Symptom& listed) {
    return std::ranges::none_of(all_seen, [&](const Symptom& seen) {
      return is_about(listed, seen) &&
             !growth(seen, listed, element_count(result, seen), Data::same);
    });
  });
}

}  // namespace opconform
