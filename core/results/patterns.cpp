#include "core/results/patterns.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opconform {
namespace {

// Any one or two cases have something that the others lack.
constexpr int64_t fewest_findings = 3;
constexpr size_t most_traits = 3;
// How often it may happen that some trait separates as well by chance.
constexpr double significance = 0.01;
constexpr const char* precision_feature = "precision ";
constexpr const char* narrow_feature = "a 16-bit precision";

/// A number of results. One case at three precisions is three results, but one piece of evidence.
class Sample {
 public:
  void add(const std::string& precision, int64_t count = 1) { by_precision_[precision] += count; }
  void add(const Sample& other) {
    for (const auto& [precision, count] : other.by_precision_) add(precision, count);
  }
  int64_t results() const {
    int64_t sum = 0;
    for (const auto& [precision, count] : by_precision_) sum += count;
    return sum;
  }
  int64_t cases() const {
    int64_t most = 0;
    for (const auto& [precision, count] : by_precision_) most = std::max(most, count);
    return most;
  }

 private:
  std::map<std::string, int64_t> by_precision_;
};

struct Suspicion {
  Sample findings;
  /// Common to all the findings.
  std::vector<std::string> traits;
  /// The passes that have each subset of those.
  std::map<std::vector<bool>, Sample> passes;
};

// A kernel that mishandles NaN does so in whichever operand has it.
std::vector<std::string> features_of(const Result& result) {
  std::vector<std::string> features = result.traits;
  for (const std::string start : {"NaN in ", "an infinity in ", "subnormals in "}) {
    if (std::ranges::any_of(result.traits, [&](const auto& own) { return own.starts_with(start); }))
      features.push_back(start + "an input");
  }
  for (const std::string& trait : result.traits) {
    if (const size_t end = trait.find(" = "); end != std::string::npos)
      features.push_back(trait.substr(0, end) + " set");
  }
  features.push_back(precision_feature + *result.precision);
  if (*result.precision != "fp32") features.emplace_back(narrow_feature);
  return features;
}

void add_finding(const Result& result, Suspicion& suspicion) {
  const std::vector<std::string> features = features_of(result);
  if (suspicion.findings.results() == 0) suspicion.traits = features;
  suspicion.findings.add(*result.precision);
  // The other nodes of a graph are only company for the one that failed.
  const std::string culprit = node_trait + signs_of(result).op;
  std::erase_if(suspicion.traits, [&](const std::string& trait) {
    return std::ranges::count(features, trait) == 0 ||
           (result.node && trait.starts_with(node_trait) && trait != culprit);
  });
}

void add_pass(const Result& result, Suspicion& suspicion) {
  const std::vector<std::string> features = features_of(result);
  std::vector<bool> held;
  held.reserve(suspicion.traits.size());
  for (const std::string& trait : suspicion.traits)
    held.push_back(std::ranges::count(features, trait) > 0);
  suspicion.passes[held].add(*result.precision);
}

Sample passes_with(const Suspicion& suspicion, std::optional<size_t> trait) {
  Sample sample;
  for (const auto& [held, passes] : suspicion.passes) {
    if (!trait || held[*trait]) sample.add(passes);
  }
  return sample;
}

// Fisher's exact test: the chance that findings which fall at random all have the trait.
double chance_of(int64_t findings, double share_of_passes, int64_t passes) {
  double chance = 1;
  for (int64_t k = 1; k <= findings; ++k) {
    chance *= (share_of_passes * static_cast<double>(passes) + static_cast<double>(k)) /
              static_cast<double>(passes + k);
  }
  return chance;
}

// The cases of one entry of a file tend to have one shape, whatever they are about.
bool is_incidental(const std::string& trait) {
  constexpr std::array starts{"rank ",           "a batch",        "channels not", "an input width",
                              "an output width", "an axis longer", "a zero in",    "strict"};
  return std::ranges::any_of(starts, [&](const char* start) { return trait.starts_with(start); });
}

bool would_explain(const std::string& trait, const Cause& cause) {
  const std::string_view start = cause.sign ? trait_behind(*cause.sign) : "";
  return !start.empty() && trait.starts_with(start);
}

// What is known of a cause rules some traits out. One op's attribute does not explain a bug of
// many.
bool is_plausible(const std::string& trait, const Cause& cause) {
  constexpr size_t many_ops = 5;
  if (!cause.sign || would_explain(trait, cause)) return true;
  if (cause.findings_by_op.size() >= many_ops)
    return trait.starts_with(precision_feature) || trait == narrow_feature;
  return trait_behind(*cause.sign).empty() || !is_incidental(trait);
}

// Of the traits that rule out a fair part of the passes left, and not by chance: one that would
// explain the cause, or else the one that leaves fewest.
std::optional<size_t> best_trait(const Suspicion& suspicion, const Cause& cause) {
  const Sample all = passes_with(suspicion, std::nullopt);
  std::optional<std::tuple<bool, int64_t, size_t>> best;
  for (size_t i = 0; i < suspicion.traits.size(); ++i) {
    const std::string& trait = suspicion.traits[i];
    const int64_t left = passes_with(suspicion, i).results();
    if (4 * left >= 3 * all.results() || !is_plausible(trait, cause)) continue;
    const bool explains = would_explain(trait, cause);
    const double chance =
        chance_of(suspicion.findings.cases(),
                  static_cast<double>(left) / static_cast<double>(all.results()), all.cases());
    // The more traits are tried, the sooner one fits. One that was predicted is tried alone.
    const double tried = explains ? 1 : static_cast<double>(suspicion.traits.size());
    // The node that failed was seen, and not inferred.
    if (chance * tried > significance && !trait.starts_with(node_trait)) continue;
    const std::tuple rank(!explains, is_incidental(trait) ? 2 * left + 1 : left, i);
    if (!best || rank < *best) best = rank;
  }
  return best ? std::optional(std::get<2>(*best)) : std::nullopt;
}

// Most passes must lack the traits, and a good part of what has them must fail: the more, the fewer
// passes lack them, or the likelier they are to be incidental.
bool separates(const Pattern& pattern) {
  const int64_t alike = pattern.passes_with_traits;
  if (2 * alike > pattern.passes) return false;
  if (4 * alike > pattern.passes) return 4 * alike <= pattern.findings;
  return alike <= (std::ranges::all_of(pattern.traits, is_incidental) ? 1 : 4) * pattern.findings;
}

Pattern explain(Pattern pattern, Suspicion suspicion, const Cause& cause) {
  pattern.findings = suspicion.findings.results();
  pattern.passes = pattern.passes_with_traits = passes_with(suspicion, std::nullopt).results();
  while (pattern.findings >= fewest_findings && pattern.traits.size() < most_traits) {
    const std::optional<size_t> best = best_trait(suspicion, cause);
    if (!best) break;
    pattern.traits.push_back(suspicion.traits[*best]);
    pattern.passes_with_traits = passes_with(suspicion, best).results();
    std::erase_if(suspicion.passes, [&](const auto& entry) { return !entry.first[*best]; });
  }
  if (!separates(pattern)) {
    pattern.traits.clear();
    pattern.passes_with_traits = pattern.passes;
  }
  return pattern;
}

}  // namespace

