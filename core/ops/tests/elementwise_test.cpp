// What cases cannot show of elementwise ops: allowances, other accepted answers, unjudged elements.
#include <cmath>

#include <gtest/gtest.h>

#include "core/ops/tests/calls.hpp"

namespace opconform {
namespace {

TensorPtr reals(const std::vector<double>& values, DType dtype = DType::float32) {
  return share(rounded(Tensor({dtype, {std::ssize(values)}}, values)));
}

TensorPtr integers(const std::vector<int64_t>& values, DType dtype = DType::int64) {
  return share(Tensor({dtype, {std::ssize(values)}}, values));
}

Expected output(const std::string& op, const Operands& inputs, const Attributes& attributes = {}) {
  return expect_outputs(check_call(*find_op(op), attributes, inputs))[0];
}

Expectation gradients(const std::string& op, const Operands& inputs, const TensorPtr& dy,
                      const Attributes& attributes = {}) {
  return expect_gradients(check_call(*find_op(op), attributes, inputs), {dy});
}

void expect_only_leeway(const Expected& tensor, const Leeway& wanted) {
  ASSERT_EQ(tensor.leeway().size(), 1);
  const Leeway& leeway = tensor.leeway()[0];
  EXPECT_EQ(leeway.index, wanted.index);
  EXPECT_NEAR(leeway.low, wanted.low, 1e-5);
  EXPECT_NEAR(leeway.high, wanted.high, 1e-5);
  EXPECT_EQ(leeway.subgradient, wanted.subgradient);
}

TEST(Elementwise, FunctionsGetTheirDocumentedAllowances) {
  const auto roundings = [](const std::string& op) {
    return output(op, {reals({3})}).allowance(0) / u;
  };
  EXPECT_NEAR(roundings("Exp"), 8 * 20.0855369 * 2.5, 1e-4);
  EXPECT_NEAR(roundings("Log"), 8 * 1.0986123, 1e-4);
  EXPECT_NEAR(roundings("Tanh"), 16 * 0.9950548, 1e-4);
  // exp(-3) is 0.0497871, and may be off by 20u of that.
  EXPECT_NEAR(roundings("Sigmoid"), 8 * 0.9525741 + 20 * 0.0497871 / (1.0497871 * 1.0497871), 1e-4);
  EXPECT_NEAR(roundings("Softplus"), 8 * 3.0485874 + 20 * 0.0497871 / 1.0497871, 1e-4);
  EXPECT_NEAR(roundings("Erf"), 32 * 0.9999779, 1e-4);
  // log Φ(3) is -0.0013508. The product with dy rounds once more.
  EXPECT_NEAR(roundings("Gelu"), 2.9959503 * (24 + 8 * 0.0013508), 1e-4);
  const Expectation gelu = gradients("Gelu", {reals({3})}, reals({2}));
  EXPECT_NEAR(gelu[0].allowance(0) / u, 2 * 1.0119456 * (25 + 8 * 0.0013508), 1e-4);
}

TEST(Elementwise, TanhGradientAllowsForItsStoredOutputOnlyAsALeniency) {
  const DType half = DType::float16;
  Call call = call_of("Tanh", {reals({1}, half)});
  const auto allowance = [&] { return expect_gradients(call, {reals({2}, half)})[0].allowance(0); };
  EXPECT_LT(allowance(), 32 * u);
  call.arithmetic.leniencies.add(Leniency::gradient_from_output);
  const double y = std::tanh(1.0);
  const double e = 16 * u * y + 0x1p-12;
  EXPECT_NEAR(allowance(), 2 * (2 * y * e + e * e), 4 * u);
}

TEST(Elementwise, StoredStepsCoverTheProductRuleInHardSwish) {
  const auto held = [](double value) { return bf16_format.round(value); };
  for (int step = -47; step < 48; ++step) {
    const double x = step / 16.0;
    Call call = check_call(*find_op("HardSwish"), {}, {reals({x}, DType::bfloat16)});
    call.arithmetic.compute = bf16_format;
    call.arithmetic.evaluation = fp32_format;
    for (int bits = 128; bits < 256; ++bits) {
      const double dy = bits / 128.0;
      const double got = held(dy * held(held(x + 3) / 6)) + held(held(dy * x) / 6);
      const Expected dx = expect_gradients(call, {reals({dy}, DType::bfloat16)})[0];
      ASSERT_NEAR(got, dy * (x / 3 + 0.5), dx.allowance(0)) << x << " " << dy;
    }
  }
}

TEST(Elementwise, SelectionsAreExact) {
  for (const char* op : {"Relu", "Relu6", "ThresholdedRelu", "Abs", "Clip", "Max"}) {
    const Operands x{reals({-1, 3, 7})};
    EXPECT_EQ(output(op, x).match(), Match::exact) << op;
    EXPECT_EQ(gradients(op, x, reals({1, 2, 3}))[0].match(), Match::exact) << op;
  }
}

TEST(Elementwise, KinksAcceptEverySubgradient) {
  const Operands x{reals({1, 0})};
  const TensorPtr dy = reals({1, 2});
  expect_only_leeway(gradients("Relu", x, dy)[0], {1, 0, 2, true});
  expect_only_leeway(gradients("Abs", x, dy)[0], {1, -2, 2, true});
  expect_only_leeway(gradients("LeakyRelu", x, dy, {{"alpha", -3.0F}})[0], {1, -6, 2, true});
  expect_only_leeway(gradients("HardSwish", {reals({0, -3})}, dy)[0], {1, -1, 0, true});
}

TEST(Elementwise, ABoundMayBeRoundedToTheDataType) {
  // fp16 holds 0.1 as 0.09998, and the value below that is clearly inside.
  const TensorPtr x = reals({0.09991, 0.1}, DType::float16);
  const Expectation dx = gradients("Relu6", {x}, reals({1, 1}, DType::float16), {{"max", 0.1F}});
  EXPECT_EQ(dx[0].values()[1], 1);
  expect_only_leeway(dx[0], {1, 0, 1, false});
}

TEST(Elementwise, TiesThroughABroadcastAreBalancedAsOneGroup) {
  const Expectation dx = gradients("Max", {reals({1, 1, 0, 5}), reals({1})}, reals({1, -2, 4, 8}));
  EXPECT_EQ(dx[1].values()[0], 3.5);
  expect_only_leeway(dx[1], {0, 2, 5, true});
  ASSERT_EQ(dx.balances.size(), 1);
  EXPECT_EQ(dx.balances[0].members.size(), 3);
  EXPECT_EQ(dx.balances[0].total.value, 3);
}

TEST(Elementwise, SeparateTiesAreBalancedApart) {
  const Expectation dx = gradients("Min", {reals({1, 2, 3}), reals({1, 9, 3})}, reals({4, 5, 6}));
  ASSERT_EQ(dx.balances.size(), 2);
  EXPECT_EQ(dx.balances[0].total.value + dx.balances[1].total.value, 10);
}

TEST(Elementwise, PolesAndLimitsAreJudged) {
  const auto slope = [](const std::string& op, double x) {
    const Expectation dx = gradients(op, {reals({x})}, reals({1}));
    return dx[0].allowance(0) < 1e-5 ? dx[0].values()[0] : std::nan("");
  };
  EXPECT_EQ(slope("Sqrt", 0), inf);
  EXPECT_EQ(slope("Asin", 1), inf);
  EXPECT_EQ(slope("Acosh", 1), inf);
  EXPECT_EQ(slope("Atanh", -1), inf);
  EXPECT_EQ(slope("Erf", 1e30), 0);
  EXPECT_EQ(slope("Softplus", inf), 1);
  EXPECT_EQ(slope("Relu", inf), 1);
}

TEST(Elementwise, OnlyWhatLibrariesDisagreeOnIsUnjudged) {
  for (const char* op : {"Gelu", "Swish", "Mish", "HardSwish"}) {
    const Expected y = output(op, {reals({-inf, inf, std::nan("")})});
    EXPECT_EQ(y.allowance(0), infinity) << op;
    EXPECT_EQ(y.allowance(1), 0) << op;
    EXPECT_EQ(y.allowance(2), 0) << op;
  }
  expect_only_leeway(output("Sign", {reals({2, std::nan("")})}), {1, 0, 0, false});
  expect_only_leeway(
      output("Clip", {reals({-inf, inf}, DType::float16), reals({0}, DType::float16)}),
      {1, 65504, 65504, false});
}

TEST(Elementwise, IntegerDivisionWrapsAndLeavesZeroUndefined) {
  const Operands operands{integers({INT64_MIN, 7}), integers({-1, 0})};
  EXPECT_EQ(output("Div", operands).values().integer(0), INT64_MIN);
  EXPECT_EQ(output("Mod", operands).values().integer(0), 0);
  for (const char* op : {"Div", "Mod"}) {
    EXPECT_EQ(output(op, operands).allowance(0), 0) << op;
    EXPECT_EQ(output(op, operands).allowance(1), infinity) << op;
  }
}

TEST(Elementwise, CastToAnIntegerIsJudgedUpToTheEndsOfItsRange) {
  const auto judged = [](double x, DType to) {
    return output("Cast", {reals({x}, DType::float64)}, {{"to", to}}).allowance(0) == 0;
  };
  EXPECT_TRUE(judged(127.9, DType::int8) && judged(-128.9, DType::int8));
  EXPECT_FALSE(judged(128, DType::int8) || judged(-129, DType::int8));
  EXPECT_TRUE(judged(-0x1p63, DType::int64) && judged(0x1p63, DType::uint64));
  EXPECT_FALSE(judged(0x1p63, DType::int64) || judged(0x1p64, DType::uint64));
  EXPECT_FALSE(judged(std::nan(""), DType::int32) || judged(-1, DType::uint8));
}

TEST(Elementwise, CastRoundsAWideIntegerOnce) {
  const int64_t above_a_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  const Expected y = output("Cast", {integers({above_a_tie})}, {{"to", DType::float32}});
  EXPECT_EQ(y.values()[0], 0x1p60 + 0x1p37);
}

TEST(Elementwise, PowKeepsTheParityOfAWideExponent) {
  const Expected y = output("Pow", {reals({-1}), integers({(int64_t{1} << 53) + 1})});
  EXPECT_EQ(y.values()[0], -1);
  EXPECT_LT(y.allowance(0), 1e-5);
}

TEST(Elementwise, PowOfAnIntegerMayTruncateEitherWayOnlyAtARoot) {
  expect_only_leeway(output("Pow", {integers({3, 2, 16}), reals({2, 0.5, 0.5})}), {2, 3, 4, false});
}

}  // namespace
}  // namespace opconform
