// The commands that check cases, and those that write them.
#include <gmock/gmock.h>

#include "core/cli/tests/faulty.hpp"
#include "core/tensor/npy.hpp"

namespace opconform::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST(Check, ReportsEveryMistakeOfAFileAtOnceAndNoEchoes) {
  const Workspace space;
  space.write("wrong.json", R"({"cases": [
    {"op": "Conv", "attrs": {"stride": [1], "group": "two"},
     "inputs": [{"shap": [1]},
                {"shape": [1], "dtype": "flaot32", "layout": "nwhc"}],
     "tolerence": "exact"},
    {"inputs": [{"name": "x", "shape": [-1]}],
     "nodes": [{"op": "Rleu", "inputs": ["x"], "outputs": ["y"]},
               {"op": "Abs", "inputs": ["y"], "outputs": ["z"]}]}]})");
  const Finished check = space.opconform({"check", "wrong.json"});
  EXPECT_EQ(check.exit_code, 2);
  EXPECT_THAT(check.err, testing::MatchesRegex("wrong.json:2:30: [^\n]*strides[^\n]*\n"
                                               "wrong.json:2:54: cases.0..attrs.group[^\n]*\n"
                                               "wrong.json:3:18: [^\n]*shape[^\n]*\n"
                                               "wrong.json:4:41: [^\n]*float32[^\n]*\n"
                                               "wrong.json:4:62: [^\n]*nhwc[^\n]*\n"
                                               "wrong.json:5:6: [^\n]*tolerance[^\n]*\n"
                                               "wrong.json:6:[^\n]*shape[^\n]*\n"
                                               "wrong.json:7:[^\n]*Relu[^\n]*\n"));
}

TEST(Record, SpellsOutWhatWasRandomAndFillsInWhatWasExpected) {
  const Workspace space;
  space.write("in/mul.json",
              R"({"op": "Mul", "inputs": [{"data": [1.5, 2], "grad": true}, {"shape": [2]}]})");
  ASSERT_EQ(space.opconform({"record", "in", "--out", "out"}).exit_code, 0);
  const std::string text = space.read("out/mul.json");
  EXPECT_THAT(text, testing::Not(HasSubstr("true")));
  EXPECT_THAT(text, ContainsRegex(R"("outputs"(.|\s)*"data".*"grad": \{"data")"));
  EXPECT_EQ(space.run({"out", "--plugin", "reference", "--seed", "77"}).count(Verdict::pass), 3);
  EXPECT_EQ(space.opconform({"record", "in", "--out", "in"}).exit_code, 2);
}

TEST(Authoring, TakesFormulasLiteralsAndOnePrecision) {
  const Workspace space;
  space.write("cases.json", R"json({"cases": [
    {"name": "formula", "op": "Shape", "vary": {"K": [7]}, "precisions": "fp16",
     "inputs": [{"shape": ["$K/2", "2*($K + 1)", "$K%4"]}], "outputs": [{"data": [3, 16, 3]}]},
    {"name": "real", "op": "Neg", "vary": {"K": [7]}, "precision": "fp32",
     "inputs": [{"data": ["$K/2"]}], "outputs": [{"data": [-3.5]}]},
    {"name": "literal", "precision": "bf16", "inputs": [{"name": "x", "data": [1, 2]}],
     "nodes": [{"op": "Mul", "inputs": ["x", 0.5], "outputs": ["half"]},
               {"op": "Reshape", "inputs": ["half", [2, 1]], "outputs": ["y"]}],
     "outputs": [{"name": "y", "data": [[0.5], [1]]}]}]})json");
  const FinishedRun run = space.run({"cases.json", "--plugin", "reference"});
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_EQ(run.count(Verdict::pass), 3);
}

TEST(Authoring, AWrongFormulaIsNamedWithItsCause) {
  const Workspace space;
  for (const auto& [formula, cause] : {std::pair{"$K/0", "a divisor is 0"},
                                       {"($K+1", "a bracket is not closed"},
                                       {"$K*", "is missing at the end"}}) {
    space.write("case.json", R"({"op": "Neg", "vary": {"K": [4]}, "inputs": [{"shape": [")" +
                                 std::string(formula) + R"("]}]})");
    const Finished check = space.opconform({"check", "case.json"});
    EXPECT_EQ(check.exit_code, 2);
    EXPECT_THAT(check.err, testing::AllOf(HasSubstr("case.json:1:57"), HasSubstr(cause)));
  }
}

TEST(Record, FillsInAGraphsOutputThatIsNotListed) {
  const Workspace space;
  space.write("in/graph.json", R"({"inputs": [{"name": "x", "data": [-3]}],
    "nodes": [{"op": "Abs", "inputs": ["x"], "outputs": ["y"]}]})");
  ASSERT_EQ(space.opconform({"record", "in", "--out", "out"}).exit_code, 0);
  EXPECT_THAT(space.read("out/graph.json"), ContainsRegex(R"("outputs"(.|\s)*"data": \[3)"));
}

