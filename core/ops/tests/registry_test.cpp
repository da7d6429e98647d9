// Properties that every definition has, checked on calls drawn from it.
#include "core/ops/registry.hpp"

#include <cmath>

#include <gtest/gtest.h>

#include "core/ops/draw.hpp"
#include "core/ops/evaluate.hpp"

namespace opconform {
namespace {

constexpr int draws = 150;

Call draw_call(const Op& op, RandomStream& random) {
  const Sample sample = draw_sample(op, random);
  return check_call(op, sample.attributes, sample.inputs, sample.listed_outputs);
}

Operands random_gradients(const Call& call, RandomStream& random) {
  Operands gradients(call.output_types.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!call.wants_output(i) || !takes_gradient(call, i)) continue;
    Tensor gradient(call.output_types[i]);
    for (int64_t j = 0; j < gradient.size(); ++j) gradient.set(j, random.uniform(-1, 1));
    gradients[i] = share(std::move(gradient));
  }
  return gradients;
}

// Σ dy · y with one input element moved by `step`. Its derivative is that element's gradient.
double loss(Call call, const Operands& dy, size_t input, int64_t element, double step) {
  Tensor moved = call.input(input);
  moved.set(element, moved[element] + step);
  call.inputs[input] = share(std::move(moved));
  const Expectation y = expect_outputs(call);
  double total = 0;
  for (size_t i = 0; i < dy.size(); ++i) {
    for (int64_t j = 0; dy[i] && j < dy[i]->size(); ++j) {
      // Masked positions may be infinite, and do not move.
      if (std::isfinite(y[i].values()[j])) total += (*dy[i])[j] * y[i].values()[j];
    }
  }
  return total;
}

// Nothing at a kink or a pole, where the slopes on the two sides differ.
std::optional<double> central_difference(const Call& call, const Operands& dy, size_t input,
                                         int64_t element) {
  constexpr double step = 1e-6;
  const double centre = loss(call, dy, input, element, 0);
  const double right = (loss(call, dy, input, element, step) - centre) / step;
  const double left = (centre - loss(call, dy, input, element, -step)) / step;
  const double slope = (left + right) / 2;
  const bool smooth = std::abs(right - left) <= 1e-3 * (1e-2 + std::abs(slope));
  return smooth && std::abs(centre) < 1e3 ? std::optional(slope) : std::nullopt;
}

// Returns how many of the slopes compared were not zero.
int compare_slopes(const Call& call, const Operands& dy, size_t input, const Expected& dx,
                   RandomStream& random) {
  int telling = 0;
  for (int probe = 0; probe < std::min<int64_t>(dx.size(), 4); ++probe) {
    const int64_t element = random.integer(0, dx.size() - 1);
    const std::optional<double> slope = central_difference(call, dy, input, element);
    if (!slope || !std::isfinite(dx.values()[element])) continue;
    EXPECT_NEAR(dx.values()[element], *slope, 1e-5 * (1 + std::abs(*slope)))
        << "input " << input << ", " << to_string(call.input(input).type()) << ", element "
        << element;
    telling += *slope != 0 ? 1 : 0;
  }
  return telling;
}

std::vector<std::string> op_names(bool only_differentiable) {
  std::vector<std::string> names;
  for (const Op& op : all_ops()) {
    if (op.backward || !only_differentiable) names.push_back(op.name);
  }
  return names;
}

std::string by_name(const testing::TestParamInfo<std::string>& op) {
  return op.param.substr(op.param.rfind('.') + 1);
}

class EveryOp : public testing::TestWithParam<std::string> {};
class EveryGradient : public testing::TestWithParam<std::string> {};

TEST_P(EveryOp, IsDescribedAndGivesSoundAllowancesOnDrawnCalls) {
  const Op& op = *find_op(GetParam());
  EXPECT_FALSE(op.family.empty() || op.summary.empty() || op.allowance.empty());
  RandomStream random(0, op.name);
  int64_t elements = 0;
  int64_t judged = 0;
  for (int i = 0; i < draws; ++i) {
    for (const auto& output : expect_outputs(draw_call(op, random)).tensors) {
      for (int64_t j = 0; output && j < output->size(); ++j, ++elements) {
        ASSERT_GE(output->allowance(j), 0) << "draw " << i;
        judged += output->allowance(j) != infinity ? 1 : 0;
      }
    }
  }
  EXPECT_GT(judged, elements * 3 / 4);
}

TEST_P(EveryGradient, MatchesFiniteDifferences) {
  const Op& op = *find_op(GetParam());
  RandomStream random(1, op.name);
  std::vector<int> compared(op.inputs.size());
  for (int i = 0; i < draws && !HasFailure(); ++i) {
    const Call call = draw_call(op, random);
    if (!takes_gradient(call, 0)) continue;
    SCOPED_TRACE("draw " + std::to_string(i));
    const Operands dy = random_gradients(call, random);
    const Expectation dx = expect_gradients(call, dy);
    for (size_t input = 0; input < call.inputs.size(); ++input) {
      int& count = compared[std::min(input, compared.size() - 1)];
      if (dx.has(input)) count += compare_slopes(call, dy, input, dx[input], random);
    }
  }
  for (size_t input = 0; input < op.inputs.size(); ++input) {
    if (op.inputs[input].is_differentiable) {
      EXPECT_GE(compared[input], 10) << "too few slopes compared for " << op.inputs[input].name;
    }
  }
}

TEST(Draw, KeepsAShapeSmallApartFromItsEmptyAxes) {
  RandomStream random(1, "shapes");
  Draw draw(*find_op("Relu"), random);
  for (int i = 0; i < 5000; ++i) {
    Shape shape = draw.shape(8);
    std::erase(shape, 0);
    ASSERT_LE(element_count(shape), 400) << "draw " << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Registry, EveryOp, testing::ValuesIn(op_names(false)), by_name);
INSTANTIATE_TEST_SUITE_P(Registry, EveryGradient, testing::ValuesIn(op_names(true)), by_name);

}  // namespace
}  // namespace opconform
