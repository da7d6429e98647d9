// Test folders. The expected values are worked out from each opset's specification.
#include "core/importer/tests/importing.hpp"

namespace opconform::importer {
namespace {

using TestFolder = Importing;

TEST_F(TestFolder, FollowsThePrecisionAndCarriesOnnxsRuleAtFp32) {
  write_test(workspace.path("relu"), relu_test());
  ASSERT_EQ(import_onnx({"relu"}).exit_code, 0);
  const nlohmann::json spec = cases_in("relu").at(0);
  EXPECT_EQ(spec["name"], "onnx/relu");
  EXPECT_EQ(spec["tolerance"].dump(), R"({"fp32":{"abs":1e-07,"rel":0.001}})");
  EXPECT_EQ(spec["outputs"][0]["data"].dump(), "[0,2]");
  EXPECT_EQ(workspace.run({"out", "--plugin", "reference"}).count(Verdict::pass), 3);
}

TEST_F(TestFolder, IsReadWhateverItsModelIsCalled) {
  write_test(workspace.path("relu"), relu_test());
  std::filesystem::rename(workspace.path("relu/model.onnx"), workspace.path("relu/My Net.ONNX"));
  workspace.write("relu/._My Net.ONNX", "");
  ASSERT_EQ(import_onnx({"relu"}).exit_code, 0);
  EXPECT_EQ(cases_in("relu")[0]["outputs"][0]["data"].dump(), "[0,2]");

  workspace.write("relu/other.onnx", "");
  EXPECT_THAT(import_onnx({"relu"}).err, HasSubstr("relu: it has test data and 2 .onnx files"));
}

TEST_F(TestFolder, TakesItsOwnRuleFromDataJson) {
  write_test(workspace.path("relu"), relu_test());
  workspace.write("relu/data.json", R"({"atol": 0.5, "rtol": 0.25})");
  ASSERT_EQ(import_onnx({"relu"}).exit_code, 0);
  EXPECT_EQ(cases_in("relu")[0]["tolerance"].dump(), R"({"fp32":{"abs":0.5,"rel":0.25}})");
}

TEST_F(TestFolder, WithWrongValuesOrAnUnknownOpIsListedAndTheOthersRun) {
  OnnxTest wrong = relu_test();
  wrong.outputs = {floats("y", {2}, {0, 3})};
  OnnxTest unknown = relu_test();
  unknown.graph = node("Mystery", "x", "y");
  write_test(workspace.path("tests/right"), relu_test());
  write_test(workspace.path("tests/unknown"), unknown);
  write_test(workspace.path("tests/wrong"), wrong);
  const test::Finished imported = import_onnx({"tests"});
  EXPECT_EQ(imported.exit_code, 0);
  EXPECT_THAT(imported.out, HasSubstr("1 of 3 tests imported"));
  EXPECT_THAT(left_out(), HasSubstr("unknown: the op Mystery is not in the catalogue"));
  EXPECT_THAT(left_out(), HasSubstr("typed 3, reference 2"));
  expect_all_pass_on_reference();
}

TEST_F(TestFolder, OfAnOldOpsetKeepsItsMeaning) {
  const TextTensor square = floats("x", {2, 2}, {1, 2, 3, 4});
  const std::map<std::string, OnnxTest> tests{
      {"add-along-axis",
       {6,
        node("Add", "x b", "y", {"broadcast i: 1", "axis i: 0"}),
        {square, floats("b", {2}, {10, 20})},
        {floats("y", {2, 2}, {11, 12, 23, 24})}}},
      {"softmax-over-trailing-axes",
       {11,
        node("Softmax", "x", "y"),
        {floats("x", {1, 2, 2}, {5, 5, 5, 5})},
        {floats("y", {1, 2, 2}, {0.25, 0.25, 0.25, 0.25})}}},
      {"clip",
       {6,
        node("Clip", "x", "y", {"max f: 2.5"}),
        {square},
        {floats("y", {2, 2}, {1, 2, 2.5, 2.5})}}},
      {"pad",
       {2,
        node("Pad", "x", "y", {"pads ints: [0, 1, 0, 0]", "value f: 7"}),
        {square},
        {floats("y", {2, 3}, {7, 1, 2, 7, 3, 4})}}},
      {"slice",
       {1,
        node("Slice", "x", "y", {"starts ints: 1", "ends ints: 2", "axes ints: 1"}),
        {square},
        {floats("y", {2, 1}, {2, 4})}}},
      {"reduce",
       {11,
        node("ReduceSum", "x", "y", {"axes ints: 0"}),
        {square},
        {floats("y", {1, 2}, {4, 6})}}},
      {"top-k",
       {1,
        node("TopK", "x", "y i", {"k i: 1"}),
        {square},
        {floats("y", {2, 1}, {2, 4}), int64s("i", {2, 1}, {1, 1})}}},
      {"cast",
       {1,
        node("Cast", "x", "y", {R"(to s: "INT64")"}),
        {square},
        {int64s("y", {2, 2}, {1, 2, 3, 4})}}},
      {"upsample",
       {7,
        node("Upsample", "x", "y", {"scales floats: [1, 2]", R"(mode s: "linear")"}),
        {square},
        {floats("y", {2, 4}, {1, 1.5, 2, 2, 3, 3.5, 4, 4})}}},
      {"scale-for-each-group",
       {18,
        node("GroupNormalization", "x s b", "y", {"num_groups i: 1", "epsilon f: 0"}),
        {floats("x", {1, 2, 2}, {1, 3, 3, 1}), floats("s", {1}, {2}), floats("b", {1}, {5})},
        {floats("y", {1, 2, 2}, {3, 7, 7, 3})}}},
  };
  for (const auto& [name, one] : tests) write_test(workspace.path("tests/" + name), one);
  ASSERT_EQ(import_onnx({"tests"}).exit_code, 0);
  EXPECT_EQ(left_out(), "");
  expect_all_pass_on_reference();
}

}  // namespace
}  // namespace opconform::importer