TEST(Record, GivesCasesThatStillPassForEveryFoundingCase) {
  const Workspace space;
  ASSERT_EQ(space.opconform({"record", source_path("cases/founding"), "--out", "out"}).exit_code,
            0);
  EXPECT_EQ(space.run({"out", "--plugin", "reference"}).count(Verdict::pass), 36);
}

TEST(SaveFailures, WritesACaseThatStandsAloneWithWhatTheBackendGave) {
  const Workspace space;
  const Result failure = run_faulty(space, "report", "last-element",
                                    {"--case", "Abs/N=5", "--seed", "3", "--save-failures"})
                             .only();
  std::filesystem::rename(std::filesystem::path(failure.saved).parent_path(), space.path("moved"));
  const Tensor input = parse_npy(space.read("moved/input0.npy"));
  const Tensor expected = parse_npy(space.read("moved/expected-output0.npy"));
  const Tensor actual = parse_npy(space.read("moved/actual-output0.npy"));
  EXPECT_EQ(expected[4], std::abs(input[4]));
  EXPECT_EQ(actual[0], expected[0]);
  EXPECT_NE(actual[4], expected[4]);
  const FinishedRun again =
      space.run({"moved", "--plugin", "faulty", "--option", "fault=last-element"});
  EXPECT_EQ(again.only().message, failure.message);
}

TEST(SaveFailures, NeverLandOutsideTheReportFolder) {
  const Workspace space;
  space.write("a/b/in.json",
              R"({"name": "../../../x/\u0000", "op": "Abs", "inputs": [{"shape": [2]}]})");
  space.opconform({"run", "a/b/in.json", "--plugin", "faulty", "--option", "fault=last-element",
                   "--save-failures", "--out", "a/b/out"});
  EXPECT_EQ(space.shell("find . -name case.json | cut -d/ -f1-5 | uniq").out,
            "./a/b/out/failures\n");
}

Words fuzzing(const std::string& fault, const std::string& op) {
  return {"--plugin", "faulty", "--option", "fault=" + fault, "--op", op, "--count", "150"};
}

TEST(Fuzz, FindsNothingOnAnHonestPlugin) {
  const FinishedRun run = Workspace().run({"--plugin", "reference", "--count", "400"}, "fuzz");
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_EQ(run.record.case_count, 400);
}

TEST(Fuzz, ShrinksAFailureGroupsItsDuplicatesAndSavesACaseThatFailsAgain) {
  const Workspace space;
  const FinishedRun run = space.run(fuzzing("F09", "Gather"), "fuzz");
  EXPECT_EQ(run.exit_code, 1);
  ASSERT_EQ(run.count(Verdict::fail), 1) << run.out;
  const Result& found = *std::ranges::find(run.results, Verdict::fail, &Result::verdict);
  EXPECT_THAT(found.message, ContainsRegex("1 of 1 elements.*findings are like it"));
  space.write("saved.json", space.read(found.file));
  EXPECT_EQ(space.run({"saved.json", "--plugin", "faulty", "--option", "fault=F09"}).exit_code, 1);
  EXPECT_EQ(space.run({"saved.json", "--plugin", "reference"}).exit_code, 0);
}

TEST(Fuzz, ShrinksTheFailuresOfGivenCases) {
  const Workspace space;
  const FinishedRun run = space.run(faulty_arguments(space, "vector-tail/Abs"), "fuzz");
  ASSERT_EQ(run.count(Verdict::fail), 1) << run.out << run.err;
  const Result& found = *std::ranges::find(run.results, Verdict::fail, &Result::verdict);
  EXPECT_THAT(space.read(found.file), HasSubstr(R"("shape": [17])"));
}

TEST(Fuzz, DrawsTheSameCasesFromTheSameSeed) {
  const Workspace space;
  const auto hash_with = [&](const std::string& seed, const std::string& jobs) {
    Words words = fuzzing("none", "Add");
    words.insert(words.end(), {"--seed", seed, "--jobs", jobs});
    return space.run(words, "fuzz").record.cases_hash;
  };
  EXPECT_EQ(hash_with("1", "1"), hash_with("1", "2"));
  EXPECT_NE(hash_with("1", "1"), hash_with("2", "1"));
}

TEST(Bench, TimesOnlyWhatPassesAndComparesWithTheBaseline) {
  const Workspace space;
  const FinishedRun run =
      space.run(faulty_arguments(space, "last-element/Abs",
                                 {"--plugin", "reference", "--baseline", "reference", "--filter",
                                  "*N=9", "--rounds", "2"}),
                "bench");
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_EQ(run.count(Verdict::pass), 3);
  for (const Result& result : run.results) {
    EXPECT_EQ(result.timing.median_ns > 0, result.verdict == Verdict::pass);
    EXPECT_EQ(result.timing.speed_ratio.has_value(),
              result.op == "Relu" && result.plugin == "faulty");
  }
  EXPECT_THAT(run.out, HasSubstr("speed / reference"));
}

}  // namespace
}  // namespace opconform::test
