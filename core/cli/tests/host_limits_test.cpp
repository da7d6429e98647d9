// A case that the host lacks the memory or the time for costs its own result, and no other.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/cli/tests/misbehaving.hpp"

namespace opconform::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// The tolerance keeps it from being judged in blocks, and the NaN from the reference's fast path.
std::string large_and_small_relu(int64_t elements) {
  return fmt::format(R"({{"cases": [
    {{"name": "large", "op": "Relu", "tolerance": "exact",
     "inputs": [{{"shape": [{}], "set": [{{"at": 0, "to": "nan"}}]}}]}},
    {{"name": "small", "op": "Relu", "inputs": [{{"shape": [5]}}]}}]}})",
                     elements);
}

void expect_only_large_is_not_run(const FinishedRun& run, const std::string& reason) {
  EXPECT_EQ(run.exit_code, 2);
  ASSERT_EQ(run.results.size(), 2) << run.out << run.err;
  EXPECT_EQ(run.results[0].case_name, "large");
  EXPECT_EQ(run.results[0].verdict, Verdict::invalid);
  EXPECT_TRUE(run.results[0].not_run);
  EXPECT_THAT(run.results[0].message, HasSubstr(reason));
  EXPECT_EQ(run.results[1].verdict, Verdict::pass) << run.results[1].message;
  EXPECT_THAT(run.err, HasSubstr(reason));
}

TEST(ReferenceDeadline, CostsOneResultWhichResumingTriesAgain) {
  const Workspace space;
  const std::string cases = large_and_small_relu(2'000'000);
  const FinishedRun run = run_misbehaving(space, "", cases, {"--reference-timeout", "0.0001"});
  expect_only_large_is_not_run(run, "the reference did not finish large in fp32 within 0.0001 s");
  EXPECT_THAT(run.err, HasSubstr("the reference has worked on large in fp32 for"));

  Words again = misbehaving_arguments(space, "", cases);
  again.insert(again.begin(), {"run", "--out", "report", "--resume"});
  const FinishedRun resumed = space.load(space.opconform(again), "report");
  EXPECT_EQ(resumed.exit_code, 0) << resumed.err;
  EXPECT_EQ(resumed.results.size(), 2);
}

// Each of these would take the reference from minutes to days.
TEST(ReferenceDeadline, StopsEachKindOfLongLoop) {
  const Workspace space;
  space.write("cases.json", R"({"cases": [
    {"name": "sum", "op": "Conv", "inputs": [{"shape": [1, 1, 1500, 1500]}, {"shape": [1, 1, 700, 700]}]},
    {"name": "window", "op": "MaxPool", "attrs": {"kernel_shape": [700, 700]},
     "inputs": [{"shape": [1, 1, 1500, 1500]}]},
    {"name": "integers", "op": "MatMulInteger",
     "inputs": [{"shape": [3000, 3000], "dtype": "uint8"}, {"shape": [3000, 3000], "dtype": "uint8"}]},
    {"name": "small", "op": "Relu", "inputs": [{"shape": [5]}]}]})");
  const Finished record =
      space.opconform({"record", "cases.json", "--out", "out", "--reference-timeout", "0.05"});
  EXPECT_EQ(record.exit_code, 2);
  EXPECT_THAT(record.out, HasSubstr("1 recorded in out, 3 invalid"));
  for (const std::string name : {"sum", "window", "integers"})
    EXPECT_THAT(record.err, HasSubstr("the reference did not finish " + name));
}

#ifndef __SANITIZE_ADDRESS__  // ASan reserves more addresses than any limit allows.

Finished opconform_in_kib(const Workspace& space, int kib, const std::string& arguments) {
  // Each arena of a thread would take 64 MiB of the addresses.
  return space.shell(fmt::format("ulimit -Sv {}; MALLOC_ARENA_MAX=1 '{}' {}", kib,
                                 build_path("bin/opconform"), arguments));
}

std::string on_misbehaving() {
  return " cases.json --out report --precision fp32 --jobs 1 --plugin '" +
         build_path("tests/misbehaving.so") + "'";
}

