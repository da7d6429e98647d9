// A plugin that cannot be used is explained before any case is blamed on it.
#include <fstream>

#include <gmock/gmock.h>

#include "core/cli/tests/misbehaving.hpp"

namespace opconform::test {
namespace {

using testing::HasSubstr;

class Preflight : public testing::Test {
 protected:
  void compile(const std::string& library, Words options) const {
    options.insert(options.begin(),
                   {"cc", "-shared", "-fPIC", "-I", source_path("core/abi/include"),
                    source_path("core/cli/tests/unusable_plugin.c"), "-o", library});
    const Finished compiled = space.execute(options);
    ASSERT_EQ(compiled.exit_code, 0) << compiled.err;
  }

  std::string reason() const {
    const FinishedRun run =
        space.run({space.write("cases.json", two_relus), "--plugin", "./it.so"});
    EXPECT_EQ(run.exit_code, 2);
    EXPECT_EQ(run.count(Verdict::unsupported), std::ssize(run.results));
    return run.err;
  }

  Workspace space;
};

TEST_F(Preflight, NamesAMissingLibrary) {
  compile("libdriver.so", {"-DIS_DRIVER"});
  compile("it.so", {"-DNEEDS_SYMBOL", "-L.", "-ldriver"});
  EXPECT_THAT(reason(), testing::ContainsRegex("libdriver.so: cannot open.*LD_LIBRARY_PATH"));
}

TEST_F(Preflight, NamesAMissingSymbol) {
  compile("it.so", {"-DNEEDS_SYMBOL"});
  EXPECT_THAT(reason(), HasSubstr("undefined symbol: driver_start"));
}

TEST_F(Preflight, NamesAnotherArchitecture) {
  compile("it.so", {});
  constexpr int machine_field = 18;
  constexpr char risc_v = '\xf3';
  std::fstream(space.path("it.so")).seekp(machine_field).put(risc_v);
  EXPECT_THAT(reason(), HasSubstr("another architecture, 64-bit RISC-V"));
}

TEST_F(Preflight, NamesAnotherAbiMajor) {
  compile("it.so", {"-Dopconform_plugin_v1=opconform_plugin_v2"});
  EXPECT_THAT(reason(), HasSubstr("built for ABI major 2, and this release has 1"));
}

TEST_F(Preflight, FindsMemoryFunctionsThatIgnoreTheOffset) {
  compile("it.so", {});
  EXPECT_THAT(reason(), HasSubstr("do not round-trip: after a write at offset 1024"));
}

}  // namespace
}  // namespace opconform::test
