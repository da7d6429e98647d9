// Workers that run elsewhere, and telling a lost link or device from a kernel's fault.
#include <gmock/gmock.h>

#include "core/cli/tests/misbehaving.hpp"

namespace opconform::test {
namespace {

using testing::HasSubstr;

FinishedRun run_launched(const Workspace& space, const std::string& does, Words more = {}) {
  more.insert(more.end(), {"--launcher", "env"});
  return run_misbehaving(space, does, two_relus, more);
}

TEST(Launcher, MayNameTheWorkerOrLeaveThatToUs) {
  const Workspace space;
  space.write("cases.json", two_relus);
  for (const std::string& launcher : {std::string("env A=1"), build_path("bin/opconform-worker")}) {
    const FinishedRun run =
        space.run({"cases.json", "--plugin", "reference", "--launcher", launcher});
    EXPECT_EQ(run.count(Verdict::pass), 6) << run.err;
    EXPECT_EQ(run.record.plugins.at(0).hash.size(), 16);
  }
}

TEST(Launcher, ThatDoesNotStartIsNoFinding) {
  const FinishedRun run =
      run_misbehaving(Workspace(), "", two_relus, {"--launcher", "no-such-tool"});
  EXPECT_EQ(run.exit_code, 2);
  EXPECT_THAT(run.err, testing::ContainsRegex("no-such-tool.*not found"));
}

TEST(Launcher, ABannerIsShownWithItsCause) {
  const Workspace space;
  space.write("login.sh", "echo 'Welcome to the board'\nexec \"$@\"\n");
  const FinishedRun run = run_misbehaving(space, "", two_relus, {"--launcher", "sh login.sh"});
  EXPECT_EQ(run.exit_code, 2);
  EXPECT_THAT(run.err, HasSubstr(R"(the launcher printed "Welcome to the board")"));
}

// `script` gives the run a terminal, which the launcher then reads as ssh would for a password.
TEST(Launcher, APromptEndsTheRunAndDoesNotHangIt) {
  const Workspace space;
  space.write("cases.json", two_relus);
  space.write("login.sh", "read -r password </dev/tty\n");
  const Finished run = space.execute(
      {"script", "--quiet", "--return", "--command",
       build_path("bin/opconform") + " run cases.json --plugin cpu --launcher 'sh login.sh'",
       "/dev/null"});
  EXPECT_EQ(run.exit_code, 2);
  EXPECT_THAT(run.out, HasSubstr("the launcher asks for something on the terminal"));
}

TEST(Launcher, ACrashKeepsItsSignalAndItsLog) {
  const Result result = run_launched(Workspace(), "crash").results.at(0);
  EXPECT_EQ(result.verdict, Verdict::crash);
  EXPECT_EQ(result.signal, "SIGSEGV");
  EXPECT_THAT(result.log, testing::StartsWith("about to <crash>"));
  EXPECT_THAT(result.rerun, HasSubstr("--launcher env"));
}

TEST(Launcher, AHangIsATimeout) {
  const FinishedRun run = run_launched(Workspace(), "hang", {"--timeout", "1", "--no-rerun"});
  EXPECT_EQ(run.results.at(0).verdict, Verdict::timeout);
  EXPECT_EQ(run.results.at(1).verdict, Verdict::pass);
}

TEST(Launcher, AfterALossTheResetRunsAndTheCaseStartsAgain) {
  for (const auto& [does, told] : {std::pair{"cuts_link", "the link was lost"},
                                   {"stalls_link", "the link was lost: it went silent"},
                                   {"loses_device", "the device was lost: the card fell off"}}) {
    const FinishedRun run =
        run_launched(Workspace(), does, {"--reset", "rm is-broken", "--timeout", "3"});
    EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
    EXPECT_EQ(run.count(Verdict::pass), 2);
    EXPECT_THAT(run.results.at(0).interruptions, testing::ElementsAre(HasSubstr(told)));
    EXPECT_THAT(run.err, HasSubstr(told));
  }
}

TEST(Launcher, ABoardThatStaysAwayLeavesTheRunIncompleteAndBlamesNoKernel) {
  const Workspace space;
  const FinishedRun run = run_launched(space, "cuts_link");
  EXPECT_EQ(run.exit_code, 2);
  EXPECT_FALSE(run.record.complete);
  EXPECT_THAT(run.results, testing::IsEmpty());
  EXPECT_THAT(run.err, HasSubstr("was lost at the case victim"));

  std::filesystem::remove(space.path("is-broken"));
  Words again = misbehaving_arguments(space, "cuts_link");
  again.insert(again.begin(), {"run", "--out", "report", "--resume", "--launcher", "env"});
  EXPECT_EQ(space.load(space.opconform(again), "report").count(Verdict::pass), 2);
}

TEST(Launcher, ACaseThatAlwaysTakesTheDeviceDownIsAnError) {
  const FinishedRun run = run_misbehaving(Workspace(), "kills_device");
  EXPECT_EQ(run.results.at(0).verdict, Verdict::error);
  EXPECT_EQ(run.results.at(0).interruptions.size(), 3);
  EXPECT_EQ(run.results.at(1).verdict, Verdict::pass);
}

#ifndef __SANITIZE_ADDRESS__  // Neither tool can run a program that has ASan in it.

TEST(Debug, GdbStopsInThePlugin) {
  const FinishedRun run =
      run_misbehaving(Workspace(), "abort", two_relus,
                      {"--case", "victim", "--debug", "gdb -batch -ex run -ex backtrace --args"});
  EXPECT_THAT(run.out, testing::ContainsRegex("SIGABRT(.|\n)*misbehaving.so")) << run.err;
  EXPECT_EQ(run.only().verdict, Verdict::crash);
}

TEST(Debug, ValgrindsErrorBecomesTheFindingOfItsCase) {
  const FinishedRun run = run_misbehaving(
      Workspace(), "reads_past_heap", two_relus,
      {"--no-rerun", "--launcher", "valgrind -q --error-exitcode=9 --exit-on-first-error=yes"});
  EXPECT_EQ(run.results.at(0).exit_code, 9) << run.out << run.err;
  EXPECT_THAT(run.results.at(0).log, HasSubstr("Invalid read of size 4"));
  EXPECT_EQ(run.results.at(1).verdict, Verdict::pass);
}

#endif

}  // namespace
}  // namespace opconform::test
