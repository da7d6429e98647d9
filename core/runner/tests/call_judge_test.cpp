// What each part of a profile accepts, and what it still refuses.
#include "core/runner/call_judge.hpp"

#include <gmock/gmock.h>

#include "core/ops/tests/calls.hpp"

namespace opconform {
namespace {

constexpr DType half = DType::float16;

Judgement judged(const Call& call, const ProfileRule& rule, const std::vector<double>& got) {
  const TensorType& type = call.output_types[0];
  return CallJudge(call, nullptr, {{rule}})
      .judge_and_explain({floats(type.shape, got, type.dtype)}, {"y"});
}

bool fails(const Call& call, const ProfileRule& rule, const std::vector<double>& got) {
  return judged(call, rule, got).verdict() == Verdict::fail;
}

TEST(Operands, AKnownRoundingCostsNoAllowance) {
  constexpr double x = 1 + 0x1.fp-11;
  const Call call = call_of("MatMul", {floats({1, 1}, {x}), floats({1, 1}, {x})});
  const ProfileRule cutting{.operands = OperandFormat{tf32_format, Rounding::toward_zero}};
  EXPECT_THAT(judged(call, {}, {1}).message(), testing::HasSubstr("lower compute precision"));
  EXPECT_EQ(judged(call, cutting, {1}).verdict(), Verdict::pass);
  EXPECT_FALSE(fails(call, cutting, {x * x})) << "a library may pass the matrix unit by";
  EXPECT_TRUE(fails(call, cutting, {1 + 0x1p-20}));
  EXPECT_FALSE(fails(call, {.operands = OperandFormat{tf32_format, Rounding::any}}, {1 + 0x1p-20}));
}

TEST(Operands, FewerDigitsAreNoExcuseForANan) {
  const Call call = call_of("Softmax", {floats({2, 2}, {-1e4, -1e4, 0, 0})});
  const Judgement judgement = judged(call, {}, {NAN, NAN, 0.5, 0.5});
  EXPECT_EQ(judgement.verdict(), Verdict::fail);
  EXPECT_THAT(judgement.message(), testing::Not(testing::HasSubstr("lower compute precision")));
}

TEST(Limits, AComparisonOfFlushedValuesMayPassEitherOn) {
  const Call call = call_of("Max", {floats({2}, {1e-40, 1}), floats({2}, {3e-40, 2})});
  const ProfileRule flushing{.flushes_subnormals = true};
  EXPECT_TRUE(fails(call, {}, {1e-40, 2}));
  EXPECT_FALSE(fails(call, flushing, {1e-40, 2}));
  EXPECT_FALSE(fails(call, flushing, {0, 2}));
  EXPECT_TRUE(fails(call, flushing, {2e-38, 2}));
}

TEST(Limits, FlushingDoesNotFreeTheSignOfACopiedZero) {
  const CallJudge judge(call_of("Identity", {floats({1}, {-0.0})}), nullptr,
                        {{{.flushes_subnormals = true}}}, true);
  EXPECT_EQ(judge.judge({floats({1}, {-0.0})}, {"y"}).verdict(), Verdict::pass);
  EXPECT_EQ(judge.judge({floats({1}, {0.0})}, {"y"}).verdict(), Verdict::fail);
}

TEST(Limits, SaturationStandsInOnlyForAnOverflowOfItsSign) {
  const Call call = call_of("Mul", {floats({2}, {300, 2}, half), floats({2}, {-300, 3}, half)});
  const ProfileRule saturating{.saturates = true};
  EXPECT_TRUE(fails(call, {}, {-65504, 6}));
  EXPECT_FALSE(fails(call, saturating, {-65504, 6}));
  EXPECT_TRUE(fails(call, saturating, {65504, 6}));
  EXPECT_TRUE(fails(call, saturating, {-65504, 65504}));
}

TEST(Limits, WithoutNanItIsReadAsZeroOrAnEndOfTheRange) {
  const Call call =
      call_of("Mul", {floats({2}, {not_a_number, inf}, half), floats({2}, {0.5, 0.5}, half)});
  const ProfileRule finite{.is_finite_only = true};
  EXPECT_EQ(judged(call, finite, {0, 32752}).verdict(), Verdict::pass);
  EXPECT_FALSE(fails(call, finite, {-32752, 65504}));
  EXPECT_TRUE(fails(call, finite, {7, 32752}));
  EXPECT_TRUE(fails(call, {.saturates = true}, {0, 32752}));
}

TEST(Stored, AnOpOfOneStepIsStillRoundedOnce) {
  const Call call = call_of("Add", {floats({1}, {1}, half), floats({1}, {0x1.8p-11}, half)});
  const ProfileRule storing{.stored = {{Stored::intermediates, true}}};
  EXPECT_FALSE(fails(call, storing, {1 + 0x1p-10}));
  EXPECT_TRUE(fails(call, storing, {1}));
}

TEST(Budgets, HoldForTheOpAndWhereverItsFunctionIsUsed) {
  const ProfileRule table{.functions = {{Function::sigmoid, {.abs = 1e-3}}}};
  const TensorPtr four = floats({1}, {4});
  constexpr double sigmoid = 0.98201379;
  EXPECT_FALSE(fails(call_of("Sigmoid", {four}), table, {sigmoid + 9e-4}));
  EXPECT_TRUE(fails(call_of("Sigmoid", {four}), table, {sigmoid + 11e-4}));
  EXPECT_FALSE(fails(call_of("Swish", {four}), table, {4 * (sigmoid + 9e-4)}));
  EXPECT_TRUE(fails(call_of("Tanh", {four}), table, {0.99932930 - 1e-5}));
}

TEST(Budgets, TheLastRoundingComesOnTopWhereStepsAreStored) {
  const ProfileRule rule{.stored = {{Stored::intermediates, true}},
                         .functions = {{Function::sqrt, {.ulp = 1}}}};
  const Call call = call_of("Sqrt", {floats({1}, {3}, half)});
  // The root of 3 is 1773.62 units of 2^-10.
  EXPECT_FALSE(fails(call, rule, {1775 * 0x1p-10}));
  EXPECT_TRUE(fails(call, rule, {1772 * 0x1p-10}));
}

}  // namespace
}  // namespace opconform
