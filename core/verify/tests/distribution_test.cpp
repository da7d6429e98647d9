// The samples here come from the standard library's generators, and not from the reference's.
#include <functional>
#include <random>

#include <gmock/gmock.h>

#include "core/ops/tests/calls.hpp"
#include "core/verify/tests/verifying.hpp"

namespace opconform {
namespace {

using Generator = std::function<double(int64_t i)>;

class RandomResults : public testing::Test {
 protected:
  double unit() { return std::uniform_real_distribution<>()(engine_); }
  double standard() { return std::normal_distribution<>()(engine_); }

  static Call noise(const char* op, int64_t count, DType dtype = DType::float32) {
    return call_of(op, {}, {{"shape", Shape{count}}, {"dtype", dtype}});
  }
  static Call coins(int64_t count, double probability) {
    return call_of("Bernoulli", {floats({count}, std::vector(count, probability))});
  }

  static Judgement judged(const Call& call, const Generator& generate) {
    Tensor got(call.output_types[0]);
    for (int64_t i = 0; i < got.size(); ++i)
      got.is_floating() ? got.set(i, generate(i)) : got.set_integer(i, std::llround(generate(i)));
    return verify_one(result_of(call), rounded(got));
  }
  static void expect_blamed(const Call& call, const Generator& generate, const std::string& words) {
    const Judgement judgement = judged(call, generate);
    EXPECT_EQ(judgement.verdict(), Verdict::fail) << words;
    EXPECT_THAT(judgement.message(), testing::HasSubstr(words));
  }

