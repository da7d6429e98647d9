// Views, bad calls, properties and large tensors, on the bundled backends and on faulty ones.
#include <gmock/gmock.h>

#include "core/cli/tests/harness.hpp"

namespace opconform::test {
namespace {

using testing::HasSubstr;

FinishedRun run_with_fault(const Workspace& space, const std::string& fault, Words words) {
  words.insert(words.end(), {"--plugin", "faulty", "--option", "fault=" + fault, "--precision",
                             "fp32", "--no-rerun"});
  return space.run(words);
}

void expect_all_pass(const FinishedRun& run) {
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_EQ(run.count(Verdict::pass), std::ssize(run.results)) << run.out;
}

TEST(Views, OfEveryFormPassOnTheBundledBackends) {
  const FinishedRun run =
      Workspace().run({source_path("cases/pytorch"), "--view", "all", "--precision", "fp16"});
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_GT(run.count(Verdict::pass), 15'000);
}

TEST(Views, PassOnCpuInFloat64) {
  const Workspace space;
  const Words draw{build_path("tests/draw_cases"), "drawn", "2", "3", "float64"};
  ASSERT_EQ(space.execute(draw).exit_code, 0);
  const FinishedRun run = space.run({"drawn", "--plugin", "cpu", "--view", "all"});
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
}

TEST(Views, AreNeverGivenToAPluginWithoutTheExtension) {
  const Workspace space;
  const FinishedRun run = space.run(
      {space.write("case.json", R"({"op": "Relu", "inputs": [{"shape": [4, 6]}]})"), "--plugin",
       build_path("tests/misbehaving.so"), "--view", "transposed", "--precision", "fp32"});
  EXPECT_EQ(run.only().case_name, "case/view=transposed");
  EXPECT_EQ(run.only().verdict, Verdict::unsupported);
}

TEST(Views, TheDiagnosisNamesTheInputWhoseStridesWereIgnored) {
  const Workspace space;
  space.write("case.json", R"({"op": "Add", "inputs": [
    {"shape": [4, 6]}, {"shape": [4, 6], "view": {"strides": [1, 4]}}]})");
  const Result result = run_with_fault(space, "ignore-strides/Add", {"case.json"}).only();
  EXPECT_EQ(result.verdict, Verdict::fail);
  EXPECT_THAT(result.message, HasSubstr("what ignoring the strides of input 1 (B) would give"));
}

TEST(Views, AWriteIntoTheGapsOfAnOutputIsFound) {
  const Workspace space;
  space.write("case.json", R"({"op": "Neg", "inputs": [{"shape": [4, 6]}],
    "outputs": [{"shape": [4, 6], "view": {"strides": [8, 1]}}]})");
  const Result result = run_with_fault(space, "dense-output/Neg", {"case.json"}).only();
  EXPECT_THAT(result.faults, testing::Contains(testing::Field(&Fault::kind, "out_of_bounds")));
}

