// A result that is off by a few times its allowance fails, in one element or in all.
#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"
#include "tests/judge/drawn_call.hpp"

namespace opconform::test {
namespace {

/// From the least to the greatest of an element's right answers that are numbers.
struct Answers {
  void add(double answer) {
    if (std::isnan(answer)) return;
    low = std::min(low, answer);
    high = std::max(high, answer);
  }
  double distance(double x) const { return std::max({low - x, x - high, 0.0}); }

  double low = infinity;
  double high = -infinity;
  bool has_leeway = false;
};

std::vector<Answers> answers_of(const Expected& expected) {
  std::vector<Answers> answers(expected.size());
  for (int64_t i = 0; i < expected.size(); ++i) answers[i].add(expected.values()[i]);
  for (const Leeway& leeway : expected.leeway()) {
    answers[leeway.index].add(leeway.low);
    answers[leeway.index].add(leeway.high);
    answers[leeway.index].has_leeway = true;
  }
  return answers;
}

// The formula of docs/tolerances.md. Where results are exact, the spacing of the dtype.
double allowed_at(const Expected& expected, int64_t i, double value) {
  const FloatFormat storage = format_of(expected.values().dtype());
  const double size = std::isfinite(value) ? std::abs(value) : 0;
  if (expected.match() != Match::allowance) return storage.ulp(size) / 2;
  const double error = expected.allowance(i);
  return error + storage.ulp(size + error) / 2 + fp32_format.min_normal();
}

// Three allowances out, less what rounding takes back. A NaN or an infinity becomes 0.
std::optional<double> wrong_real(const Expected& expected, int64_t i, const Answers& answers,
                                 bool upward) {
  const FloatFormat storage = format_of(expected.values().dtype());
  for (const bool up : {upward, !upward}) {
    const double end = up ? answers.high : answers.low;
    const double allowed = allowed_at(expected, i, end);
    const double wrong =
        std::isfinite(storage.round(end)) ? storage.round(end + (up ? 3 : -3) * allowed) : 0;
    if (std::isfinite(wrong) && answers.distance(wrong) > 1.5 * allowed) return wrong;
  }
  return std::nullopt;
}

// The nearest that is not a right answer. Leeway is held in doubles, which are sparse above 2^53.
std::optional<int64_t> wrong_integer(const Tensor& right, int64_t i, const Answers& answers) {
  if (!answers.has_leeway) return right.integer(i) ^ 1;
  const double above = answers.high + std::max(1.0, fp64_format.ulp(answers.high));
  const double below = answers.low - std::max(1.0, fp64_format.ulp(answers.low));
  const auto lowest = static_cast<double>(lowest_integer(right.dtype()));
  const auto highest = static_cast<double>(highest_integer(right.dtype()));
  for (const double wrong : {above, below}) {
    if (wrong >= lowest && wrong <= highest && wrong < 0x1p63) return static_cast<int64_t>(wrong);
  }
  return std::nullopt;
}

struct Spoiled {
  Tensor tensor;
  /// All that are judged, but for those to which the dtype can give no wrong value.
  std::vector<int64_t> elements;
};

Spoiled spoil(const Expected& expected, RandomStream& random) {
  Spoiled spoiled{rounded(expected.values())};
  const std::vector<Answers> answers = answers_of(expected);
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (expected.waiver(i)) continue;
    if (spoiled.tensor.is_floating()) {
      const auto wrong = wrong_real(expected, i, answers[i], random.integer(0, 1) == 0);
      if (!wrong) continue;
      spoiled.tensor.set(i, *wrong);
    } else {
      const auto wrong = wrong_integer(expected.values(), i, answers[i]);
      if (!wrong) continue;
      spoiled.tensor.set_integer(i, *wrong);
    }
    spoiled.elements.push_back(i);
  }
  return spoiled;
}

Operands right_results(const Expectation& expected) {
  Operands results(expected.tensors.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (expected.has(i)) results[i] = share(rounded(expected[i].values()));
  }
  return results;
}

class SpoiledResults : public testing::TestWithParam<std::string> {
 protected:
  // Whether a result that passes was made to fail.
  static bool try_spoiling(const Call& call, const Expectation& expected, RandomStream& random) {
    const Operands right = right_results(expected);
    const Judgement control = judge(call, expected, right);
    EXPECT_TRUE(control.faults.empty()) << control.message();
    bool has_spoiled = false;
    for (size_t i = 0; i < right.size(); ++i) {
      // One element of a sample may be anything.
      if (!right[i] || expected[i].distribution() != nullptr) continue;
      const Spoiled all = spoil(expected[i], random);
      if (all.elements.empty()) continue;
      const int64_t chosen = all.elements[random.integer(0, std::ssize(all.elements) - 1)];
      Tensor one = *right[i];
      one.copy(chosen, all.tensor, chosen);
      const auto wrong_in = [&](const Tensor& tensor) {
        Operands got = right;
        got[i] = share(tensor);
        const Judgement judgement = judge(call, expected, got);
        return judgement.verdict() == Verdict::fail ? judgement.faults.front().wrong : 0;
      };
      EXPECT_EQ(wrong_in(one), 1) << "operand " << i << ", element " << chosen << " is "
                                  << one.element_text(chosen);
      EXPECT_EQ(wrong_in(all.tensor), std::ssize(all.elements)) << "operand " << i;
      has_spoiled = true;
    }
    return has_spoiled && control.verdict() == Verdict::pass;
  }
};

TEST_P(SpoiledResults, Fail) {
  const Op& op = *find_op(GetParam());
  std::map<Precision, int> outputs;
  std::map<Precision, int> gradients;
  for (int number = 0; number < 40 && !HasFailure(); ++number) {
    const Drawn drawn(op, number);
    RandomStream random(drawn.seed, "spoil");
    for (const Precision precision : drawn.spec.run_precisions()) {
      SCOPED_TRACE(drawn.describe(precision));
      Call call = drawn.call_at(precision);
      if (number % 2 == 1) call.arithmetic.leniencies = LeniencySet::all();
      if (try_spoiling(call, expect_outputs(call), random)) ++outputs[precision];
      if (!has_gradients(call)) continue;
      SCOPED_TRACE("gradients");
      if (try_spoiling(call, expect_gradients(call, drawn.incoming_for(call)), random))
        ++gradients[precision];
    }
  }
  constexpr int least = 8;
  for (const Precision precision : precisions_of(op)) {
    EXPECT_GE(outputs[precision], least) << name_of(precision);
    EXPECT_GE(gradients[precision], op.backward ? least : 0) << name_of(precision);
  }
}

// The tests of distributions, and the audit, spoil the others.
std::vector<std::string> ops_with_allowances() {
  std::vector<std::string> names = every_op();
  std::erase_if(names, [](const std::string& name) {
    return find_op(name)->is_random != nullptr && !find_op(name)->follows_backend;
  });
  return names;
}

INSTANTIATE_TEST_SUITE_P(EveryOp, SpoiledResults, testing::ValuesIn(ops_with_allowances()),
                         name_of_op);

}  // namespace
}  // namespace opconform::test
