#include "core/numerics/product_sums.hpp"

#include <gtest/gtest.h>

#include "core/numerics/sum.hpp"
#include "core/tensor/random.hpp"

namespace opconform {
namespace {

constexpr int64_t product_rows = 13;
constexpr int64_t product_depth = 601;
constexpr int64_t product_columns = 37;

using DrawFactor = double (*)(RandomStream&);

std::vector<double> drawn_factors(int64_t count, DrawFactor draw) {
  RandomStream random(count, "factors");
  std::vector<double> values(count);
  for (double& value : values) value = fp32_format.round(draw(random));
  return values;
}

// The plain loop of `sum` is the definition.
void expect_as_plain_sums(DrawFactor draw, SumBound bound) {
  const Arithmetic arithmetic{.sums = bound};
  const std::vector<double> a = drawn_factors(product_rows * product_depth, draw);
  const std::vector<double> b = drawn_factors(product_depth * product_columns, draw);
  const Product product{MatrixRef{a.data(), product_depth, product_rows}.transposed(),
                        {b.data(), product_depth, product_columns},
                        [&](int64_t i, int64_t j) { return a[i] * b[j]; }};
  int64_t seen = 0;
  ASSERT_TRUE(sum_in_blocks(arithmetic, product, [&](int64_t i, int64_t j, const Bounded& got) {
    const Bounded right = sum(arithmetic, product_depth + 1, [&](int64_t k) {
      return k < product_depth ? product.left(i, k) * product.right(k, j) : product.addend(i, j);
    });
    EXPECT_EQ(got.value, right.value);
    EXPECT_LE(got.error, right.error * (1 + 1e-12));
    EXPECT_GE(got.error, right.error * 0.995);
    ++seen;
  }));
  EXPECT_EQ(seen, product_rows * product_columns);
}

TEST(ProductSums, HaveTheValuesAndBoundsOfPlainSums) {
  const std::array<DrawFactor, 5> kinds{
      [](RandomStream& random) { return random.uniform(-1, 1); },
      [](RandomStream& random) { return std::max(random.uniform(-1, 1), 0.0); },
      [](RandomStream& random) { return random.uniform(1, 1.001); },
      [](RandomStream& random) { return std::exp2(random.uniform(-20, 4)); },
      [](RandomStream& random) { return std::exp2(random.uniform(-70, -60)); }};
  for (const DrawFactor draw : kinds) {
    expect_as_plain_sums(draw, SumBound::random);
    expect_as_plain_sums(draw, SumBound::worst);
  }
}

TEST(ProductSums, LeaveAnInfinityToThePlainSum) {
  std::vector<double> values(4096, 1);
  values[77] = infinity;
  const MatrixRef square{values.data(), 64, 64};
  EXPECT_FALSE(sum_in_blocks({}, {square, square}, [](auto&&...) { ADD_FAILURE(); }));
}

}  // namespace
}  // namespace opconform
