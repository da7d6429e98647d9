// ONNX's own backend tests, from Debian's libonnx-testdata: numbers that this project did not
// compute.
#include <set>
#include <sstream>

#include "core/importer/tests/importing.hpp"

namespace opconform::importer {
namespace {

class InstalledTests : public Importing {
 protected:
  void SetUp() override {
    ASSERT_TRUE(std::filesystem::is_directory(root))
        << "install libonnx-testdata, or set OPCONFORM_ONNX_TESTDATA, and configure again";
  }

  // The importer leaves out a test that the reference refuses or disagrees with. So without this
  // list, a fault in the reference would only lower the count.
  std::vector<std::string> left_out_despite_the_catalogue() const {
    std::vector<std::string> names;
    std::istringstream lines(left_out());
    for (std::string line; std::getline(lines, line);) {
      if (line.ends_with("not in the catalogue")) continue;
      names.push_back(line.substr(0, line.find(':')));
    }
    return names;
  }

  // Gives the number of cases, all of which must pass on the reference in every precision.
  size_t run_imported() const {
    test::Words arguments{"out", "--plugin", "reference"};
#ifdef OPCONFORM_REAL_BACKENDS
    arguments.insert(arguments.end(), {"--plugin", "cpu", "--plugin", "opencl"});
#endif
    const test::FinishedRun run = workspace.run(arguments);
    EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
    std::set<std::string> names;
    for (const Result& result : run.results) {
      names.insert(result.case_name);
      const bool lacks_float64 = result.plugin == "opencl" &&
                                 result.verdict == Verdict::unsupported &&
                                 result.message.ends_with("float64");
      // Their inputs are uninitialised memory, mostly far below the tests' absolute tolerance.
      const bool shows_little = result.case_name.starts_with("onnx/test_operator_add_") &&
                                result.case_name.ends_with("_broadcast");
      // Ten or sixty draws show no distribution.
      const bool draws_few = result.case_name.starts_with("onnx/test_bernoulli") ||
                             (result.case_name.starts_with("onnx/test_training_dropout") &&
                              result.case_name.find("zero_ratio") == std::string::npos);
      EXPECT_TRUE(result.verdict ==
                      (shows_little || draws_few ? Verdict::inconclusive : Verdict::pass) ||
                  lacks_float64)
          << result.case_name << ": " << result.message;
    }
    return names.size();
  }

  const std::string root = OPCONFORM_ONNX_TESTDATA;
};

TEST_F(InstalledTests, OfNodesPass) {
  const test::Finished imported = import_onnx({root + "/node"});
  ASSERT_EQ(imported.exit_code, 0) << imported.err;
  // Its indices count in a smaller image than output_shape. ONNX has since corrected the test.
  EXPECT_THAT(left_out_despite_the_catalogue(),
              testing::ElementsAre("test_maxunpool_export_with_output_shape"))
      << left_out();
  EXPECT_GE(run_imported(), 881);
  EXPECT_THAT(cases_in("test_resize_downsample_scales_linear_align_corners")[0]["tags"].dump(),
              HasSubstr("superseded"));
}

TEST_F(InstalledTests, OfOldPyTorchExportsPass) {
  const test::Finished imported =
      import_onnx({root + "/pytorch-converted", root + "/pytorch-operator", root + "/simple"});
  ASSERT_EQ(imported.exit_code, 0) << imported.err;
  EXPECT_THAT(left_out_despite_the_catalogue(), testing::IsEmpty()) << left_out();
  EXPECT_GE(run_imported(), 124);
}

}  // namespace
}  // namespace opconform::importer
