// What cases cannot show of the softmax, reduction, normalisation, transformer and loss ops:
// allowances, other accepted answers and unjudged elements.
#include <cmath>

#include <gtest/gtest.h>

#include "core/ops/tests/calls.hpp"
#include "core/tensor/random.hpp"

namespace opconform {
namespace {

TensorPtr row(const std::vector<double>& values, DType dtype = DType::float32) {
  return floats({std::ssize(values)}, values, dtype);
}

TensorPtr random_floats(const Shape& shape, DType dtype, const std::string& key) {
  RandomStream random(0, key);
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = random.uniform(-1, 1);
  return floats(shape, values, dtype);
}

// The mean allowance, as a share of the root mean square of the values.
double width(const Expected& tensor) {
  double allowances = 0;
  double squares = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    allowances += tensor.allowance(i);
    squares += tensor.values()[i] * tensor.values()[i];
  }
  return allowances / std::sqrt(squares * static_cast<double>(tensor.size()));
}

TEST(Softmax, AllowancesFollowTheFormulas) {
  // For x = (0, -1): k is 8u and 12u, and D(e) / Z is 2u.
  const double total = 1 + std::exp(-1);
  const double y = std::exp(-1) / total;
  const double z = (1 - y) * 8 + y * 12 + 2;
  EXPECT_NEAR(result_of(call_of("Softmax", {row({0, -1})})).allowance(1) / u, y * (12 + z + 4),
              1e-3);
  EXPECT_NEAR(result_of(call_of("LogSoftmax", {row({0, -1})})).allowance(1) / u,
              z + 4 * (1 + std::log(total)) + 8 * std::log(total), 1e-3);
}

TEST(Softmax, GradientAllowsForTheStoredOutput) {
  // y = 1/2 is stored to within e = 2^-12, t = 0, and so E = e + (y + e) · 2e to first order.
  const Call call = call_of("Softmax", {row({3, 3}, DType::float16)});
  const Expected dx = expect_gradients(call, {row({1, -1}, DType::float16)})[0];
  EXPECT_NEAR(dx.allowance(0), 0x1p-11, 0x1p-18);
}

TEST(Softmax, LogitsAtTheEndsOfTheRangeAreJudged) {
  const double largest = fp32_format.max();
  const Expected y = result_of(call_of("Softmax", {row({-largest, largest, -inf})}));
  EXPECT_EQ(y.values().reals(), (std::vector<double>{0, 1, 0}));
  for (int64_t i = 0; i < 3; ++i) EXPECT_LT(y.allowance(i), 32 * u);
}

TEST(ReduceMax, TiedElementsMayShareTheGradientInAnyWay) {
  const Expectation dx = expect_gradients(call_of("ReduceMax", {row({5, 1, 5})}), {row({-2})});
  EXPECT_EQ(dx[0].values().reals(), (std::vector<double>{-1, 0, -1}));
  EXPECT_EQ(also_accepted(dx[0], 0), (Ranges{{-2, 0}}));
  EXPECT_TRUE(also_accepted(dx[0], 1).empty());
  ASSERT_EQ(dx.balances.size(), 1);
  EXPECT_EQ(dx.balances[0].members.size(), 2);
  EXPECT_EQ(dx.balances[0].total.value, -2);
}

TEST(ReduceMean, IsNotJudgedOnAnEmptySetOrAWrappedSum) {
  EXPECT_EQ(result_of(call_of("ReduceMean", {row({})})).allowance(0), infinity);
  const auto mean = [](int64_t x) {
    return result_of(call_of("ReduceMean", {wholes({2}, {x, x}, DType::int8)}));
  };
  EXPECT_TRUE(mean(64).is_always_waived(0));
  EXPECT_FALSE(mean(-64).is_always_waived(0));
}

TEST(ReduceL2, AnIntegerRootMayFallShortOnlyOfAPerfectSquare) {
  const auto norm = [](int64_t b) { return result_of(call_of("ReduceL2", {wholes({2}, {3, b})})); };
  EXPECT_EQ(also_accepted(norm(4), 0), (Ranges{{4, 5}}));
  EXPECT_EQ(norm(5).values().integer(0), 5);
  EXPECT_TRUE(norm(5).leeway().empty());
}

TEST(ReduceProd, AllowsForEveryOrderOfTheFactors) {
  const auto allowance = [](const std::vector<double>& x) {
    return result_of(call_of("ReduceProd", {row(x)})).allowance(0);
  };
  EXPECT_NEAR(allowance({2, 3, 4}), 24 * 3 * u, u);
  EXPECT_EQ(allowance({0x1p100, 0x1p-100, 0x1p100}), infinity);
  EXPECT_GE(allowance({0x1p-100, 0x1p100, 0x1p-100}), 0x1p-100);
}

TEST(CumSum, EachElementHasTheAllowanceOfItsOwnSum) {
  // The small terms are below u·A, so that each prefix needs the second pass of a sum.
  std::vector<double> x(400, 0x1p-26);
  x[0] = 1;
  Call scan = call_of("CumSum", {row(x), wholes({}, {0})});
  scan.arithmetic.sums = SumBound::random;
  const Expected y = result_of(scan);
  for (const int64_t count : {400, 100, 5}) {
    x.resize(count);
    Call total = call_of("ReduceSum", {row(x)});
    total.arithmetic.sums = SumBound::random;
    EXPECT_DOUBLE_EQ(y.allowance(count - 1), result_of(total).allowance(0));
  }
}

TEST(CumSum, ALaterTermDoesNotNarrowTheSumsBeforeIt) {
  // In bf16, each of these is a tie that rounds back to 1.
  constexpr double tie = 0x1p-8;
  for (const double later : {1e6, inf, not_a_number}) {
    Call scan = call_of("CumSum", {row({1, tie, tie, tie, tie, later}), wholes({}, {0})});
    scan.arithmetic.accumulator = Accumulator{bf16_format};
    const double allowance = result_of(scan).allowance(4);
    EXPECT_GE(allowance, 4 * tie) << later;
    EXPECT_LT(allowance, 8 * tie) << later;
  }
}

TEST(TopK, AcceptsAnotherOrderOnlyIfUnsorted) {
  const Operands inputs{row({4, 9, 1, 6}), wholes({1}, {2})};
  EXPECT_TRUE(result_of(call_of("TopK", inputs)).leeway().empty());
  const Expectation y = expect_outputs(call_of("TopK", inputs, {{"sorted", 0}}));
  EXPECT_EQ(also_accepted(y[0], 0), (Ranges{{9, 9}, {6, 6}}));
  EXPECT_EQ(also_accepted(y[1], 1), (Ranges{{1, 1}, {3, 3}}));
  ASSERT_EQ(y.balances.size(), 2);
  EXPECT_EQ(y.balances[0].total.value, 15);
}

TEST(LayerNormalization, AllowanceFollowsTheFormula) {
  // For x = (1, 3): em = 8u, ev = 14u, er = 11u, and ez = 25u at x = 3.
  const Call call =
      call_of("LayerNormalization", {row({1, 3}), row({2, 2}), row({5, 5})}, {{"epsilon", 0.0F}});
  EXPECT_NEAR(result_of(call).allowance(1) / u, 2 * 25 + 2 * (2 + 5), 1e-3);
}

TEST(LayerNormalization, TellsAOnePassVarianceOnALargeMean) {
  const std::vector<double> x{3000.25, 3001.5, 3002, 3003.25};
  const Expected y = result_of(call_of("LayerNormalization", {row(x), row({1, 1, 1, 1})}));
  float mean = 0;
  float squares = 0;
  for (const double value : x) {
    mean += static_cast<float>(value / 4);
    squares += static_cast<float>(value * value / 4);
  }
  const double one_pass =
      (x[0] - mean) / std::sqrt(squares - static_cast<float>(1.0 * mean * mean));
  EXPECT_GT(std::abs(one_pass - y.values()[0]), 10 * y.allowance(0));
}

TEST(LayerNormalization, ANarrowStashTypeWidensTheAllowance) {
  const Operands inputs{row({-1, 0.5, 2}), row({1, 1, 1})};
  const Call call = call_of("LayerNormalization", inputs, {{"stash_type", DType::bfloat16}});
  EXPECT_EQ(call.output_types[1].dtype, DType::bfloat16);
  EXPECT_GT(result_of(call).allowance(0), 0x1p-8);
  EXPECT_LT(result_of(call_of("LayerNormalization", inputs)).allowance(0), 32 * u);
}

// In bf16. Nearly all of the gradient of a group of two cancels.
Expected gradient_of_pairs(const std::vector<double>& x, const std::vector<double>& dy) {
  const Call call = call_of("LayerNormalization",
                            {floats({1, 2}, x, DType::bfloat16), row({1, 1}, DType::bfloat16)},
                            {{"epsilon", 0x1p-8F}});
  return expect_gradients(call, {floats({1, 2}, dy, DType::bfloat16)})[0];
}

TEST(LayerNormalization, GradientOfASmallGroupAdmitsStoredStatisticsAndLittleMore) {
  RandomStream random(0, "pairs");
  const auto draw = [&] { return bf16_format.round(random.uniform(-3, 3)); };
  double most_used = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<double> x{draw(), draw()};
    const std::vector<double> dy{draw(), draw()};
    const double mean = bf16_format.round((x[0] + x[1]) / 2);
    const double inverse_sd = bf16_format.round(1 / std::hypot((x[0] - x[1]) / 2, 0x1p-4));
    const std::vector<double> z{(x[0] - mean) * inverse_sd, (x[1] - mean) * inverse_sd};
    const double got =
        inverse_sd * (dy[0] - (dy[0] + dy[1]) / 2 - z[0] * (dy[0] * z[0] + dy[1] * z[1]) / 2);
    const Expected dx = gradient_of_pairs(x, dy);
    most_used = std::max(most_used, std::abs(got - dx.values()[0]) / dx.allowance(0));
  }
  EXPECT_LE(most_used, 1);
  EXPECT_GT(most_used, 0.85);
}

