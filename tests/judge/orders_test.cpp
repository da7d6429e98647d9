// However an honest kernel orders its sums, it passes.
#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"
#include "tests/judge/drawn_call.hpp"
#include "tests/judge/evaluators.hpp"

namespace opconform::test {
namespace {

struct Device {
  std::string name;
  Precision storage;
  FloatFormat compute;
};

const std::vector<Device> devices{{"fp32", Precision::fp32, fp32_format},
                                  {"fp16 in fp32", Precision::fp16, fp32_format},
                                  {"fp16", Precision::fp16, fp16_format},
                                  {"bf16 in fp32", Precision::bf16, fp32_format},
                                  {"bf16", Precision::bf16, bf16_format}};

// A machine records every step, which takes seconds for the scores of the largest Attention.
bool suits_machine(const Call& call) {
  const auto is_small = [](const TensorType& type) { return element_count(type.shape) <= 10'000; };
  return call.input(0).is_floating() && std::ranges::all_of(call.output_types, is_small);
}

std::string fault_text(const Judgement& judgement) {
  const Fault& fault = judgement.faults.front();
  if (fault.worst.empty()) return summary_of(fault);
  const WrongElement& worst = fault.worst.front();
  return fmt::format("{}; at {} got {}, expected {} ± {:.3g}", summary_of(fault),
                     to_string(worst.at), to_string(worst.got, worst.expected),
                     to_string(worst.expected, worst.got), worst.allowed);
}

class EveryOrder : public testing::TestWithParam<std::string> {
 protected:
  // Two orders for each call, in turn: for the same time, more calls find more than more orders.
  void try_orders(const Drawn& drawn, const Device& device) {
    Call call = drawn.call_at(device.storage);
    call.arithmetic.compute = device.compute;
    const Operands incoming = drawn.incoming_for(call);
    const Expectation y = expect_outputs(call);
    const Expectation dx = expect_gradients(call, incoming);
    for (int i = 0; i < 2; ++i) {
      const honest::Order order = honest::all_orders.at(turn_++ % honest::all_orders.size());
      honest::Machine machine(device.compute, order, drawn.seed);
      const honest::Results got = honest::evaluate(call, incoming, machine);
      const auto take = [&](const std::string& what, const Judgement& judgement) {
        EXPECT_TRUE(judgement.faults.empty())
            << drawn.describe(device.storage) << what << " of " << device.name << ", "
            << name_of(order) << ": " << fault_text(judgement);
        const int pass =
            judgement.verdict() == Verdict::pass && judgement.coverage().checked > 0 ? 1 : 0;
        passes[what + " of " + device.name] += pass;
        passes[what + " in the order " + std::string(name_of(order))] += pass;
      };
      take("outputs", judge(call, y, got.outputs));
      take("gradients", judge(call, dx, got.gradients));
    }
  }

  std::map<std::string, int> passes;

 private:
  size_t turn_ = 0;
};

TEST_P(EveryOrder, StaysInsideTheAllowance) {
  for (int number = 0; number < 80; ++number) {
    const Drawn drawn(*find_op(GetParam()), number);
    if (!suits_machine(drawn.call_at(Precision::fp32))) continue;
    for (const Device& device : devices) try_orders(drawn, device);
  }
  ASSERT_EQ(passes.size(), 2 * (devices.size() + honest::all_orders.size()));
  // bf16 arithmetic leaves most gradients of normalisations and of attention inconclusive.
  for (const auto& [what, count] : passes)
    EXPECT_GE(count, what == "gradients of bf16" ? 4 : 20) << what;
}

std::vector<std::string> ops_that_sum() {
  std::vector<std::string> names;
  for (const auto& [name, evaluator] : honest::all_evaluators()) names.push_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Sums, EveryOrder, testing::ValuesIn(ops_that_sum()), name_of_op);

// Otherwise the test above would try one order six times.
TEST(Machine, EachOrderRoundsInItsOwnWay) {
  std::map<honest::Order, std::vector<float>> totals;
  for (const honest::Order order : honest::all_orders) {
    honest::Machine machine(bf16_format, order, 0);
    RandomStream random(0, "terms");
    for (int round = 0; round < 20; ++round) {
      honest::Reals terms;
      for (int i = 0; i < 100; ++i) terms.push_back(machine.load(random.uniform(-1, 1)));
      totals[order].push_back(machine.dot(terms, terms).value);
    }
    for (const auto& [other, theirs] : totals) {
      EXPECT_TRUE(other == order || theirs != totals[order])
          << name_of(order) << ", " << name_of(other);
    }
  }
}

}  // namespace
}  // namespace opconform::test