std::vector<Pattern> find_patterns(const ResultSource& results, const Causes& causes) {
  using Kernel = std::tuple<std::string, std::string, bool>;
  std::map<Kernel, std::map<size_t, Suspicion>> suspicions;
  results([&](const Result& result) {
    const std::optional<size_t> cause = causes.find(result);
    if (!cause || !result.plugin || !result.precision) return;
    add_finding(result,
                suspicions[{*result.plugin, result.op, result.stage == "backward"}][*cause]);
  });
  if (suspicions.empty()) return {};
  results([&](const Result& result) {
    if (result.verdict != Verdict::pass || !result.plugin || !result.precision) return;
    for (const bool backward : {false, true}) {
      const auto found = suspicions.find({*result.plugin, result.op, backward});
      if (found == suspicions.end() ||
          (backward && (!result.has_gradients || is_forward_only(result))))
        continue;
      for (auto& [cause, suspicion] : found->second) add_pass(result, suspicion);
    }
  });
  std::vector<Pattern> patterns;
  patterns.reserve(suspicions.size());
  for (auto& [kernel, by_cause] : suspicions) {
    const auto& [plugin, op, backward] = kernel;
    for (auto& [cause, suspicion] : by_cause) {
      patterns.push_back(
          explain({cause, plugin, op, backward}, std::move(suspicion), causes.all()[cause]));
    }
  }
  std::ranges::stable_sort(patterns, std::greater(), &Pattern::findings);
  return patterns;
}

std::string to_string(const Pattern& pattern) {
  const std::string subject = fmt::format("{}{} on {}", pattern.backward ? "the gradient of " : "",
                                          pattern.op, pattern.plugin);
  if (pattern.traits.empty()) {
    return fmt::format("{}: {} finding{} and {} pass{}", subject, pattern.findings,
                       pattern.findings == 1 ? "" : "s", pattern.passes,
                       pattern.passes == 1 ? "" : "es");
  }
  const int64_t alike = pattern.passes_with_traits;
  return fmt::format("{}: all {} findings have {}; {} of the {} passes do", subject,
                     pattern.findings, fmt::join(pattern.traits, " and "),
                     alike == 0 ? "none" : std::to_string(alike), pattern.passes);
}

}  // namespace opconform
