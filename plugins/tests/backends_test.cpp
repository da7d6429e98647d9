// The bundled backends, on the bundled suite and on drawn cases.
#include <array>
#include <regex>

#include <gmock/gmock.h>

#include "core/cli/tests/harness.hpp"
#include "plugins/tests/false_alarms.hpp"

namespace opconform::test {
namespace {

using testing::HasSubstr;

constexpr std::array bundled_plugins{"reference", "cpu", "opencl"};

// opencl may decline float64, and a far view that spans more than its device's largest buffer.
// Nothing else is declined. All meet the strict allowances.
void expect_conformant(const FinishedRun& run) {
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  for (const Result& result : run.results) {
    ASSERT_THAT(result.leniencies, testing::IsEmpty())
        << result.case_name << " on " << *result.plugin;
    if (result.verdict != Verdict::unsupported) continue;
    const char* reason = result.case_name.ends_with("/V=far") ? "opencl: .*the device's largest.*"
                                                              : "opencl: .*float64.*";
    ASSERT_THAT(*result.plugin + ": " + result.message, testing::MatchesRegex(reason))
        << result.case_name << " on " << *result.plugin;
  }
  EXPECT_LT(100 * run.count(Verdict::inconclusive), std::ssize(run.results));
}

void expect_well_judged(const FinishedRun& run, const std::string& plugin) {
  int64_t judged = 0;
  int64_t inconclusive = 0;
  Coverage coverage;
  for (const Result& result : run.results) {
    if (result.plugin != plugin || result.verdict == Verdict::unsupported) continue;
    EXPECT_FALSE(is_finding(result.verdict))
        << result.case_name << " on " << plugin << ": " << result.message;
    ++judged;
    inconclusive += result.verdict == Verdict::inconclusive ? 1 : 0;
    coverage += result.coverage.value_or(Coverage{});
  }
  EXPECT_GE(judged, run.record.case_count) << plugin;
  EXPECT_LT(100 * inconclusive, judged) << plugin;
  EXPECT_GT(100 * coverage.checked, 98 * coverage.total()) << plugin << ": " << to_string(coverage);
}

TEST(Suite, HasNoCaseThatCheckWarnsOf) {
  const Finished check = Workspace().opconform({"check", source_path("cases")});
  EXPECT_EQ(check.exit_code, 0);
  EXPECT_THAT(check.out, testing::MatchesRegex("[0-9]{5,} valid, 0 invalid\n"));
  EXPECT_EQ(check.err, "");
}

TEST(Backends, PassTheFoundingCases) {
  const FinishedRun run = Workspace().run({source_path("cases/founding")});
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_EQ(run.count(Verdict::pass), 108);
}

TEST(Backends, PassTheBundledSuite) {
  const FinishedRun run = Workspace().run({"--timeout", "300"});
  expect_conformant(run);
  EXPECT_GE(run.record.case_count, 10'000);
  for (const char* plugin : bundled_plugins) expect_well_judged(run, plugin);
}

TEST(Backends, PassDrawnCasesOfEveryOp) {
  const Workspace space;
  ASSERT_EQ(space.execute({build_path("tests/draw_cases"), "drawn", "20", "1"}).exit_code, 0);
  expect_conformant(space.run({"drawn"}));
}

TEST(Cpu, PassesDrawnCasesOfEveryOpInFloat64) {
  const Workspace space;
  const Words draw{build_path("tests/draw_cases"), "drawn", "10", "2", "float64"};
  ASSERT_EQ(space.execute(draw).exit_code, 0);
  expect_conformant(space.run({"drawn", "--plugin", "cpu"}));
}

TEST(Backends, AreNotBlamedWhereOnlyTheOrderOfOperationsDecides) {
  for (const char* plugin : bundled_plugins) {
    for (const char* precision : {"fp32", "fp16", "bf16"})
      EXPECT_EQ(expect_stated_verdicts(plugin, precision), 0) << plugin << " in " << precision;
  }
}

TEST(Backends, CountARangeOfUint64PastTheLargestInt64) {
  const Workspace space;
  space.write("case.json", R"({"op": "Range", "outputs": [{"shape": [4]}], "inputs": [
    {"data": 9223372036854775806, "dtype": "uint64"}, {"data": 9223372036854775810, "dtype": "uint64"},
    {"data": 1, "dtype": "uint64"}]})");
  EXPECT_EQ(space.run({"case.json"}).count(Verdict::pass), 3);
}

TEST(Backends, DoNotShareTheFindingsOfOtherLibraries) {
  for (const char* file : {"reports/findings/onednn.json", "reports/findings/onnxruntime.json"}) {
    const FinishedRun run = Workspace().run({source_path(file)});
    EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  }
}

TEST(Audit, CatchesEveryFaultAndBlamesNoHonestBackend) {
  const Workspace space;
  // Those cases would double the time, and the next test has the fault that they are for.
  const Finished audit =
      space.opconform({"audit", "--skip-tag", "thresholds", "--out", "out", "--timeout", "300"});
  EXPECT_EQ(audit.exit_code, 0) << audit.out << audit.err;
  EXPECT_THAT(audit.out, testing::ContainsRegex("reported +30 +0 +0 +0 +30 "));
  // The other rules get the run that went wrong, and so catch these too. MNN's 1% may miss one.
  const std::regex caught_by_all(R"(stale-data +(\d+) +0 +0 +0 +\1 +\1 +\1 +\d+\n)");
  EXPECT_TRUE(std::regex_search(audit.out, caught_by_all)) << audit.out;
  EXPECT_THAT(audit.out,
              testing::ContainsRegex("\nSoftplus +[1-9].[0-9]e-0[67] +[4-9].[0-9]e-04 "));
  EXPECT_THAT(space.read("out/sensitivity.jsonl"),
              HasSubstr(R"({"op":"Conv","precision":"bf16","direction":"backward")"));
}

TEST(Audit, CatchesThresholdsThatAreMetOnlyAtHighRank) {
  Words words{"audit", "--tag", "thresholds", "--fault", "long-high-rank/*"};
  for (const char* op :
       {"Relu", "Add", "Conv", "Softmax", "ReduceSum", "Resize", "DFT", "MaxUnpool"})
    words.insert(words.end(), {"--op", op});
  const Finished audit = Workspace().opconform(words);
  EXPECT_EQ(audit.exit_code, 0) << audit.out << audit.err;
  EXPECT_THAT(audit.out, HasSubstr("16 faults caught, 0 missed"));
}

TEST(Audit, IsNotTrustedWithoutACaseOfItsOps) {
  const Finished audit =
      Workspace().opconform({"audit", source_path("cases/founding"), "--fault", "truncate/Abs"});
  EXPECT_EQ(audit.exit_code, 2);
  EXPECT_THAT(audit.err, HasSubstr("nothing was audited"));
}

TEST(Audit, RefusesAFolderThatIsInUse) {
  const Workspace space;
  const Finished audit =
      space.execute({"flock", space.write("out/.opconform.lock", ""), build_path("bin/opconform"),
                     "audit", source_path("cases/founding"), "--fault", "F07", "--out", "out"});
  EXPECT_EQ(audit.exit_code, 2);
  EXPECT_THAT(audit.err, HasSubstr("out is locked"));
}

TEST(Audit, FailsWhenTheCasesMissAFault) {
  const Finished audit =
      Workspace().opconform({"audit", source_path("cases/founding"), "--fault", "F07"});
  EXPECT_EQ(audit.exit_code, 1);
  EXPECT_THAT(audit.out, HasSubstr("MISSED F07"));
}

TEST(Cpu, PassesOnEveryOtherInstructionSetOfTheMachine) {
  const Workspace space;
  const std::string list = space.opconform({"plugins", "--plugin", "cpu"}).out;
  const size_t start = list.find("available: ");
  ASSERT_NE(start, std::string::npos) << list;
  Words arguments{"--precision", "fp32", "--precision", "fp16", "--skip-tag", "large"};
  for (const std::string isa : {"avx512", "avx2", "sse4", "neon", "portable"}) {
    const size_t at = list.find(isa, start);
    if (at == std::string::npos || (at == list.find(' ', start) + 1 && isa != "portable")) continue;
    arguments.insert(arguments.end(), {"--plugin", isa + "=cpu", "--option", isa + ".isa=" + isa});
  }
  expect_conformant(space.run(arguments));
}

TEST(OpenCl, AWritePastTheEndOfADeviceBufferIsSeen) {
  const Workspace space;
  space.write("relu.json",
              R"({"op": "Relu", "vary": {"N": [29, 32]}, "inputs": [{"shape": ["$N"]}]})");
  const FinishedRun run = space.run({"relu.json", "--plugin", build_path("tests/overrunning.so"),
                                     "--precision", "fp32", "--jobs", "1"});
  EXPECT_THAT(run.results.at(0).message, HasSubstr("past the end: elements 29 to 31"));
  EXPECT_EQ(run.results.at(1).verdict, Verdict::pass);
}

TEST(OpenCl, WithoutADeviceItSaysSoAndNeverPasses) {
  const Workspace space;
  space.write("no vendors/README", "");
  Words command{"env", "OCL_ICD_VENDORS=no vendors",  build_path("bin/opconform"),
                "run", source_path("cases/founding"), "--out",
                "out"};
  const FinishedRun by_default = space.load(space.execute(command), "out");
  EXPECT_EQ(by_default.exit_code, 0);
  EXPECT_THAT(by_default.err, HasSubstr("warning: plugin opencl is not tested: no device"));
  EXPECT_EQ(by_default.count(Verdict::unsupported), 36);
  command.insert(command.end(), {"--plugin", "opencl"});
  EXPECT_EQ(space.execute(command).exit_code, 2);
}

}  // namespace
}  // namespace opconform::test
