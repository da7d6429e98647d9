// The inner loop of real layers. In a plain loop each term would wait for the one before it.
#include <cstring>

#include "core/numerics/sum.hpp"

namespace opconform {
namespace {

// Every processor has vectors of two doubles, so the result is the same on all of them.
using Pair = double __attribute__((vector_size(16)));
using PairBits = int64_t __attribute__((vector_size(16)));

constexpr size_t terms_per_round = 4;
constexpr size_t shortest_long_dot = 32;

Pair products_at(const double* a, const double* b) {
  Pair x;
  Pair y;
  std::memcpy(&x, a, sizeof x);
  std::memcpy(&y, b, sizeof y);
  return x * y;
}

Pair sizes_of(Pair terms) { return (Pair)((PairBits)terms & INT64_MAX); }

struct PairTally {
  void add(Pair terms) {
    const Pair sizes = sizes_of(terms);
    total += terms;
    magnitude += sizes;
    // A zero becomes a NaN, which is never the smaller.
    const auto unless_zero = (Pair)((PairBits)sizes | (sizes == 0));
    smallest = unless_zero < smallest ? unless_zero : smallest;
  }

  Pair total{};
  Pair magnitude{};
  Pair smallest{infinity, infinity};
};

double sum_of_sizes_below(double limit, const double* a, const double* b, size_t count) {
  const auto small_ones = [&](size_t k) {
    const Pair sizes = sizes_of(products_at(a + k, b + k));
    return (Pair)((PairBits)sizes & (sizes < limit));
  };
  Pair even{};
  Pair odd{};
  for (size_t k = 0; k < count; k += terms_per_round) {
    even += small_ones(k);
    odd += small_ones(k + 2);
  }
  return even[0] + even[1] + odd[0] + odd[1];
}

}  // namespace

std::optional<Bounded> SumTally::of_long_dot(const Arithmetic& arithmetic,
                                             std::span<const double> a, std::span<const double> b,
                                             std::optional<double> addend, int64_t padding) {
  if (a.size() < shortest_long_dot || has_coarse_sums(arithmetic)) return std::nullopt;
  note_work(std::ssize(a));
  const size_t body = a.size() - a.size() % terms_per_round;
  PairTally even;
  PairTally odd;
  for (size_t k = 0; k < body; k += terms_per_round) {
    even.add(products_at(&a[k], &b[k]));
    odd.add(products_at(&a[k + 2], &b[k + 2]));
  }
  SumTally tally;
  tally.total_ = even.total[0] + even.total[1] + odd.total[0] + odd.total[1];
  tally.magnitude_ = even.magnitude[0] + even.magnitude[1] + odd.magnitude[0] + odd.magnitude[1];
  tally.smallest_ =
      std::min({even.smallest[0], even.smallest[1], odd.smallest[0], odd.smallest[1]});
  tally.count_ = static_cast<int64_t>(body) - padding;
  const auto for_the_rest = [&](const auto& visit) {
    for (size_t k = body; k < a.size(); ++k) visit(a[k] * b[k]);
    if (addend) visit(*addend);
  };
  for_the_rest([&](double term) { tally.add(term); });
  if (!std::isfinite(tally.total_) || !std::isfinite(tally.magnitude_)) return std::nullopt;

  if (tally.needs_second_pass(arithmetic)) {
    const double u = fine_roundoff(arithmetic);
    tally.swallowed_ = sum_of_sizes_below(u * tally.magnitude_, a.data(), b.data(), body);
    for_the_rest([&](double term) { tally.add_again(term, u); });
  }
  return tally.result(arithmetic);
}

}  // namespace opconform