TEST(OutOfMemory, CostsOneResultWhereverItHappens) {
  // From making the tensors, over packing them, to the reference.
  for (const int64_t elements : {200'000'000, 24'000'000, 18'000'000}) {
    const Workspace space;
    space.write("cases.json", large_and_small_relu(elements));
    expect_only_large_is_not_run(
        space.load(opconform_in_kib(space, 500'000, "run" + on_misbehaving()), "report"),
        "opconform ran out of memory on large");
  }
}

TEST(OutOfMemory, CostsOneResultThatIsJudgedInBlocks) {
  const Workspace space;
  space.write("cases.json", R"({"cases": [
    {"name": "large", "op": "Relu", "inputs": [{"shape": [200000000]}]},
    {"name": "small", "op": "Relu", "inputs": [{"shape": [5]}]}]})");
  expect_only_large_is_not_run(
      space.load(opconform_in_kib(space, 500'000, "run" + on_misbehaving()), "report"),
      "opconform ran out of memory on large");
}

TEST(OutOfMemory, InTheWorkersOwnBuffersIsNoCrash) {
  const FinishedRun run = run_misbehaving(Workspace(), "", large_and_small_relu(12'000'000),
                                          {"--launcher", "ulimit -v 120000; MALLOC_ARENA_MAX=1"});
  expect_only_large_is_not_run(run, "opconform ran out of memory on large in fp32");
}

// The answer holds the output twice, since the second run leaves other bytes in it.
TEST(OutOfMemory, WhileAnAnswerArrivesLeavesNoneOfItForTheNextCase) {
  const Workspace space;
  space.write("cases.json", R"({"cases": [
    {"name": "large", "op": "Relu", "inputs": [{"shape": [17000, 1000]}]},
    {"name": "small", "op": "Relu", "inputs": [{"shape": [5]}]}]})");
  const std::string arguments =
      "run" + on_misbehaving() +
      " --option does=unwritten --launcher 'ulimit -Sv $(ulimit -Hv); env'";
  expect_only_large_is_not_run(space.load(opconform_in_kib(space, 380'000, arguments), "report"),
                               "opconform ran out of memory on large in fp32");
}

TEST(OutOfMemory, CostsOneCaseInTheOtherCommands) {
  const Workspace space;
  space.write("cases.json", large_and_small_relu(200'000'000));
  for (const auto& [arguments, outcome] :
       {std::pair<std::string, std::string>{"check cases.json --jobs 1", "1 valid, 1 invalid"},
        {"record cases.json --out recorded", "1 recorded"},
        {"bench --rounds 1" + on_misbehaving(), "1 pass, 1 invalid (1 not run)"},
        {"fuzz" + on_misbehaving(), "1 pass, 1 invalid (1 not run)"}}) {
    const Finished finished = opconform_in_kib(space, 1'000'000, arguments);
    EXPECT_EQ(finished.exit_code, 2) << arguments;
    EXPECT_THAT(finished.out, HasSubstr(outcome)) << arguments;
    EXPECT_THAT(finished.err,
                AllOf(HasSubstr("ran out of memory on large"), Not(HasSubstr("a bug in"))));
  }
}

TEST(OutOfMemory, LeavesAnAuditUntrusted) {
  if (!std::filesystem::exists(build_path("lib/opconform/cpu.so"))) GTEST_SKIP() << "it needs cpu";
  const Workspace space;
  space.write("cases.json", large_and_small_relu(200'000'000));
  const Finished audit = opconform_in_kib(space, 1'000'000, "audit cases.json --op Relu --jobs 1");
  EXPECT_EQ(audit.exit_code, 2);
  EXPECT_THAT(audit.out,
              AllOf(HasSubstr("in 3 results of the cpu plugin"), HasSubstr("NOT TRUSTED")));
  EXPECT_THAT(audit.err, HasSubstr("ran out of memory on large"));
}

#endif

}  // namespace
}  // namespace opconform::test
