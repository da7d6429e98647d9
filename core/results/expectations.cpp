#include "core/results/expectations.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {
namespace {

bool lists(const KnownFinding& entry, Verdict verdict) {
  return std::ranges::count(entry.verdicts, verdict) > 0;
}

// An entry that names one case was looked up by that name.
bool is_about(const KnownFinding& entry, const Result& result) {
  return (entry.plugin.empty() || entry.plugin == *result.plugin) &&
         (entry.op.empty() || entry.op == result.op ||
          std::ranges::count(result.ops, entry.op) > 0) &&
         (entry.precisions.empty() ||
          std::ranges::count(entry.precisions, *result.precision) > 0) &&
         (entry.case_glob.empty() || entry.is_literal ||
          matches_glob(entry.case_glob, result.case_name)) &&
         (entry.message_glob.empty() || matches_glob(entry.message_glob, result.message));
}

}  // namespace

Expectations::Expectations(std::vector<KnownFinding> entries, std::string day, uint64_t seed)
    : entries_(std::move(entries)), day_(std::move(day)), seed_(seed) {
  for (size_t i = 0; i < entries_.size(); ++i) {
    const KnownFinding& entry = entries_[i];
    (names_one_case(entry) ? by_name_[entry.case_glob] : globs_).push_back(i);
    if (entry.seed && !has_expired(entry, day_)) add_to_families(i);
  }
}

void Expectations::add_to_families(size_t entry) {
  const KnownFinding& known = entries_[entry];
  const std::vector<std::string> all{"fp32", "fp16", "bf16"};
  for (const std::string& precision : known.precisions.empty() ? all : known.precisions) {
    std::vector<Symptom>& largest =
        families_.try_emplace({known.plugin, known.op, precision}, Family{entry})
            .first->second.symptoms;
    for (const Symptom& symptom : known.symptoms) {
      auto same = std::ranges::find(largest, symptom.kind, &Symptom::kind);
      if (same == largest.end()) same = largest.insert(same, {symptom.kind});
      same->abs = std::max(same->abs, symptom.abs);
      same->rel = std::max(same->rel, symptom.rel);
    }
  }
}

std::optional<size_t> Expectations::kin_of(const Result& result) const {
  if (result.verdict != Verdict::fail || !result.plugin || !result.precision) return std::nullopt;
  auto family = families_.find({*result.plugin, result.op, *result.precision});
  if (family == families_.end()) family = families_.find({"", result.op, *result.precision});
  if (family == families_.end() || excess_over(family->second.symptoms, result, Data::other))
    return std::nullopt;
  for (const size_t i : about(result)) {
    if (entries_[i].seed) return has_expired(entries_[i], day_) ? std::nullopt : std::optional(i);
  }
  return family->second.first_entry;
}

std::optional<uint64_t> Expectations::seed_to_retry(const Result& result) const {
  const std::optional<size_t> kin = kin_of(result);
  const auto excuses = [&](size_t i) { return standing_of(result, i) == Standing::known; };
  if (!kin || has_same_data(*kin) || std::ranges::any_of(about(result), excuses))
    return std::nullopt;
  return entries_[*kin].seed;
}

bool Expectations::is_as_listed(const Result& retried, uint64_t seed) const {
  std::vector<size_t> listed = about(retried);
  std::erase_if(listed, [&](size_t i) { return entries_[i].seed != seed; });
  if (listed.empty())
    return retried.verdict == Verdict::pass || retried.verdict == Verdict::inconclusive;
  return std::ranges::any_of(listed, [&](size_t i) {
    return lists(entries_[i], retried.verdict) &&
           !excess_over(entries_[i].symptoms, retried, Data::same);
  });
}

Standing Expectations::standing_of(const Result& result, size_t entry) const {
  const KnownFinding& known = entries_[entry];
  if (result.verdict == Verdict::pass) {
    // What is flaky passes on most nights, and a gradient that is declined has not been fixed.
    const bool proves_nothing = lists(known, Verdict::flaky) || is_forward_only(result);
    return proves_nothing ? Standing::as_found : Standing::unexpected_pass;
  }
  if (!is_finding(result.verdict) || !lists(known, result.verdict)) return Standing::as_found;
  if (excess(result, entry)) return Standing::exceeded;
  return has_expired(known, day_) ? Standing::lapsed : Standing::known;
}

std::optional<std::string> Expectations::excess(const Result& result, size_t entry) const {
  const KnownFinding& known = entries_[entry];
  if (known.symptoms.empty()) return std::nullopt;
  return excess_over(known.symptoms, result, has_same_data(entry) ? Data::same : Data::other);
}

