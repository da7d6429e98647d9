// The adapters of other libraries, where they are built. Their known findings depend on the
// library's release and on the processor, so these keep to cases that have none.
#include <gmock/gmock.h>

#include "core/cli/tests/harness.hpp"
#include "plugins/tests/false_alarms.hpp"

namespace opconform::test {
namespace {

bool is_built(const std::string& plugin) {
  return std::filesystem::exists(build_path("lib/opconform/" + plugin + ".so"));
}

void expect_passes(const std::string& plugin, Words arguments, int64_t at_least) {
  arguments.insert(arguments.end(), {"--plugin", plugin, "--precision", "fp32", "--skip-tag",
                                     "special", "--skip-tag", "empty", "--skip-tag", "large"});
  const FinishedRun run = Workspace().run(arguments);
  EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_GE(run.count(Verdict::pass), at_least);
}

TEST(Onednn, PassesProductsConvolutionsAndNormalisationsWithTheirGradients) {
  if (!is_built("onednn")) GTEST_SKIP() << "oneDNN was not found";
  expect_passes("onednn",
                {"--filter", "Conv/attributes/*", "--filter", "MatMul/tails/*", "--filter",
                 "LayerNormalization/lengths/*", "--filter", "activation/lengths/Op=Gelu/*"},
                300);
}

// Many of these cases show only in oneDNN's order of operations.
TEST(Onednn, IsNotBlamedWhereOnlyTheOrderOfOperationsDecides) {
  if (!is_built("onednn")) GTEST_SKIP() << "oneDNN was not found";
  expect_stated_verdicts("onednn", "fp32", {"--profile", "onednn"});
}

TEST(Onednn, NeedsItsProfileForALeniencyOfItsOwn) {
  if (!is_built("onednn")) GTEST_SKIP() << "oneDNN was not found";
  const Workspace space;
  const std::string tail = space.write(
      "tail.json", R"({"op": "Mish", "precisions": ["fp32"], "inputs": [{"data": [-7, -8, -9]}]})");
  const FinishedRun alone = space.run({tail, "--plugin", "onednn"});
  EXPECT_EQ(alone.only().verdict, Verdict::fail);
  EXPECT_THAT(alone.only().message, testing::HasSubstr("within the leniency mish-tail"));
  for (const std::string profile : {"onednn", "onnx", "legacy"}) {
    const FinishedRun run = space.run({tail, "--plugin", "onednn", "--profile", profile});
    EXPECT_EQ(run.exit_code, 0) << profile;
    EXPECT_THAT(run.only().leniencies, testing::ElementsAre("mish-tail")) << profile;
  }
  EXPECT_EQ(space.run({tail, "--plugin", "onednn", "--profile", "onednn", "--no-leniency", "all"})
                .exit_code,
            1);
}

TEST(Clblast, PassesProducts) {
  if (!is_built("clblast")) GTEST_SKIP() << "CLBlast was not found";
  const Workspace space;
  expect_passes(
      "clblast",
      {space.write("product.json",
                   R"({"op": "MatMul", "inputs": [{"shape": [5, 7]}, {"shape": [7, 3]}]})")},
      1);
}

TEST(OnnxRuntime, PassesSingleOpsAndWholeGraphs) {
  if (!is_built("onnxruntime")) GTEST_SKIP() << "ONNXRUNTIME_ROOT was not given";
  expect_passes(
      "onnxruntime",
      {"--filter", "fusion/dense_layer/*", "--filter", "fusion/conv_residual/*", "--filter",
       "Slice/forward/*", "--filter", "long_rows/P=Unsqueeze/*", "--filter", "pytorch/Cast/*"},
      20);
}

TEST(OnnxRuntime, FindsShapesAndDrawsFromTheRightDistributions) {
  if (!is_built("onnxruntime")) GTEST_SKIP() << "ONNXRUNTIME_ROOT was not given";
  expect_passes("onnxruntime",
                {source_path("cases/selecting"), source_path("cases/random"), "--op", "Unique",
                 "--op", "NonMaxSuppression", "--op", "RandomNormal", "--op", "Multinomial"},
                40);
}

TEST(OnnxRuntime, BreaksNoSentenceOfOnnxWhereItDepartsFromConventions) {
  if (!is_built("onnxruntime")) GTEST_SKIP() << "ONNXRUNTIME_ROOT was not given";
  Words arguments{source_path("reports/findings/onnxruntime.json"), "--profile", "onnx"};
  for (const std::string name :
       {"nan-in-*", "same-padding-floor/*", "saturated-fill/*", "sign-of-zero/*"})
    arguments.insert(arguments.end(), {"--filter", name});
  expect_passes("onnxruntime", arguments, 10);
}

TEST(OnnxRuntime, NeverFallsBackFromAProviderThatItLacks) {
  if (!is_built("onnxruntime")) GTEST_SKIP() << "ONNXRUNTIME_ROOT was not given";
  const FinishedRun run = Workspace().run(
      {source_path("cases/founding"), "--plugin", "onnxruntime", "--option", "provider=Imaginary"});
  EXPECT_EQ(run.exit_code, 2);
  EXPECT_EQ(run.count(Verdict::pass), 0);
  EXPECT_THAT(run.err, testing::HasSubstr("has no provider Imaginary"));
}

}  // namespace
}  // namespace opconform::test
