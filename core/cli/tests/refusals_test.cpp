// Runs that cannot be trusted exit with 2, and say why.
#include <gmock/gmock.h>

#include "core/cli/tests/misbehaving.hpp"

namespace opconform::test {
namespace {

using testing::HasSubstr;

void expect_untrusted(const Finished& run, const std::string& reason) {
  EXPECT_EQ(run.exit_code, 2) << run.out << run.err;
  EXPECT_THAT(run.err, HasSubstr(reason));
}

TEST(Untrusted, NoCaseIsSelected) {
  expect_untrusted(run_misbehaving(Workspace(), "", two_relus, {"--filter", "none"}),
                   "no case was selected");
}

TEST(Untrusted, ANamedPluginDeclinesEveryCase) {
  const std::string other_op = R"({"op": "Exp", "inputs": [{"data": 1}]})";
  expect_untrusted(run_misbehaving(Workspace(), "", other_op, {"--plugin", "reference"}),
                   "neither a pass nor a finding (1 unsupported): only Relu");
}

TEST(Untrusted, ANamedPluginHasNoDevice) {
  const FinishedRun run = run_misbehaving(Workspace(), "no_device");
  expect_untrusted(run, "the card is unplugged");
  EXPECT_EQ(run.count(Verdict::pass), 0);
}

TEST(Untrusted, APluginCrashesAsItStarts) {
  expect_untrusted(run_misbehaving(Workspace(), "crash_at_start"), "SIGSEGV");
}

TEST(Untrusted, APluginDoesNotLoad) {
  const Workspace space;
  const auto with = [&](const std::string& plugin) {
    return run_misbehaving(space, "", two_relus, {"--plugin", plugin});
  };
  expect_untrusted(with(space.write("text.so", std::string(200, 'x'))), "invalid ELF header");
  expect_untrusted(with("./absent.so"), "No such file or directory");
  expect_untrusted(with("refrence"), "did you mean \"reference\"");
}

TEST(Untrusted, BadUsage) {
  const Workspace space;
  expect_untrusted(space.opconform({"run", "--precision", "fp8"}), "fp8");
  expect_untrusted(space.opconform({"run", "--jobs", "0"}), "--jobs");
  expect_untrusted(space.opconform({"run", "--seed", "-1"}), "--seed");
  expect_untrusted(space.opconform({"run", "--op", "Convv"}), "did you mean \"Conv\"");
  expect_untrusted(space.opconform({"run", "nowhere"}), "nowhere: no such file or folder");
  expect_untrusted(space.opconform({"rnu"}), "rnu");
}

TEST(Untrusted, AnInvalidCaseWinsOverAFindingAndTheOthersStillRun) {
  const Workspace space;
  const FinishedRun run =
      run_misbehaving(space, "nan", two_relus, {space.write("broken.json", "{")});
  expect_untrusted(run, "broken.json:1:");
  EXPECT_EQ(run.count(Verdict::fail), 1);
  EXPECT_EQ(run.count(Verdict::pass), 1);
  EXPECT_THAT(space.read("report/results.jsonl"),
              HasSubstr(R"("plugin":null,"precision":null,"verdict":"invalid")"));
}

TEST(Untrusted, TwoCasesHaveOneName) {
  const Workspace space;
  expect_untrusted(run_misbehaving(space, "", two_relus, {space.write("copy.json", two_relus)}),
                   "\"victim\" is already");
}

struct WrongCase {
  std::string text;
  Words named;
};

const std::vector<WrongCase> wrong_cases{
    {R"({"op": "Sofmax", "inputs": [{"data": [1]}]})", {"op: ", "\"Sofmax\"", "\"Softmax\""}},
    {R"({"op": "Neg", "inputs": [{"data": [1]}], "percisions": []})",
     {"\"percisions\"", "\"precisions\""}},
    {R"({"op": "Softmax", "attrs": {"axes": 0}, "inputs": [{"data": [1]}]})",
     {"\"axes\"", "\"axis\""}},
    {R"({"op": "Neg", "inputs": [{"shape": [2, 2], "data": [1, 2, 3]}]})",
     {"inputs[0].data", "3 values given, 4 needed"}},
    {R"({"op": "Conv", "inputs": [{"shape": [1, 5, 4]}, {"shape": [1, 7, 2]}]})",
     {"Conv constraint C", "5", "7"}},
    {R"({"op": "Neg", "inputs": [{"shape": [7, 1], "lod": [[0, 5]]}]})",
     {"inputs[0].lod", "5", "7 rows"}},
    {R"({"op": "ReverseSequence", "inputs": [{"shape": [5, 1]}, {"data": [8]}]})", {"8", "5"}},
    {R"({"op": "Neg", "inputs": [{"data": [1, 2]}], "outputs": [{"data": [-1, 2]}]})",
     {"element 1: typed 2, reference -2"}},
    {R"({"op": "Neg", "inputs": [{"file": "gone.npy"}]})", {"inputs[0].file", "gone.npy"}},
    {R"({"op": "Neg", "op": "Abs", "inputs": []})", {"\"op\""}},
    {R"({"op": "Neg", "inputs": [{"shape": [1000000, 1000000]}]})", {"limit"}},
    {R"({"op": "Expand", "inputs": [{"data": 1}, {"data": [1000000, 1000000]}]})", {"limit"}},
    {R"({"op": "Floor", "inputs": [{"data": 1, "grad": true}]})", {"Floor has no gradient"}},
    {R"({"op": "vendor.Op", "inputs": [{"data": 1}]})", {"must give its outputs"}},
    {R"({"op": "Neg" "inputs": []})", {"wrong.json:1:14"}}};

TEST(Untrusted, AWrongCaseIsNamedWithItsFileLineAndCause) {
  const Workspace space;
  for (const WrongCase& wrong : wrong_cases) {
    space.write("wrong.json", wrong.text);
    const Finished checked = space.opconform({"check", "wrong.json"});
    const Finished run = space.opconform({"run", "wrong.json", "--plugin", "reference"});
    for (const Finished& finished : {checked, run}) {
      expect_untrusted(finished, "wrong.json:1:");
      for (const std::string& word : wrong.named) EXPECT_THAT(finished.err, HasSubstr(word));
    }
  }
}

}  // namespace
}  // namespace opconform::test