std::vector<size_t> Expectations::about(const Result& result) const {
  std::vector<size_t> found;
  if (!result.plugin || !result.precision) return found;
  const auto takes = [&](size_t i) { return is_about(entries_[i], result); };
  std::ranges::copy_if(globs_, std::back_inserter(found), takes);
  if (const auto named = by_name_.find(result.case_name); named != by_name_.end())
    std::ranges::copy_if(named->second, std::back_inserter(found), takes);
  std::ranges::sort(found);
  return found;
}

void Expectations::mark(Result& result) const {
  result.expected.reset();
  result.beyond_known.clear();
  result.unexpected_pass = false;
  for (const size_t i : about(result)) {
    const Standing standing = standing_of(result, i);
    if (standing == Standing::known && !result.expected) result.expected = entries_[i].excuse;
    if (standing == Standing::exceeded && result.beyond_known.empty())
      result.beyond_known = fmt::format("{} ({})", excess(result, i).value(), entries_[i].place);
    if (standing == Standing::unexpected_pass) result.unexpected_pass = true;
  }
  if (!result.expected && result.as_known_with_seed) {
    if (const std::optional<size_t> kin = kin_of(result)) result.expected = entries_[*kin].excuse;
  }
  if (result.expected) result.beyond_known.clear();
}

void ExpectationReview::add(const Result& result) {
  for (const size_t i : expectations_.about(result)) {
    EntryUse& use = uses_[i];
    ++use.results;
    use.not_run += result.not_run ? 1 : 0;
    const Standing standing = expectations_.standing_of(result, i);
    if (standing == Standing::unexpected_pass && use.unexpected_passes++ == 0)
      use.first_pass = result.case_name + ", " + *result.precision;
    if (standing == Standing::unexpected_pass || standing == Standing::as_found) continue;
    ++use.findings;
    const bool is_overstated =
        expectations_.has_same_data(i) && overstates(expectations_.entries()[i].symptoms, result);
    use.misfits += standing == Standing::exceeded || is_overstated ? 1 : 0;
  }
}

std::vector<std::string> ExpectationReview::notices(const RunRecord& run) const {
  std::vector<std::string> lines;
  int64_t unlimited = 0;
  for (size_t i = 0; i < uses_.size(); ++i) {
    const KnownFinding& entry = expectations_.entries()[i];
    const EntryUse& use = uses_[i];
    const auto tell = [&](std::string_view kind, const std::string& what) {
      lines.push_back(fmt::format("{}: {}: {} {}", kind, entry.place, subject_of(entry), what));
    };
    if (has_expired(entry, expectations_.day())) {
      tell("expired entry",
           fmt::format("ended on {}, and no longer excuses its {} finding{}", entry.excuse.expires,
                       use.findings, use.findings == 1 ? "" : "s"));
    }
    unlimited += entry.symptoms.empty() && use.findings > 0 && lists(entry, Verdict::fail) ? 1 : 0;
    const bool is_idle = use.findings == 0 && (use.results == 0 || !lists(entry, Verdict::flaky));
    if (use.unexpected_passes > 0) {
      tell("unexpected pass", fmt::format("passes in {} of its {} results, first {}",
                                          use.unexpected_passes, use.results, use.first_pass));
    } else if (is_idle && use.not_run == 0 && is_whole(run) && ran_all_of(run, entry)) {
      tell("stale entry", use.results == 0 ? "matches no result" : "excuses none of its results");
    }
  }
  if (unlimited > 0) {
    lines.push_back(
        fmt::format(R"(entries without "faults": {}, which would excuse a new bug too; )"
                    "opconform expect narrows them",
                    unlimited));
  }
  return lines;
}

bool is_whole(const RunRecord& run) {
  return run.complete && run.selection.empty() && (!run.shard || run.shard->count == 1);
}

bool ran_all_of(const RunRecord& run, const KnownFinding& entry) {
  const auto is_its_plugin = [&](const PluginRecord& plugin) {
    return plugin.state == PluginState::ready &&
           (entry.plugin.empty() || entry.plugin == plugin.label);
  };
  const auto was_run = [&](const std::string& precision) {
    return std::ranges::count(run.precisions, precision) > 0;
  };
  return std::ranges::any_of(run.plugins, is_its_plugin) &&
         std::ranges::all_of(entry.precisions, was_run);
}

std::string subject_of(const KnownFinding& entry) {
  std::vector<std::string> limits = entry.precisions;
  if (!entry.op.empty()) limits.insert(limits.begin(), entry.op);
  const std::string cases = entry.case_glob.empty() ? "*" : entry.case_glob;
  return limits.empty() ? cases : fmt::format("{} ({})", cases, fmt::join(limits, ", "));
}

std::string to_string(const Excuse& excuse) {
  return excuse.reason + (excuse.link.empty() ? "" : " (" + excuse.link + ")") +
         (excuse.expires.empty() ? "" : ", until " + excuse.expires);
}

}  // namespace opconform
