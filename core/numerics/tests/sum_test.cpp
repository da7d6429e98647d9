#include "core/numerics/sum.hpp"

#include <gtest/gtest.h>

#include "core/numerics/carried_error.hpp"

namespace opconform {
namespace {

constexpr Arithmetic worst_case{.sums = SumBound::worst};
constexpr Arithmetic random_case{.sums = SumBound::random};

double alternating(int64_t k) { return k % 2 == 0 ? 1 : -1; }

TEST(Sum, TheBoundGrowsWithTheCountOrWithItsRoot) {
  constexpr double unit = 100 * 0x1p-24;
  constexpr Arithmetic truncating{.accumulator = Accumulator{fp32_format, Rounding::toward_zero}};
  EXPECT_EQ(sum(worst_case, 100, alternating).value, 0);
  EXPECT_EQ(sum(worst_case, 100, alternating).error, 100 * unit);
  EXPECT_EQ(sum(random_case, 100, alternating).error, 30 * unit);
  EXPECT_GE(sum(truncating, 100, alternating).error, 200 * unit);
}

TEST(Sum, ALongDotHasTheValueAndTheBoundOfItsTerms) {
  std::vector<double> a(303);
  std::vector<double> b(a.size());
  for (size_t k = 0; k < a.size(); ++k) {
    a[k] = k % 7 == 0 ? 0 : std::ldexp(k % 5 == 0 ? -3 : 1, -static_cast<int>(k % 23));
    b[k] = static_cast<double>(1 + k % 3);
  }
  // The first element is padding, and an addend follows the last.
  const auto term = [&](int64_t k) { return k == 302 ? 0.5 : a[k + 1] * b[k + 1]; };
  for (const Arithmetic& arithmetic : {worst_case, random_case}) {
    const Bounded plain = sum(arithmetic, 303, term);
    const Bounded quick = SumTally::of_long_dot(arithmetic, a, b, 0.5, 1).value();
    EXPECT_EQ(quick.value, plain.value);
    EXPECT_EQ(quick.error, plain.error);
  }
  a[9] = infinity;
  EXPECT_FALSE(SumTally::of_long_dot(random_case, a, b));
}

TEST(Sum, TheRandomBoundCoversTermsThatARunningSumSwallows) {
  const auto term = [](int64_t k) { return k == 0 ? 1 : 0x1p-25; };
  float running = 0;
  for (int64_t k = 0; k < 10'000; ++k) running += static_cast<float>(term(k));
  ASSERT_EQ(running, 1);
  const Bounded total = sum(random_case, 10'000, term);
  EXPECT_GE(total.error, total.value - running);
  EXPECT_LT(total.error, 2 * (total.value - running));
}

TEST(Sum, IsWaivedIfSomeOrderOverflows) {
  constexpr Arithmetic half{fp16_format, fp16_format};
  const auto term = [](int64_t k) { return 40'000 * alternating(k); };
  EXPECT_EQ(sum(half, 2, term).waiver(), std::nullopt);
  EXPECT_EQ(sum(half, 4, term).waiver(), Waiver::overflow);
}

TEST(Sum, AScatterKeepsItsSumsAndTheirWaiversApart) {
  const std::vector<Bounded> totals = sums(worst_case, 3, [](const auto& add) {
    add(0, 2.0);
    add(1, padding_times(infinity));
    add(0, padding_times(7));
    add(0, 3.0);
  });
  EXPECT_EQ(totals[0].value, 5);
  EXPECT_EQ(totals[0].waiver(), std::nullopt);
  EXPECT_EQ(totals[1].waiver(), Waiver::non_finite);
  EXPECT_EQ(totals[2].error, 0);
}

TEST(CarriedError, OnlyTheMeanOfRandomDataAddsUp) {
  CarriedError balanced;
  CarriedError one_sided;
  for (int k = 0; k < 100; ++k) {
    balanced.add(alternating(k));
    one_sided.add(1);
  }
  EXPECT_EQ(balanced.bound(SumBound::random), 40);
  EXPECT_EQ(balanced.bound(SumBound::worst), 100);
  EXPECT_EQ(one_sided.bound(SumBound::random), 100);
}

}  // namespace
}  // namespace opconform
