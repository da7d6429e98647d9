// Runs in parts, and runs that are cut off.
#include <gmock/gmock.h>

#include "core/cli/tests/faulty.hpp"
#include "core/cli/tests/misbehaving.hpp"
#include "core/report/escape.hpp"

namespace opconform::test {
namespace {

using testing::HasSubstr;

class Shards : public testing::Test {
 protected:
  FinishedRun run_shard(const std::string& out, const std::string& shard, Words more = {}) const {
    more.insert(more.end(), {"--shard", shard});
    return run_faulty(space, out, "last-element/Abs", more);
  }

  FinishedRun merge(Words folders) const {
    folders.insert(folders.begin(), {"merge", "--out", "merged"});
    return space.load(space.opconform(folders), "merged");
  }

  Workspace space;
};

TEST_F(Shards, AreBalancedAndMergeToTheWholeRun) {
  for (const std::string index : {"0", "1", "2"})
    EXPECT_NEAR(run_shard(index, index + "/3").results.size(), 40.0 / 3, 8);
  const FinishedRun merged = merge({"2", "0", "1"});
  EXPECT_EQ(merged.exit_code, 1);
  EXPECT_TRUE(merged.record.complete);
  EXPECT_EQ(verdict_lines(merged), verdict_lines(run_faulty(space, "whole", "last-element/Abs")));
}

TEST_F(Shards, KeepTheirCasesWhenAFileIsAdded) {
  const std::multiset<std::string> before = verdict_lines(run_shard("before", "1/3"));
  const std::string added = space.write("a.json", R"({"op": "Neg", "inputs": [{"shape": [2]}]})");
  FinishedRun after = run_shard("after", "1/3", {added, "--jobs", "1"});
  std::erase_if(after.results, [](const Result& result) { return result.op == "Neg"; });
  EXPECT_EQ(verdict_lines(after), before);
}

TEST_F(Shards, MayBeEmptyAndKeepNeighboursTogether) {
  std::multiset<size_t> sizes;
  for (const char* shard : {"0/3", "1/3", "2/3"}) {
    const FinishedRun run = run_misbehaving(space, "", two_relus, {"--shard", shard});
    EXPECT_EQ(run.exit_code, 0) << run.err;
    sizes.insert(run.results.size());
  }
  EXPECT_THAT(sizes, testing::ElementsAre(0, 0, 2));
}

TEST_F(Shards, ThatAreMissingRepeatedOrOfAnotherRunAreRefused) {
  run_shard("0", "0/2");
  run_shard("other", "1/2", {"--seed", "5"});
  for (const auto& [folders, told] : {std::pair{Words{"0"}, "shard 1 of 2 did not finish"},
                                      {Words{"0", "0"}, "shard 0/2 is repeated"},
                                      {Words{"0", "other"}, "the seed: 0 -> 5"}}) {
    const FinishedRun merged = merge(folders);
    EXPECT_EQ(merged.exit_code, 2);
    EXPECT_THAT(merged.err, HasSubstr(told));
  }
  for (const char* shard : {"2/2", "1", "-1/2", "1/0", "0/2x"})
    EXPECT_EQ(run_shard("bad", shard).exit_code, 2) << shard;
}

class Resume : public testing::Test {
 protected:
  std::string command(const std::string& more) const {
    return shell_word(build_path("bin/opconform")) + " run cases.json --plugin faulty --plugin " +
           shell_word(build_path("tests/misbehaving.so")) +
           " --option does=slow --option fault=last-element/Abs " + more;
  }

  void expect_to_resume() const {
    const FinishedRun cut = space.load({}, "cut");
    EXPECT_FALSE(cut.record.complete);
    EXPECT_GT(cut.results.size(), 0);
    EXPECT_FALSE(std::filesystem::exists(space.path("cut/junit.xml")));
    EXPECT_EQ(space.shell(command("--out cut --resume --seed 1")).exit_code, 2);

    const FinishedRun whole = space.load(space.shell(command("--out whole")), "whole");
    ASSERT_LT(cut.results.size(), whole.results.size());
    const FinishedRun resumed = space.load(space.shell(command("--out cut --resume")), "cut");
    EXPECT_EQ(resumed.exit_code, whole.exit_code) << resumed.err;
    EXPECT_EQ(resumed.record.times_resumed, 1);
    EXPECT_EQ(verdict_lines(resumed), verdict_lines(whole));
  }

  Workspace space;
  std::string cases = space.write("cases.json", R"({"cases": [{"op": "Rleu"}, {"op": "$Op",
    "vary": {"Op": ["Abs", "Relu"], "M": [1, 2, 3, 4, 5, 6], "N": [1, 2, 3, 4, 5, 6, 7, 8, 9]},
    "inputs": [{"shape": ["$M", "$N"]}]}]})");
};

TEST_F(Resume, AfterSigkillEndsAsAnUnbrokenRunDoes) {
  space.shell(command("--out cut") + R"( &
    until grep -qs '"op":"Relu"' cut/results.jsonl; do sleep 0.01; done
    kill -KILL $!; wait; printf '{"case": "torn' >>cut/results.jsonl)");
  expect_to_resume();
}

TEST_F(Resume, AfterAFullDiskEndsAsAnUnbrokenRunDoes) {
  const Finished full =
      space.shell("trap '' XFSZ; ulimit -f 40; " + command("--out cut >/dev/null"));
  EXPECT_EQ(full.exit_code, 2);
  EXPECT_THAT(full.err, HasSubstr("cannot write cut/results.jsonl"));
  EXPECT_THAT(space.read("cut/results.jsonl"), testing::EndsWith("}\n"));
  expect_to_resume();
}

}  // namespace
}  // namespace opconform::test