// One query against two keys, of which the mask may hide some.
Expected attend(const std::vector<double>& keys, const std::vector<double>& values,
                const std::vector<double>& mask) {
  const Shape cache{1, 1, 2, 1};
  return result_of(call_of("Attention", {floats({1, 1, 1, 1}, {1}), floats(cache, keys),
                                         floats(cache, values), row(mask)}));
}

TEST(Attention, GivesAnExactZeroForAQueryThatSeesNoKey) {
  const Expected y = attend({1, 2}, {3, 4}, {-inf, -inf});
  EXPECT_EQ(y.values()[0], 0);
  EXPECT_EQ(y.allowance(0), 0);
}

TEST(Attention, IsUnjudgedOnlyWhereKernelsDiffer) {
  EXPECT_EQ(attend({1, 2}, {3, inf}, {-inf, -inf}).allowance(0), infinity);
  EXPECT_EQ(attend({-inf, 2}, {3, 4}, {0, -inf}).allowance(0), infinity);
  EXPECT_EQ(attend({1, not_a_number}, {3, 4}, {0, -inf}).allowance(0), infinity);
  EXPECT_EQ(attend({1, 2}, {3, inf}, {0, -inf}).allowance(0), infinity);

  const Expected visible_nan = attend({not_a_number, 2}, {3, 4}, {0, -inf});
  EXPECT_TRUE(std::isnan(visible_nan.values()[0]));
  EXPECT_EQ(visible_nan.allowance(0), 0);
  for (const double hidden : {-inf, -fp32_format.max(), -1e4}) {
    const Expected y = attend({1, 2}, {3, 4}, {hidden, 0});
    EXPECT_EQ(y.values()[0], 4);
    EXPECT_LT(y.allowance(0), 1e-4) << hidden;
  }
}

