// Backends that compile a whole graph.
#include <gmock/gmock.h>

#include "core/cli/tests/misbehaving.hpp"

namespace opconform::test {
namespace {

constexpr const char* neg_then_relu = R"({"inputs": [{"name": "x", "shape": [40]}], "nodes": [
  {"op": "Neg", "inputs": ["x"], "outputs": ["t"]}, {"op": "Relu", "inputs": ["t"], "outputs": ["y"]}]})";

TEST(GraphExtension, ARightFusionPassesWithOrWithoutSingleNodes) {
  for (const char* does : {"fuses", "only_fuses"})
    EXPECT_EQ(run_misbehaving(Workspace(), does, neg_then_relu).only().verdict, Verdict::pass);
}

TEST(GraphExtension, AFaultOfTheFusionAloneIsToldAsSuch) {
  const Result result = run_misbehaving(Workspace(), "fuses_wrongly", neg_then_relu).only();
  EXPECT_EQ(result.verdict, Verdict::fail);
  EXPECT_EQ(result.stage, "fused");
  EXPECT_THAT(result.message, testing::HasSubstr("only when the graph is compiled as a whole"));
}

}  // namespace
}  // namespace opconform::test
