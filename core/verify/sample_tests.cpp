#include "core/verify/sample_tests.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <set>
#include <unordered_map>
#include <vector>

#include <fmt/format.h>

namespace opconform {
namespace {

// There are fewer than 300 one-sided tests of counts, each with a false-alarm chance of 1e-16.
constexpr double least_evidence = 16 * std::numbers::ln10;
// The search for a repeat has 1e-14.
constexpr double least_repeat_evidence = 14 * std::numbers::ln10;

/// How many of `trials` independent events of one probability occurred. Rounding leaves some open.
struct EventCount {
  /// The share that is nearest to the probability.
  double share() const {
    const auto n = static_cast<double>(trials);
    return std::clamp(probability, static_cast<double>(fewest) / n, static_cast<double>(most) / n);
  }

  /// By Chernoff's bound, a share as far off has a chance of at most exp(-evidence).
  double evidence() const {
    const auto term = [](double q, double p) { return q > 0 ? q * std::log(q / p) : 0; };
    return static_cast<double>(trials) *
           (term(share(), probability) + term(1 - share(), 1 - probability));
  }

  int64_t trials = 0;
  double probability = 0;
  int64_t fewest = 0;
  int64_t most = 0;
};

/// Keeps the description of the count with the most evidence, if that is enough.
struct StrongestCount {
  template <typename Describe>
  void consider(const EventCount& count, const Describe& describe) {
    if (count.trials == 0 || count.evidence() <= evidence) return;
    evidence = count.evidence();
    description = describe(100 * count.share());
  }

  double evidence = least_evidence;
  std::optional<std::string> description;
};

class SortedDraws {
 public:
  explicit SortedDraws(Draws draws) {
    for (const DrawnElement& drawn : draws) {
      lows_.push_back(drawn.low);
      highs_.push_back(drawn.high);
    }
    std::ranges::sort(lows_);
    std::ranges::sort(highs_);
  }

  EventCount between(double from, double to) const {
    const int64_t fewest = up_to(highs_, to) - (from > 0 ? up_to(lows_, from) : 0);
    const int64_t most = up_to(lows_, to) - (from > 0 ? up_to(highs_, from) : 0);
    return {std::ssize(lows_), to - from, std::max<int64_t>(fewest, 0), most};
  }

 private:
  static int64_t up_to(const std::vector<double>& sorted, double x) {
    return std::ranges::upper_bound(sorted, x) - sorted.begin();
  }

  std::vector<double> lows_;
  std::vector<double> highs_;
};

// Even steps up to a half, and halving ones into the tail.
std::vector<double> cut_points() {
  std::vector<double> cuts;
  for (int step = 1; step <= 16; ++step) cuts.push_back(step / 32.0);
  for (int power = 6; power < 20; ++power) cuts.push_back(std::ldexp(1.0, -power));
  return cuts;
}

// The hash of each run of `length` outcomes, by its start.
std::vector<uint64_t> run_hashes(Draws draws, int64_t length) {
  constexpr uint64_t base = 0x9E3779B97F4A7C15U;
  const auto code = [&](int64_t i) { return std::hash<double>()(draws[i].outcome); };
  uint64_t oldest_weight = 1;
  for (int64_t i = 0; i < length; ++i) oldest_weight *= base;
  std::vector<uint64_t> hashes;
  uint64_t hash = 0;
  for (int64_t i = 0; i < std::ssize(draws); ++i) {
    hash = hash * base + code(i) - (i >= length ? oldest_weight * code(i - length) : 0);
    if (i + 1 >= length) hashes.push_back(hash);
  }
  return hashes;
}

double surprise_of(Draws draws) {
  double surprise = 0;
  for (const DrawnElement& drawn : draws) surprise -= std::log(drawn.chance);
  return surprise;
}

Repeat extended(Draws draws, Repeat repeat) {
  const auto is_equal = [&](int64_t offset) {
    return draws[repeat.first + offset].outcome == draws[repeat.second + offset].outcome;
  };
  while (repeat.second + repeat.length < std::ssize(draws) && is_equal(repeat.length))
    ++repeat.length;
  while (repeat.first > 0 && is_equal(-1))
    repeat = {repeat.first - 1, repeat.second - 1, repeat.length + 1};
  return repeat;
}

// Whether two independent numbers lie in the same half is a fair coin. The pairs at one distance
// form chains without a loop, so those coins are independent too.
EventCount count_agreeing(const std::vector<int>& halves, int64_t distance) {
  EventCount count{std::ssize(halves) - distance, 0.5};
  for (int64_t i = 0; i < count.trials; ++i) {
    const int product = halves[i] * halves[i + distance];
    count.fewest += product > 0 ? 1 : 0;
    count.most += product >= 0 ? 1 : 0;
  }
  return count;
}

}  // namespace

std::optional<std::string> find_misfit(Draws draws) {
  const SortedDraws sorted(draws);
  StrongestCount strongest;
  const auto test = [&](double from, double to, const char* part) {
    strongest.consider(sorted.between(from, to), [&](double percent) {
      return fmt::format("{:.3g}% of {} draws lie in what should be the {} {:.3g}%", percent,
                         draws.size(), part, 100 * (to - from));
    });
  };
  for (const double cut : cut_points()) {
    test(0, cut, "lowest");
    test(1 - cut, 1, "highest");
    if (cut < 0.5) test(cut, 1 - cut, "middle");
  }
  return strongest.description;
}

// Given all before it, a run equals an earlier one with a chance of exp(-surprise) at most. There
// are fewer than n³ ways to choose the two runs and their length.
std::optional<Repeat> find_repeat(Draws draws) {
  const auto n = static_cast<double>(draws.size());
  const double needed = least_repeat_evidence + 3 * std::log(std::max(n, 1.0));
  const double total = surprise_of(draws);
  if (total <= 2 * needed) return std::nullopt;
  const auto length = static_cast<int64_t>(std::ceil(1.5 * needed / total * n));
  const std::vector<uint64_t> hashes = run_hashes(draws, length);
  // A repeat of twice this length holds one of the runs that are kept.
  std::unordered_map<uint64_t, int64_t> kept;
  for (int64_t start = 0; start < std::ssize(hashes); ++start) {
    const Draws run = draws.subspan(start, length);
    const auto outcome = &DrawnElement::outcome;
    if (const auto found = kept.find(hashes[start]);
        found != kept.end() &&
        std::ranges::equal(run, draws.subspan(found->second, length), {}, outcome, outcome) &&
        surprise_of(run) > needed)
      return extended(draws, {found->second, start, length});
    if (start % length == 0) kept.emplace(hashes[start], start);
  }
  return std::nullopt;
}

std::optional<std::string> find_dependence(Draws draws, const Shape& shape) {
  const Shape strides = strides_of(shape);
  std::set<int64_t> distances(strides.begin(), strides.end());
  for (int64_t distance = 1; distance < std::ssize(draws); distance *= 2)
    distances.insert(distance);
  std::vector<int> halves;  // 0 where rounding leaves it open.
  for (const DrawnElement& drawn : draws)
    halves.push_back((drawn.low > 0.5 ? 1 : 0) - (drawn.high < 0.5 ? 1 : 0));
  StrongestCount strongest;
  for (const int64_t distance : distances) {
    if (distance < 1 || distance >= std::ssize(draws)) continue;
    strongest.consider(count_agreeing(halves, distance), [&](double percent) {
      return fmt::format(
          "{:.3g}% of those that lie {} apart are on one side of the median, not 50%", percent,
          distance);
    });
  }
  return strongest.description;
}

}  // namespace opconform
