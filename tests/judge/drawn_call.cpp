#include "tests/judge/drawn_call.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/cases/instance.hpp"
#include "core/cases/write_case.hpp"
#include "core/fuzz/variation.hpp"
#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"

namespace opconform::test {
namespace {

std::string input_text(const TensorPtr& tensor) {
  if (!tensor) return "none";
  constexpr int64_t most_shown = 24;
  std::string text = to_string(tensor->type()) + ":";
  for (int64_t i = 0; i < std::min(tensor->size(), most_shown); ++i)
    text += " " + tensor->element_text(i);
  return text + (tensor->size() > most_shown ? " ..." : "");
}

}  // namespace

Drawn::Drawn(const Op& op, int number)
    : seed(uint64_t{1000} * GTEST_FLAG_GET(random_seed) + number),
      sketch(fuzz::draw_sketch(op, op.name, seed)),
      spec(fuzz::to_case(sketch, fmt::format("{}/{}", op.name, seed))) {}

Call Drawn::call_at(Precision precision) const {
  const Instance instance(spec, precision, 0);
  const Node& node = instance.nodes().front();
  Call call = check_call(*sketch.op, node.attributes, instance.inputs(), node.listed_outputs);
  call.arithmetic.sums = sketch.sums;
  return call;
}

Operands Drawn::incoming_for(const Call& call) const {
  RandomStream random(seed, "incoming");
  Operands incoming(call.wanted_outputs.size());
  for (size_t i = 0; i < incoming.size(); ++i) {
    if (!call.wants_output(i) || !takes_gradient(call, i)) continue;
    Tensor gradient(call.output_types[i]);
    for (int64_t j = 0; j < gradient.size(); ++j) gradient.set(j, random.uniform(-1, 1));
    incoming[i] = share(rounded(std::move(gradient)));
  }
  return incoming;
}

std::string Drawn::describe(Precision precision) const {
  const Call call = call_at(precision);
  std::string text = fmt::format("{} with seed {} at {}", call.op->name, seed, name_of(precision));
  for (const auto& [name, value] : call.attributes)
    text += fmt::format(", {} {}", name, attribute_text(value));
  for (const TensorPtr& input : call.inputs) text += "\n  " + input_text(input);
  return text + "\n";
}

std::vector<Precision> precisions_of(const Op& op) {
  const auto follows = [](const Input& input) { return !input.default_dtype(); };
  if (std::ranges::none_of(op.inputs, follows)) return {Precision::fp32};
  return {all_precisions.begin(), all_precisions.end()};
}

bool has_gradients(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (has_gradient(call, i)) return takes_gradient(call, 0);
  }
  return false;
}

Judgement judge(const Call& call, const Expectation& expected, const Operands& got) {
  std::vector<std::string> labels;
  for (size_t i = 0; i < got.size(); ++i) labels.push_back(fmt::format("operand {}", i));
  return verify(pair_up(expected, got, labels), {.arithmetic = call.arithmetic});
}

std::vector<std::string> every_op() {
  std::vector<std::string> names;
  for (const Op& op : all_ops()) names.push_back(op.name);
  return names;
}

std::string name_of_op(const testing::TestParamInfo<std::string>& op) {
  return op.param.substr(op.param.rfind('.') + 1);
}

}  // namespace opconform::test
