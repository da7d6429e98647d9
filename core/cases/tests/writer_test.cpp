#include <gtest/gtest.h>

#include "core/cases/drawn_case.hpp"
#include "core/cases/tests/reading.hpp"
#include "core/cases/write_case.hpp"
#include "core/ops/registry.hpp"
#include "core/tensor/packing.hpp"

namespace opconform {
namespace {

void expect_same_call(const Case& written, const Case& read) {
  const Instance before(written, Precision::fp32, 3);
  const Instance after(read, Precision::fp32, 3);
  ASSERT_EQ(before.inputs().size(), after.inputs().size());
  for (size_t i = 0; i < before.inputs().size(); ++i) {
    ASSERT_EQ(before.inputs()[i] == nullptr, after.inputs()[i] == nullptr);
    if (!before.inputs()[i]) continue;
    EXPECT_EQ(before.inputs()[i]->type(), after.inputs()[i]->type());
    EXPECT_EQ(pack(*before.inputs()[i]), pack(*after.inputs()[i]));
  }
  EXPECT_EQ(before.wanted_gradients(), after.wanted_gradients());
  EXPECT_EQ(written.sum_bound(), read.sum_bound());
  EXPECT_EQ(written.tolerances, read.tolerances);
  EXPECT_EQ(write_cases({written}), write_cases({read}));
}

TEST(Writer, DrawnCasesOfEveryOpReadBackTheSame) {
  for (const Op& op : all_ops()) {
    for (int seed = 0; seed < 5; ++seed) {
      const Case drawn = draw_case(op, op.name, seed);
      SCOPED_TRACE(op.name + " at seed " + std::to_string(seed));
      expect_same_call(drawn, cases_in(write_cases({drawn})).at(0));
    }
  }
}

TEST(Writer, BlocksAndBitsReadBackTheSame) {
  for (const Case& spec : cases_in(R"({"cases": [
    {"op": "Identity", "inputs": [{"blocks": "q6_k", "shape": [2, 512]}]},
    {"op": "Identity", "inputs": [{"dtype": "float8_e5m2", "bits": true, "data": [1, 124, 128]}]}]})"))
    expect_same_call(spec, cases_in(write_cases({spec})).at(0));
}

TEST(Writer, AGraphWithEverySourceReadsBackTheSame) {
  const Case spec = cases_in(R"({"name": "a \"graph\"", "strict": true, "tags": ["t"],
    "tolerance": {"fp32": {"abs": 1e-3, "ulp": 2}, "bf16": "exact"},
    "inputs": [
      {"name": "a", "shape": [2, 3], "random": {"normal": [1, 2]}, "grad": true, "layout": "nhwc"},
      {"name": "b", "shape": [3], "ramp": {"steps": [0.1]}, "constant": true},
      {"name": "c", "shape": [2, 3], "set": [{"at": [0, "1:"], "to": "-inf"}, {"at": -1, "to": -0.0}]},
      {"name": "d", "shape": [2, 3], "random": {"sparse": {"count": 2, "axes": [-1]}}},
      {"name": "e", "shape": [3], "random": {"choice": [1, 0.25]}}],
    "nodes": [{"op": "Sum", "inputs": ["a", "b", "c", "d", "e"], "outputs": ["s"]},
              {"op": "LeakyRelu", "attrs": {"alpha": 0.3}, "inputs": ["s"], "outputs": ["y"]}],
    "outputs": [{"name": "y", "grad": {"fill": 2}}]})")[0];
  expect_same_call(spec, cases_in(write_cases({spec})).at(0));
}

}  // namespace
}  // namespace opconform