TEST(Views, ThatCannotBeAreBadInput) {
  const Workspace space;
  for (const auto& [view, cause] : {std::pair{R"({"strides": [1]})", "strides"},
                                    {R"({"strides": [-3, 1]})", "offset"},
                                    {R"({"strides": [0, 1]})", "at one place"}}) {
    space.write("case.json", std::string(R"({"op": "Neg", "inputs": [
      {"data": [[1, 2, 3], [4, 5, 6]], "view": )") +
                                 view + "}]}");
    const Finished check = space.opconform({"check", "case.json"});
    EXPECT_EQ(check.exit_code, 2) << view;
    EXPECT_THAT(check.out + check.err, testing::AllOf(HasSubstr("case.json:2"), HasSubstr(cause)));
  }
}

TEST(BadCalls, AreAllRefusedByTheBundledBackends) {
  const FinishedRun run = Workspace().run({"--tag", "refuse", "--precision", "fp32"});
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_GT(100 * run.count(Verdict::pass), 99 * std::ssize(run.results));
  EXPECT_GT(run.record.case_count, 900);
}

TEST(BadCalls, WithAVariableIndexAreRefusedAsTheyRun) {
  const Workspace space;
  space.write("case.json",
              R"({"op": "Gather", "refuse": true, "inputs": [{"shape": [3]}, {"data": [1, 3]}]})");
  expect_all_pass(space.run({"case.json", "--plugin", "cpu", "--plugin", "opencl"}));
}

TEST(BadCalls, AreThoseThatTheConstraintsGive) {
  EXPECT_TRUE(Workspace().opconform({"ops", "--refusals"}).out ==
              read_text(source_path("sets/refuse/constraints.json")))
      << "run: build/bin/opconform ops --refusals >sets/refuse/constraints.json";
}

TEST(BadCalls, MustBreakARule) {
  const Workspace space;
  space.write("case.json", R"({"op": "Neg", "refuse": true, "inputs": [{"shape": [3]}]})");
  const Finished check = space.opconform({"check", "case.json"});
  EXPECT_EQ(check.exit_code, 2);
  EXPECT_THAT(check.out + check.err, HasSubstr("the call breaks no rule of Neg"));
}

TEST(Properties, CpuKeepsItsBitsOnASecondRunAndAtAnyThreadCount) {
  const Workspace space;
  space.write("promise.json",
              R"({"rules": [{"properties": {"repeatable": true, "thread-invariant": true}}]})");
  const FinishedRun run = space.run({source_path("cases/kernels"), "--plugin", "cpu", "--profile",
                                     "promise.json", "--precision", "fp32"});
  expect_all_pass(run);
  EXPECT_EQ(run.results.at(0).properties.size(), 2);
}

TEST(NearCalls, ShowACacheWithTooCoarseAKey) {
  const FinishedRun run = run_with_fault(Workspace(), "coarse-key", {"--tag", "near-calls"});
  EXPECT_GT(run.count(Verdict::fail), 100);
}

// 4.5 million elements, which is enough to be judged in blocks.
constexpr const char* large_neg = R"({"op": "Neg", "inputs": [{"shape": [1500, 3001]}]})";

TEST(Blocks, CoverEveryElementWithOrWithoutSharedMemory) {
  const Workspace space;
  space.write("case.json", large_neg);
  for (Words words : {Words{}, Words{"--launcher", "env"}}) {
    words.insert(words.end(), {"case.json", "--plugin", "cpu", "--precision", "fp32"});
    const Result result = space.run(words).only();
    EXPECT_EQ(result.verdict, Verdict::pass);
    EXPECT_EQ(result.coverage->checked, 1500 * 3001);
  }
}

TEST(Blocks, PlaceAFaultInTheWholeTensor) {
  const Workspace space;
  space.write("case.json", large_neg);
  const Result result = run_with_fault(space, "last-element/Neg", {"case.json"}).only();
  ASSERT_EQ(result.verdict, Verdict::fail);
  EXPECT_EQ(result.faults.at(0).wrong, 1);
  EXPECT_THAT(result.faults.at(0).worst.at(0).at, testing::ElementsAre(1499, 3000));
}

// The reference plugin computes the whole call at once, so a cut that changes an answer fails.
TEST(Blocks, GiveTheAnswersOfTheWholeCall) {
  const Workspace space;
  space.write("cases.json", R"({"define": {"X": {"shape": [66, 8, 90, 90]}}, "cases": [
    {"op": "Sub", "inputs": ["$X", {"shape": [8, 1, 90]}]},
    {"op": "Softmax", "attrs": {"axis": 0}, "inputs": ["$X"]},
    {"op": "ReduceMax", "attrs": {"keepdims": 0}, "inputs": ["$X", {"data": [0, 2]}]},
    {"op": "Transpose", "attrs": {"perm": [2, 0, 3, 1]}, "inputs": ["$X"]},
    {"op": "Gather", "attrs": {"axis": 1}, "inputs": ["$X", {"data": [[7, 0]]}]},
    {"op": "Conv", "attrs": {"strides": [9, 9]}, "inputs": ["$X", {"shape": [3, 8, 2, 2]}, {"shape": [3]}]},
    {"op": "Gemm", "attrs": {"transB": 1}, "inputs": [{"shape": [2, 2100]}, {"shape": [2001, 2100]}, {"shape": [2001]}]}]})");
  expect_all_pass(space.run({"cases.json", "--plugin", "reference", "--precision", "fp32"}));
}

TEST(Sets, AreValid) {
  const Finished check =
      Workspace().opconform({"check", source_path("sets/layers"), source_path("sets/huge")});
  EXPECT_EQ(check.exit_code, 0) << check.out << check.err;
}

TEST(Smoke, ListsOnlyCasesOfTheSuiteAndPasses) {
  const FinishedRun run = Workspace().run({"--tag", "smoke", "--plugin", "cpu"});
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_EQ(run.record.case_count,
            std::ranges::count(read_text(source_path("sets/smoke.txt")), '\n'))
      << "run: python3 scripts/choose_smoke.py";
}

}  // namespace
}  // namespace opconform::test