TEST(Attention, AWeightNearOneHardlyMovesWithItsStoredScore) {
  const auto cache = [](const std::vector<double>& values) {
    return floats({1, 1, 2, 1}, values, DType::bfloat16);
  };
  const Expected y = result_of(call_of(
      "Attention", {floats({1, 1, 1, 1}, {1}, DType::bfloat16), cache({20, 14}), cache({1, 0})}));
  // Both scores are off by half an ulp, in opposite directions.
  const double worst = 1 / (1 + std::exp(-6 + 0x1p-4 + 0x1p-5));
  EXPECT_GT(y.allowance(0), y.values()[0] - worst);
  EXPECT_LT(y.allowance(0), 0.01);
}

TEST(Attention, LongRandomRowsStayConclusiveInBf16) {
  const auto tensor = [](int64_t length, const std::string& key) {
    return random_floats({1, 1, length, 16}, DType::bfloat16, key);
  };
  Call call = call_of("Attention", {tensor(2, "q"), tensor(4096, "k"), tensor(4096, "v")});
  call.arithmetic.sums = SumBound::random;
  EXPECT_LT(width(result_of(call)), 0.1);
  const Expectation dx = expect_gradients(call, {tensor(2, "dy")});
  for (size_t i = 0; i < 3; ++i) EXPECT_LT(width(dx[i]), 0.1) << "input " << i;
}

TEST(SoftmaxCrossEntropyLoss, AnIgnoredRowOfNaNSparesTheLoss) {
  const Call call = call_of("SoftmaxCrossEntropyLoss",
                            {floats({2, 2}, {1, 1, not_a_number, 0}), wholes({2}, {0, -1})},
                            {{"ignore_index", -1}});
  EXPECT_DOUBLE_EQ(result_of(call).values()[0], std::log(2));
  const Expected dx = expect_gradients(call, {floats({}, {1})})[0];
  EXPECT_LT(dx.allowance(0), 64 * u);
  EXPECT_EQ(dx.allowance(2), infinity);
}

}  // namespace
}  // namespace opconform
