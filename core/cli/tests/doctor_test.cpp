// The commands that help with an installation: doctor, the man page and completions.
#include <gmock/gmock.h>

#include "core/cli/tests/harness.hpp"

namespace opconform::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST(Doctor, GivesTheCauseAndTheRemedyOfWhatIsMissing) {
  const Workspace space;
  space.shell("mkdir -p bin lib/opconform");
  for (const char* file : {"bin/opconform", "bin/opconform-worker", "lib/opconform/reference.so"})
    std::filesystem::copy(build_path(file), space.path(file));
  space.write("lib/opconform/opencl.so", "not a library");
  const Finished doctor = space.execute({"bin/opconform", "doctor", "--python", "/no/python"});
  EXPECT_EQ(doctor.exit_code, 2);
  EXPECT_THAT(doctor.out, ContainsRegex("found +reference "));
  EXPECT_THAT(doctor.out,
              ContainsRegex("missing +opencl +[^\n]*opencl.so[^\n]*\n +run: [^\n]*pocl"));
  EXPECT_THAT(doctor.out, ContainsRegex("missing +onednn +[^\n]*oneDNN\n +run: [^\n]*libdnnl-dev"));
  EXPECT_THAT(doctor.out,
              ContainsRegex("missing +torch +[^\n]*\n +run: /no/python -m pip install"));
  EXPECT_THAT(doctor.out, ContainsRegex("missing +onnx +model"));
  EXPECT_THAT(doctor.out, ContainsRegex("missing +tools +audit[^\n]*\n +run: scripts/build"));
}

TEST(ABuildForRunsAlone, SaysHowToGetTheOtherCommands) {
  const Workspace space;
  std::filesystem::copy(build_path("bin/opconform"), space.path("opconform"));
  const Finished fuzz = space.execute({"./opconform", "fuzz", "--plugin", "cpu"});
  EXPECT_EQ(fuzz.exit_code, 2);
  EXPECT_THAT(fuzz.err, ContainsRegex("opconform-tools is missing.*run scripts/build"));
}

TEST(ManPage, HasEachCommandWithItsOptions) {
  const Finished page = Workspace().opconform({"manpage"});
  EXPECT_EQ(page.exit_code, 0);
  EXPECT_THAT(page.out, HasSubstr(".SS \\&opconform new\\-plugin\n"));
  EXPECT_THAT(page.out, HasSubstr("\\fB\\&\\-\\-view\\fR \\fI\\&FORM\\fR\n"));
}

TEST(Completions, InBashGiveCommandsAndTheOptionsOfOne) {
  const Workspace space;
  space.write("completions", space.opconform({"completions", "bash"}).out);
  const auto complete = [&](const std::string& line) {
    return space
        .execute({"bash", "-c",
                  "source completions; COMP_WORDS=(" + line +
                      "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _opconform; echo ${COMPREPLY[@]}"})
        .out;
  };
  EXPECT_EQ(complete("opconform pro"), "probe profile\n");
  EXPECT_EQ(complete("opconform bench --ba"), "--baseline\n");
  EXPECT_EQ(complete("opconform run --ba"), "\n");
  EXPECT_EQ(space.opconform({"completions", "csh"}).exit_code, 2);
}

}  // namespace
}  // namespace opconform::test
