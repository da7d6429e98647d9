#include "core/expect/refresh.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/format.h>

#include "core/cases/names.hpp"
#include "core/results/expectations.hpp"
#include "core/results/glob.hpp"
#include "core/results/report_folder.hpp"

namespace opconform {
namespace {

// More digits would change the file with every compiler, and say no more.
std::optional<double> to_two_digits(std::optional<double> value) {
  if (!value || !std::isnormal(*value)) return value;
  return std::strtod(fmt::format("{:.1e}", *value).c_str(), nullptr);
}

std::vector<Symptom> listed_symptoms(const Result& result) {
  std::vector<Symptom> symptoms = symptoms_of(result);
  for (Symptom& symptom : symptoms) {
    for (std::optional<double>* figure : {&symptom.share, &symptom.abs, &symptom.rel})
      *figure = to_two_digits(*figure);
  }
  return symptoms;
}

std::vector<std::string> precisions_of(const KnownFinding& entry) {
  std::vector<std::string> names = entry.precisions;
  for (size_t i = 0; entry.precisions.empty() && i < all_precisions.size(); ++i)
    names.emplace_back(name_of(all_precisions.at(i)));
  return names;
}

// Neighbours that differ only in their precision become one.
std::vector<KnownFinding> joined_by_precision(std::vector<KnownFinding> entries) {
  // The order of results.jsonl changes from run to run, and the file should not.
  std::ranges::sort(entries, {}, [](const KnownFinding& entry) {
    return std::pair(entry.case_glob, parse_precision(entry.precisions.front()));
  });
  std::vector<KnownFinding> joined;
  for (KnownFinding& entry : entries) {
    const std::string precision = entry.precisions.front();
    if (!joined.empty()) entry.precisions = joined.back().precisions;
    if (joined.empty() || entry != joined.back())
      joined.emplace_back(std::move(entry)).precisions = {};
    joined.back().precisions.push_back(precision);
  }
  for (KnownFinding& entry : joined) {
    if (entry.precisions.size() == all_precisions.size()) entry.precisions.clear();
  }
  return joined;
}

class Refresher {
 public:
  Refresher(const std::vector<KnownFinding>& entries, std::filesystem::path folder,
            const RefreshSettings& settings)
      : folder_(std::move(folder)),
        settings_(settings),
        run_(read_run_record(folder_)),
        review_(Expectations(entries, day_of(run_), run_.seed)) {}

  Refresh run() && {
    for_each_own_result([&](const Result& result) { review_.add(result); });
    for (size_t i = 0; i < old().entries().size(); ++i) keep_or_drop(i);
    std::vector<KnownFinding> added;
    for_each_own_result([&](const Result& result) {
      if (auto entry = entry_if_unlisted(result)) added.push_back(std::move(*entry));
    });
    added = joined_by_precision(std::move(added));
    refresh_.added = std::ssize(added);
    std::ranges::move(added, std::back_inserter(refresh_.entries));
    refresh_.expired = std::ranges::count_if(
        refresh_.entries, [&](const auto& entry) { return has_expired(entry, day_of(run_)); });
    return std::move(refresh_);
  }

 private:
  const Expectations& old() const { return review_.expectations(); }

  void for_each_own_result(const std::function<void(const Result&)>& visit) const {
    for_each_result(folder_, [&](const Result& result) {
      if (result.plugin == settings_.plugin && result.precision) visit(result);
    });
  }

  bool tried_cases_of(const KnownFinding& entry, const EntryUse& use) const {
    const bool has_cases =
        is_whole(run_) || (run_.complete && names_one_case(entry) && use.results > 0);
    return has_cases && use.not_run == 0 && ran_all_of(run_, {.plugin = entry.plugin});
  }

  std::vector<std::string> untried_precisions(const KnownFinding& entry) const {
    std::vector<std::string> names = precisions_of(entry);
    std::erase_if(names,
                  [&](const auto& name) { return std::ranges::count(run_.precisions, name) > 0; });
    return names;
  }

  bool is_outdated(const KnownFinding& entry, const EntryUse& use) const {
    if (use.results == 0) return settings_.prune;
    if (std::ranges::count(entry.verdicts, Verdict::flaky) > 0) return false;
    return entry.symptoms.empty() || use.findings == 0 || use.unexpected_passes > 0 ||
           (names_one_case(entry) && use.misfits > 0);
  }

  void keep_or_drop(size_t index) {
    const KnownFinding& entry = old().entries()[index];
    const EntryUse& use = review_.uses()[index];
    KnownFinding rest = entry;
    rest.precisions = untried_precisions(entry);
    const bool is_kept = settings_.keeps || !is_outdated(entry, use) ||
                         !tried_cases_of(entry, use) ||
                         (use.findings == 0 && !rest.precisions.empty());
    is_kept_.push_back(is_kept);
    if (is_kept) {
      refresh_.entries.push_back(entry);
      refresh_.unmatched += use.results == 0 ? 1 : 0;
      return;
    }
    (use.findings > 0 ? refresh_.replaced : refresh_.dropped).push_back(entry);
    if (!rest.precisions.empty()) refresh_.entries.push_back(std::move(rest));
  }

  std::optional<KnownFinding> entry_if_unlisted(const Result& result) const {
    if (!is_finding(result.verdict)) return std::nullopt;
    const KnownFinding* origin = nullptr;
    for (const size_t i : old().about(result)) {
      const Standing standing = old().standing_of(result, i);
      if (is_kept_[i] && (standing == Standing::known || standing == Standing::lapsed))
        return std::nullopt;
      // What an entry did not cover may be another bug, which its reason does not explain.
      if (origin == nullptr && !is_kept_[i] && standing != Standing::exceeded)
        origin = &old().entries()[i];
    }
    return entry_for(result, origin);
  }

  KnownFinding entry_for(const Result& result, const KnownFinding* origin) const {
    KnownFinding entry{.plugin = origin != nullptr ? origin->plugin : "",
                       .case_glob = result.case_name,
                       .is_literal = has_wildcard(result.case_name),
                       .op = result.op,
                       .precisions = {*result.precision},
                       .message_glob = origin != nullptr ? origin->message_glob : "",
                       .verdicts = {result.verdict},
                       .symptoms = listed_symptoms(result)};
    // A report without coverage is of an early release, and gives the sizes only roughly.
    if (result.verdict == Verdict::fail && result.coverage) entry.seed = run_.seed;
    const Excuse unexplained{"not yet explained: " + result.message};
    const Excuse own = settings_.reason.empty() ? unexplained : Excuse{settings_.reason};
    const bool is_of_other_data = result.expected && result.as_known_with_seed;
    entry.excuse = origin != nullptr ? origin->excuse : (is_of_other_data ? *result.expected : own);
    return entry;
  }

  std::filesystem::path folder_;
  const RefreshSettings& settings_;
  RunRecord run_;
  ExpectationReview review_;
  std::vector<bool> is_kept_;
  Refresh refresh_;
};

}  // namespace

Refresh refresh_expectations(const std::vector<KnownFinding>& entries,
                             const std::filesystem::path& folder, const RefreshSettings& settings) {
  return Refresher(entries, folder, settings).run();
}

}  // namespace opconform
