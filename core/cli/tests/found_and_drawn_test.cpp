// Ops whose shapes depend on data, and random ones, through the whole program.
#include <gmock/gmock.h>

#include "core/cli/tests/misbehaving.hpp"

namespace opconform::test {
namespace {

using testing::HasSubstr;

constexpr const char* three_of_five =
    R"({"op": "NonZero", "precisions": ["fp32"], "inputs": [{"data": [0, 0, 1, 2, 3]}]})";

Result with_fault(const std::string& fault, const std::string& cases, const Words& more = {}) {
  const Workspace space;
  Words words{space.write("cases.json", cases), "--plugin", "faulty", "--option", "fault=" + fault};
  words.insert(words.end(), more.begin(), more.end());
  return space.run(words).only();
}

TEST(DataShapes, AreDeclinedForAPluginWithoutTheExtension) {
  const Result result = run_misbehaving(Workspace(), "", three_of_five).only();
  EXPECT_EQ(result.verdict, Verdict::unsupported);
  EXPECT_THAT(result.message, HasSubstr("does not declare the extension opconform.data-shape/1"));
}

TEST(DataShapes, ThatAreRightCountAsChecked) {
  const Result result = with_fault("none", three_of_five);
  EXPECT_EQ(result.verdict, Verdict::pass);
  EXPECT_TRUE(result.shapes_checked);
}

TEST(DataShapes, WithAWrongCountFailAndSaySo) {
  EXPECT_THAT(with_fault("short-count", three_of_five).message,
              HasSubstr("got [1, 2], expected [1, 3]; a wrong count: it found 2, where the data"));
  const Result padded = with_fault("padded-count", three_of_five);
  EXPECT_EQ(padded.verdict, Verdict::fail);
  EXPECT_THAT(padded.message, HasSubstr("it found 5"));
}

TEST(DataShapes, ThatAreKeptFromEarlierDataFail) {
  EXPECT_THAT(with_fault("stale-data", three_of_five).message,
              HasSubstr("expected [1, 3]; only after the kernel has run on other data"));
}

TEST(DataShapes, AreStruckByAFaultWithAPeriod) {
  EXPECT_EQ(with_fault("flaky", three_of_five, {"--repeat", "2"}).verdict, Verdict::flaky);
}

TEST(RandomOps, TakeNeitherTypedValuesNorAStatedTolerance) {
  const std::string start = R"({"op": "RandomUniform", "attrs": {"shape": [2]}, "inputs": [], )";
  EXPECT_THAT(with_fault("none", start + R"("outputs": [{"data": [0.5, 0.25]}]})").message,
              HasSubstr("its results are random, so they cannot be typed"));
  EXPECT_THAT(with_fault("none", start + R"("tolerance": "exact"})").message,
              HasSubstr("random results are judged by their distribution"));
}

TEST(RandomOps, WithAFaultFailAgainInAFreshWorker) {
  const Result result = with_fault(
      "repeated-block", R"({"op": "RandomNormal", "attrs": {"shape": [5000]}, "inputs": []})");
  EXPECT_EQ(result.verdict, Verdict::fail);
  EXPECT_EQ(result.faults.at(0).kind, "distribution");
  EXPECT_THAT(result.message, HasSubstr("the 2000 draws from element 3000 on repeat those from 0"));
}

TEST(Recording, KeepsEachPrecisionsOwnShapesAndNoRandomValues) {
  const Workspace space;
  // In 16 bits the first two are one value, and neither is above the limit.
  space.write("in/cases.json", R"({"define": {"x": [1, 1.0001, 2]}, "cases": [
    {"name": "unique", "op": "Unique", "inputs": [{"data": "$x"}]},
    {"name": "graph", "inputs": [{"name": "x", "data": "$x", "grad": true}, {"name": "limit", "data": 1}],
     "nodes": [{"op": "Greater", "inputs": ["x", "limit"], "outputs": ["keep"]},
               {"op": "Compress", "inputs": ["x", "keep"], "outputs": ["y"]}]},
    {"name": "noise", "op": "RandomNormal", "attrs": {"shape": [3000]}, "inputs": []}]})");
  const Finished recorded = space.opconform({"record", "in", "--out", "recorded"});
  ASSERT_EQ(recorded.exit_code, 0) << recorded.err;
  const FinishedRun run = space.run({"recorded", "--plugin", "reference"});
  EXPECT_EQ(run.exit_code, 0) << run.out;
  EXPECT_EQ(run.count(Verdict::pass), 7);
}

}  // namespace
}  // namespace opconform::test
