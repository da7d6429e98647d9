// The allowance of a recurrence stays sharp over hundreds of steps.
#include <algorithm>

#include <gtest/gtest.h>

#include "core/ops/tests/calls.hpp"
#include "core/tensor/random.hpp"

namespace opconform {
namespace {

constexpr int64_t long_steps = 200;
constexpr int64_t long_width = 16;

TensorPtr drawn_uniform(const Shape& shape, double size, RandomStream& random) {
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = random.uniform(-size, size);
  return floats(shape, values);
}

// A row of R has a 1-norm near 3, by which a bound would grow at each step.
Operands long_operands(int64_t gates) {
  RandomStream random(1, "long");
  const Shape weights{1, gates * long_width, long_width};
  return {drawn_uniform({long_steps, 1, long_width}, 1, random),
          drawn_uniform(weights, 0.4, random), drawn_uniform(weights, 0.4, random)};
}

TEST(Recurrence, IsNotAllowedMoreWithEachStep) {
  for (const auto& [op, gates] : {std::pair{"LSTM", 4}, {"GRU", 3}, {"RNN", 1}}) {
    const Call call = call_of(op, long_operands(gates));
    const Expected y = result_of(call);
    const Expected dx = expect_gradients(call, {call.inputs[0]})[0];
    for (int64_t i = 0; i < y.size(); ++i) {
      ASSERT_LT(y.allowance(i), 1e-3) << op << ", step " << i / long_width;
      ASSERT_LT(dx.allowance(i), 1e-2) << op << ", step " << i / long_width;
    }
  }
}

TEST(Recurrence, ShowsALateStepThatIsDropped) {
  const Operands inputs = long_operands(4);
  const Expected right = result_of(call_of("LSTM", inputs));
  std::vector<double> x = inputs[0]->reals();
  x.erase(x.end() - 6 * long_width, x.end() - 5 * long_width);
  const Expected wrong = result_of(
      call_of("LSTM", {floats({long_steps - 1, 1, long_width}, x), inputs[1], inputs[2]}));
  // Five steps later, in the last state alone.
  int shown = 0;
  for (int64_t j = 1; j <= long_width; ++j) {
    const double error = right.values()[right.size() - j] - wrong.values()[wrong.size() - j];
    shown += std::abs(error) > right.allowance(right.size() - j) ? 1 : 0;
  }
  EXPECT_GT(shown, long_width / 2);
}

// H = 2 · H - 1 stays at 1, and doubles every error.
TEST(Recurrence, IsAllowedMoreWhereErrorsReallyGrow) {
  constexpr int64_t steps = 12;
  const Expected y = result_of(
      call_of("RNN",
              {floats({steps, 1, 1}, std::vector<double>(steps, 1)), floats({1, 1, 1}, {-1}),
               floats({1, 1, 1}, {2}), nullptr, nullptr, floats({1, 1, 1}, {1})},
              {{"activations", std::string("Relu")}}));
  EXPECT_EQ(y.values()[steps - 1], 1);
  EXPECT_GT(y.allowance(steps - 1), 1000 * y.allowance(0));
}

}  // namespace
}  // namespace opconform
