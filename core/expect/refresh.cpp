#include "core/expect/refresh.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "core/cases/case.hpp"
#include "core/results/expectations.hpp"
#include "core/results/glob.hpp"
#include "core/results/report_folder.hpp"

namespace opconform {
namespace {

// A glob also excuses the cases that are added under it later, so a few are better listed by name.
constexpr int64_t fewest_for_glob = 4;

// Findings that may share an entry: their verdict, and the old entry whose reason they take over.
using Kinship = std::pair<Verdict, std::optional<size_t>>;

struct Unlisted {
  std::string case_name;
  std::string precision;
  Kinship kinship;
};

// The results at one precision whose names start alike.
struct Family {
  int64_t tried = 0;
  std::map<Kinship, int64_t> unlisted;
};

// "a/", then "a/b/", for "a/b/c".
std::vector<std::string> prefixes_of(const std::string& name) {
  std::vector<std::string> prefixes;
  for (size_t end = 0; (end = name.find('/', end)) != std::string::npos;)
    prefixes.push_back(name.substr(0, ++end));
  return prefixes;
}

// Globs have no escape, and `?` is the narrowest that matches a star.
std::string as_glob(std::string name) {
  std::ranges::replace(name, '*', '?');
  return name;
}

class Refresher {
 public:
  Refresher(const std::vector<KnownFinding>& entries, std::filesystem::path folder,
            const RefreshSettings& settings)
      : folder_(std::move(folder)),
        settings_(settings),
        run_(read_run_record(folder_)),
        review_(Expectations(entries, day_of(run_))) {}

  Refresh run() && {
    for_each_own_result([&](const Result& result) { review_.add(result); });
    for (size_t i = 0; i < old_entries().size(); ++i) keep_or_drop(i);
    for_each_own_result([&](const Result& result) { note_if_unlisted(result); });
    if (is_whole(run_)) count_families();
    add_entries();
    return std::move(refresh_);
  }

 private:
  const std::vector<KnownFinding>& old_entries() const { return review_.expectations().entries(); }

  void for_each_own_result(const std::function<void(const Result&)>& visit) const {
    for_each_result(folder_, [&](const Result& result) {
      if (result.plugin == settings_.plugin && result.precision) visit(result);
    });
  }

  bool tried_all_of(const KnownFinding& entry, const EntryUse& use) const {
    const bool names_one_case = !entry.case_glob.empty() && !has_wildcard(entry.case_glob);
    const bool has_cases = is_whole(run_) || (run_.complete && names_one_case && use.results > 0);
    const bool has_precisions =
        !entry.precisions.empty() || run_.precisions.size() == all_precisions.size();
    return has_cases && has_precisions && ran_all_of(run_, entry);
  }

  void keep_or_drop(size_t index) {
    const KnownFinding& entry = old_entries()[index];
    const EntryUse& use = review_.uses()[index];
    const bool is_flake = std::ranges::count(entry.verdicts, Verdict::flaky) > 0;
    const bool is_outdated = use.results == 0
                                 ? settings_.prune
                                 : !is_flake && (use.findings == 0 || use.unexpected_passes > 0);
    const bool is_dropped = is_outdated && tried_all_of(entry, use);
    is_kept_.push_back(!is_dropped);
    (is_dropped ? refresh_.dropped : refresh_.entries).push_back(entry);
    if (!is_dropped && use.results == 0) ++refresh_.unmatched;
  }

  void note_if_unlisted(const Result& result) {
    if (!is_finding(result.verdict)) return;
    std::optional<size_t> origin;
    for (const size_t i : review_.expectations().about(result)) {
      if (is_kept_[i] && std::ranges::count(old_entries()[i].verdicts, result.verdict) > 0) return;
      if (!origin && !is_kept_[i]) origin = i;
    }
    unlisted_.push_back({result.case_name, *result.precision, {result.verdict, origin}});
    if (!origin && settings_.reason.empty())
      messages_.try_emplace({result.case_name, result.verdict}, result.message);
  }

  void count_families() {
    for (const Unlisted& finding : unlisted_) {
      for (const std::string& prefix : prefixes_of(finding.case_name))
        ++families_[{prefix, finding.precision}].unlisted[finding.kinship];
    }
    for_each_own_result([&](const Result& result) {
      if (result.verdict == Verdict::unsupported) return;
      for (const std::string& prefix : prefixes_of(result.case_name)) {
        const auto family = families_.find({prefix, *result.precision});
        if (family != families_.end()) ++family->second.tried;
      }
    });
  }

  // The widest that takes nothing but findings of the same kinship.
  std::string pattern_for(const Unlisted& finding) const {
    for (const std::string& prefix : prefixes_of(finding.case_name)) {
      const auto family = families_.find({prefix, finding.precision});
      if (family == families_.end()) continue;
      const int64_t alike = family->second.unlisted.at(finding.kinship);
      if (alike >= fewest_for_glob && alike == family->second.tried) return as_glob(prefix) + "*";
    }
    return as_glob(finding.case_name);
  }

  KnownFinding entry_for(const Unlisted& finding, const std::string& pattern) const {
    const auto& [verdict, origin] = finding.kinship;
    KnownFinding entry = origin ? old_entries()[*origin] : KnownFinding{};
    entry.case_glob = pattern;
    entry.precisions.clear();
    entry.verdicts = {verdict};
    if (origin) return entry;
    entry.excuse.reason = settings_.reason.empty()
                              ? "not yet explained: " + messages_.at({finding.case_name, verdict})
                              : settings_.reason;
    return entry;
  }

  void add_entries() {
    // The order of results.jsonl changes from run to run, and the file should not.
    std::ranges::sort(unlisted_, {}, &Unlisted::case_name);
    std::map<std::pair<std::string, Kinship>, KnownFinding> added;
    for (const std::string& precision : run_.precisions) {
      for (const Unlisted& finding : unlisted_) {
        if (finding.precision != precision) continue;
        const std::string pattern = pattern_for(finding);
        const auto [place, is_new] = added.try_emplace({pattern, finding.kinship});
        if (is_new) place->second = entry_for(finding, pattern);
        std::vector<std::string>& precisions = place->second.precisions;
        if (precisions.empty() || precisions.back() != precision) precisions.push_back(precision);
      }
    }
    for (auto& [key, entry] : added) {
      if (entry.precisions.size() == all_precisions.size()) entry.precisions.clear();
      refresh_.entries.push_back(std::move(entry));
    }
    refresh_.added = std::ssize(added);
    refresh_.expired = std::ranges::count_if(
        refresh_.entries, [&](const auto& entry) { return has_expired(entry, day_of(run_)); });
  }

  std::filesystem::path folder_;
  const RefreshSettings& settings_;
  RunRecord run_;
  ExpectationReview review_;
  std::vector<bool> is_kept_;
  std::vector<Unlisted> unlisted_;
  std::map<std::pair<std::string, Verdict>, std::string> messages_;
  /// By prefix and precision.
  std::map<std::pair<std::string, std::string>, Family> families_;
  Refresh refresh_;
};

}  // namespace

Refresh refresh_expectations(const std::vector<KnownFinding>& entries,
                             const std::filesystem::path& folder, const RefreshSettings& settings) {
  return Refresher(entries, folder, settings).run();
}

}  // namespace opconform
