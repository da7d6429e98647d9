// Each way in which a backend can go wrong is reported as what it is, and costs one result.
#include <gmock/gmock.h>

#include "core/cli/tests/misbehaving.hpp"
#include "core/report/escape.hpp"

namespace opconform::test {
namespace {

using testing::HasSubstr;

Result finding_of(const std::string& does, Verdict verdict, const Words& more = {}) {
  const FinishedRun run = run_misbehaving(Workspace(), does, two_relus, more);
  EXPECT_EQ(run.exit_code, 1) << run.out << run.err;
  EXPECT_EQ(run.results.at(1).verdict, Verdict::pass) << "the run must go on";
  EXPECT_EQ(name_of(run.results.at(0).verdict), name_of(verdict)) << run.results.at(0).message;
  return run.results.at(0);
}

void expect_fault(const std::string& does, const std::string& kind, const std::string& message) {
  const Result result = finding_of(does, Verdict::fail);
  EXPECT_EQ(result.faults.at(0).kind, kind);
  EXPECT_THAT(result.message, HasSubstr(message));
}

TEST(Findings, AnHonestPluginHasNone) {
  const FinishedRun run = run_misbehaving(Workspace(), "");
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_EQ(run.count(Verdict::pass), 2);
}

TEST(Findings, OneWrongElement) {
  const Result result = finding_of("wrong_element", Verdict::fail);
  EXPECT_THAT(result.message, HasSubstr("output 0 (Y): 1 of 24 elements wrong, at [2, 1]"));
  const WrongElement& element = result.faults.at(0).worst.at(0);
  EXPECT_NEAR(std::get<double>(element.got) - std::get<double>(element.expected), 1, 1e-6);
}

TEST(Findings, AllNan) { expect_fault("nan", "values", "24 of 24 elements wrongly NaN"); }

TEST(Findings, AWrongGradient) {
  const Result result = finding_of("wrong_gradient", Verdict::fail);
  EXPECT_EQ(result.stage, "backward");
  EXPECT_THAT(result.message, testing::StartsWith("gradient of input 0 (X): "));
  EXPECT_THAT(result.message, HasSubstr("a constant factor of 2"));
}

TEST(Findings, AWrongShape) { expect_fault("wrong_shape", "shape", "got [6, 4], expected [4, 6]"); }
TEST(Findings, AWrongLod) { expect_fault("wrong_lod", "lod", "expected [[0, 1, 4]]"); }
TEST(Findings, AnUnwrittenOutput) {
  expect_fault("unwritten", "unwritten", "3 of 24 elements never written");
}
TEST(Findings, AWritePastTheEnd) {
  expect_fault("overrun", "out_of_bounds", "past the end: element 24");
}
TEST(Findings, AWriteBeforeTheStart) {
  expect_fault("underrun", "out_of_bounds", "before the start: element -1");
}
TEST(Findings, ACopyPastTheEndOfBothBuffers) {
  expect_fault("overrun_by_copy", "out_of_bounds", "past the end");
}
TEST(Findings, AChangedInput) {
  expect_fault("changed_input", "input_changed", "input 0 (X): the input was changed: element 2");
}
TEST(Findings, AnOutputThatIsReadFirst) {
  expect_fault("reads_output", "values", "only on a second run");
}
TEST(Findings, AnInputKeptFromAnEarlierRun) {
  expect_fault("stale_input", "values", "stale state");
}
TEST(Findings, AKernelThatCannotRunInPlace) {
  expect_fault("clears_first", "values",
               "only in place, when output 0 (Y) shares the memory of input 0 (X)");
}

TEST(Findings, AShapeKeptThroughAReshape) {
  const FinishedRun run = run_misbehaving(Workspace(), "stale_shape",
                                          R"({"op": "Relu", "inputs": [{"shape": [4, 6]}]})");
  EXPECT_THAT(run.only().message, HasSubstr("only after a reshape"));
}

TEST(Findings, ACrashKeepsItsSignalAndLastWords) {
  const Result result = finding_of("crash", Verdict::crash);
  EXPECT_EQ(result.signal, "SIGSEGV");
  EXPECT_THAT(result.log, HasSubstr("about to <crash>"));
}

TEST(Findings, AnAbort) { EXPECT_EQ(finding_of("abort", Verdict::crash).signal, "SIGABRT"); }
TEST(Findings, AnExitEvenWithZero) { EXPECT_EQ(finding_of("exit", Verdict::crash).exit_code, 0); }
TEST(Findings, AnError) {
  EXPECT_THAT(finding_of("error", Verdict::error).message, HasSubstr("device <lost> & gone"));
}
TEST(Findings, AHang) {
  EXPECT_THAT(finding_of("hang", Verdict::timeout, {"--timeout", "2"}).message,
              HasSubstr("no answer within 2 s"));
}

TEST(Findings, AVerdictThatChangesAmongRepeatsIsFlaky) {
  const FinishedRun run = run_misbehaving(
      Workspace(), "tires", R"({"op": "Relu", "inputs": [{"shape": [4, 6]}]})", {"--repeat", "3"});
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_EQ(run.only().verdict, Verdict::flaky);
  EXPECT_THAT(run.only().message, HasSubstr("pass on run 1 and fail on run 2"));
}

TEST(Findings, ChatterOnStandardOutputDoesNoHarm) {
  const FinishedRun run = run_misbehaving(Workspace(), "chatter");
  EXPECT_EQ(run.count(Verdict::pass), 2);
  EXPECT_THAT(run.out, testing::Not(HasSubstr("00000")));
}

TEST(Findings, TheRerunCommandGivesTheSameFailureFromAnyFolder) {
  const Workspace space;
  const std::string cases =
      R"({"name": "it's $(odd) *", "op": "Relu", "vary": {"N": [4, 5]}, "inputs": [{"shape": ["$N", 6]}]})";
  const Result first =
      run_misbehaving(space, "wrong_element", cases, {"--seed", "5"}).results.at(1);
  const FinishedRun again = space.load(Workspace().shell(first.rerun), "report/rerun");
  EXPECT_EQ(again.exit_code, 1) << again.err;
  EXPECT_EQ(again.only().case_name, first.case_name);
  EXPECT_EQ(again.only().faults.at(0).worst.at(0).got, first.faults.at(0).worst.at(0).got);
}

TEST(Workers, DieWithTheirChildrenWhenTheRunIsKilled) {
  const Workspace space;
  std::string command = shell_word(build_path("bin/opconform")) + " run --out report";
  for (const std::string& word : misbehaving_arguments(space, "hang"))
    command += " " + shell_word(word);
  const Finished script = space.shell(command + R"script( &
    for _ in $(seq 600); do [ -s pids ] || sleep 0.1; done
    read -r worker child <pids || exit 2
    kill -KILL $!
    for _ in $(seq 600); do
      ps -o stat= -p "$worker,$child" | grep -qv Z || exit 0
      sleep 0.1
    done
    kill -KILL "$worker" "$child"
    exit 1)script");
  EXPECT_EQ(script.exit_code, 0) << script.err;
  EXPECT_FALSE(space.load(script, "report").record.complete);
}

}  // namespace
}  // namespace opconform::test