 private:
  std::mt19937_64 engine_{1};
};

TEST_F(RandomResults, OfHonestGeneratorsPassInEveryType) {
  for (const DType dtype : {DType::float64, DType::float32, DType::float16, DType::bfloat16}) {
    const Judgement normal =
        judged(noise("RandomNormal", 50000, dtype), [&](int64_t) { return standard(); });
    EXPECT_EQ(normal.verdict(), Verdict::pass) << normal.message();
    // With no more random bits than the type has digits.
    const double steps = 1 / format_of(dtype).unit_roundoff();
    const Judgement uniform = judged(noise("RandomUniform", 50000, dtype),
                                     [&](int64_t) { return std::floor(unit() * steps) / steps; });
    EXPECT_EQ(uniform.verdict(), Verdict::pass) << uniform.message();
  }
  EXPECT_EQ(judged(coins(9000, 0.25), [&](int64_t) { return unit() < 0.25; }).verdict(),
            Verdict::pass);
}

TEST_F(RandomResults, WithAWrongLawFail) {
  const Call normal = noise("RandomNormal", 20000);
  const std::string misfit = "does not follow a normal distribution with mean 0 and scale 1";
  expect_blamed(
      normal, [&](int64_t) { return standard() + 0.125; }, misfit);
  expect_blamed(
      normal, [&](int64_t) { return standard() * 1.125; }, misfit);
  // The right mean and deviation.
  expect_blamed(
      normal, [&](int64_t) { return (unit() - 0.5) * std::sqrt(12.0); }, misfit);
  expect_blamed(
      coins(9000, 0.25), [&](int64_t) { return unit() < 0.75; }, "does not follow");
  const Call classes = call_of("Multinomial", {floats({1, 2}, {1, 3})}, {{"sample_size", 9000L}});
  expect_blamed(
      classes, [&](int64_t) { return unit() < 0.75; }, "the softmax of the input");
}

TEST_F(RandomResults, ThatDependOnEachOtherFail) {
  const Call uniform = noise("RandomUniform", 20000);
  std::vector<double> kept(20000);
  expect_blamed(
      uniform, [&](int64_t i) { return kept[i] = i < 19900 ? unit() : kept[i - 12345]; },
      "the 100 draws from element 19900 on repeat those from 7555");
  expect_blamed(
      uniform, [&](int64_t i) { return kept[i] = i % 2 == 0 ? unit() : 1 - kept[i - 1]; },
      "those that lie 1 apart");
  expect_blamed(
      uniform, [](int64_t) { return 0.5; }, "all draws are equal");
}

TEST_F(RandomResults, OutsideTheSupportFailInASampleOfAnySize) {
  expect_blamed(
      noise("RandomUniform", 3), [](int64_t i) { return i == 2 ? 1.001 : 0.5; },
      "1 of 3 elements impossible under a uniform distribution from 0 to 1, at [2]");
  expect_blamed(
      noise("RandomNormal", 1), [](int64_t) { return not_a_number; }, "impossible");
  expect_blamed(
      coins(1, 0), [](int64_t) { return 1; }, "impossible");
}

TEST_F(RandomResults, ThatCouldHideAFaultAreInconclusive) {
  const auto verdict = [](const Call& call, const Generator& generate) {
    return judged(call, generate).verdict();
  };
  EXPECT_EQ(verdict(noise("RandomNormal", 1999), [&](int64_t) { return standard(); }),
            Verdict::inconclusive);
  EXPECT_EQ(verdict(coins(9000, 0.001), [](int64_t) { return 0; }), Verdict::inconclusive);
  // At 200, bfloat16 has steps of a whole deviation.
  const Call coarse = call_of(
      "RandomNormal", {}, {{"shape", Shape{9000}}, {"dtype", DType::bfloat16}, {"mean", 200.0F}});
  EXPECT_EQ(verdict(coarse, [&](int64_t) { return 200 + standard(); }), Verdict::inconclusive);
}

TEST_F(RandomResults, OfTheSmallestSampleThatPassesShowAShiftedMean) {
  const Call normal = noise("RandomNormal", 2000);
  EXPECT_EQ(judged(normal, [&](int64_t) { return standard(); }).verdict(), Verdict::pass);
  expect_blamed(
      normal, [&](int64_t) { return standard() + 0.375; }, "does not follow");
}

Judgement judged_as_given(Call call, const Operands& got) {
  call.given_outputs = got;
  return verify(pair_up(expect_outputs(call), got, {"first", "second"}), {});
}

TEST_F(RandomResults, OfDropoutMustFollowFromTheirOwnMask) {
  constexpr int64_t count = 6000;
  const Call call = check_call(*find_op("Dropout"), {},
                               {floats({count}, std::vector(count, 3.0)), floats({}, {0.25}),
                                wholes({}, {1}, DType::boolean)},
                               {true, true});
  std::vector<int64_t> bits;
  std::vector<double> values;
  while (std::ssize(bits) < count) values.push_back(4.0 * bits.emplace_back(unit() < 0.75));
  const TensorPtr mask = wholes({count}, bits, DType::boolean);
  EXPECT_EQ(judged_as_given(call, {floats({count}, values), mask}).verdict(), Verdict::pass);
  values[7] = 4 - values[7];
  EXPECT_THAT(judged_as_given(call, {floats({count}, values), mask}).message(),
              testing::HasSubstr("first: 1 of 6000 elements wrong, at [7]"));
}

// Each box overlaps the next by 0.6, and the one after that by a third.
std::string message_on_boxes(const std::vector<double>& scores, double threshold,
                             const std::vector<int64_t>& taken) {
  const Call call = call_of("NonMaxSuppression",
                            {floats({1, 3, 4}, {0, 0, 1, 4, 0, 1, 1, 5, 0, 2, 1, 6}),
                             floats({1, 1, 3}, scores), wholes({}, {9}), floats({}, {threshold})});
  std::vector<int64_t> rows;
  for (const int64_t box : taken) rows.insert(rows.end(), {0, 0, box});
  return judged_as_given(call, {wholes({std::ssize(taken), 3}, rows)}).message();
}

TEST(SuppressedBoxes, AtTheThresholdMayStayOrGo) {
  EXPECT_EQ(message_on_boxes({3, 2, 1}, 0.6, {0, 1, 2}), "");
  EXPECT_EQ(message_on_boxes({3, 2, 1}, 0.6, {0, 2}), "");
  EXPECT_EQ(message_on_boxes({3, 2, 1}, 0.6, {0, 1}), "");
  EXPECT_NE(message_on_boxes({3, 2, 1}, 0.6, {0}), "");
  EXPECT_NE(message_on_boxes({3, 2, 1}, 0.6, {0, 2, 1}), "");
  EXPECT_THAT(message_on_boxes({3, 2, 1}, 0.5999, {0, 1, 2}),
              testing::HasSubstr("a wrong count: it found 3, where the data has 2"));
  EXPECT_NE(message_on_boxes({3, 2, 1}, 0.6001, {0, 2}), "");
}

TEST(SuppressedBoxes, FollowFromWhicheverOfTiedOnesCameFirst) {
  EXPECT_EQ(message_on_boxes({2, 2, 1}, 0.5, {0, 2}), "");
  EXPECT_EQ(message_on_boxes({2, 2, 1}, 0.5, {1}), "");
  EXPECT_NE(message_on_boxes({2, 2, 1}, 0.5, {1, 2}), "");
  EXPECT_NE(message_on_boxes({2, 2, 1}, 0.5, {2, 0}), "");
}

}  // namespace
}  // namespace opconform
