#include <numeric>

#include "core/importer/tests/importing.hpp"

namespace opconform::importer {
namespace {

class Model : public Importing {
 protected:
  void write(const std::string& graph) const { write_model(workspace.path("net.onnx"), 17, graph); }

  // Two equal layers, then a Reshape to a shape that the graph computes.
  void write_layers() const {
    std::vector<double> weights(36);
    std::iota(weights.begin(), weights.end(), -10);
    write(declare("input", "x", "batch 4 6") + initializer(floats("w", {6, 6}, weights)) +
          initializer(int64s("rest", {1}, {-1})) + node("MatMul", "x w", "a") +
          node("MatMul", "a w", "b") + node("Shape", "b", "first", {"end i: 1"}) +
          node("Concat", "first rest", "to", {"axis i: 0"}) + node("Reshape", "b to", "y"));
  }
};

TEST_F(Model, GivesACaseForEachDistinctNodeAtItsRealShapes) {
  write_layers();
  const test::Finished imported = import_onnx({"net.onnx", "--dim", "batch=3"});
  ASSERT_EQ(imported.exit_code, 0) << imported.err;
  EXPECT_THAT(imported.out, HasSubstr("5 of 5 nodes imported, as 4 cases"));
  EXPECT_EQ(imported.err, "");
  const nlohmann::json cases = cases_in("net");
  EXPECT_EQ(cases[0]["name"], "net/MatMul/0");
  EXPECT_EQ(cases[0]["inputs"].dump(),
            R"([{"shape":[3,4,6]},{"constant":true,"random":{"uniform":[-10,25]},"shape":[6,6]}])");
  EXPECT_EQ(cases[3]["inputs"][1]["data"].dump(), "[3,-1]");
  EXPECT_EQ(cases[3]["outputs"][0]["shape"].dump(), "[3,24]");
  expect_all_pass_on_reference();
}

TEST_F(Model, DrawsAnIntegerScaleThatIsNotZero) {
  constexpr int int32_code = 6;
  write(declare("input", "x", "3 4") + declare("input", "scale", "4", int32_code) +
        node("QuantizeLinear", "x scale", "y"));
  EXPECT_THAT(import_onnx({"net.onnx"}).out, HasSubstr("1 of 1 nodes imported"));
  expect_all_pass_on_reference();
}

TEST_F(Model, AsksForAMissingDimension) {
  write_layers();
  const test::Finished imported = import_onnx({"net.onnx", "--dim", "bach=3"});
  EXPECT_EQ(imported.exit_code, 2);
  EXPECT_THAT(imported.err,
              HasSubstr("net.onnx: its inputs have symbolic sizes; give --dim batch=N"));
}

TEST_F(Model, WarnsOfADimensionThatItDoesNotHave) {
  write_layers();
  const test::Finished imported =
      import_onnx({"net.onnx", "--dim", "batch=3", "--dim", "length=9"});
  EXPECT_EQ(imported.exit_code, 0);
  EXPECT_THAT(imported.err, HasSubstr("warning: --dim length has no effect"));
}

TEST_F(Model, RefusesDimensionsThatAreMalformedOrTooLarge) {
  write_layers();
  for (const std::string text :
       {"batch", "batch=", "=3", "batch=-1", "batch=2x", "batch=99999999999999999999"}) {
    const test::Finished imported = import_onnx({"net.onnx", "--dim", text});
    EXPECT_EQ(imported.exit_code, 2) << text;
    EXPECT_THAT(imported.err, HasSubstr("--dim " + text + ": expected NAME=N"));
  }
  const test::Finished imported = import_onnx({"net.onnx", "--dim", "batch=9000000000000000000"});
  EXPECT_EQ(imported.exit_code, 2);
  EXPECT_THAT(imported.err, HasSubstr(R"(net.onnx: input "x")"));
}

TEST_F(Model, DrawsUnknownInputsInsideEachOpsDomain) {
  constexpr int int64_code = 7;
  write(declare("input", "table", "3 2") + declare("input", "ids", "50", int64_code) +
        node("Gather", "table ids", "a") + node("Sqrt", "a", "y"));
  ASSERT_EQ(import_onnx({"net.onnx"}).exit_code, 0);
  const nlohmann::json cases = cases_in("net");
  EXPECT_EQ(cases[0]["inputs"][1]["random"].dump(), R"({"integers":[0,2]})");
  EXPECT_GT(cases[1]["inputs"][0]["random"]["uniform"][0], 0);
  expect_all_pass_on_reference();
}

TEST_F(Model, GoesOnAfterAnUnknownOpWhereItDeclaresTheShape) {
  write(declare("input", "x", "2 2") + declare("value_info", "a", "5") + node("Mystery", "x", "a") +
        node("Relu", "a", "b") + node("Mystery", "b", "c") + node("Tanh", "c", "y"));
  EXPECT_THAT(import_onnx({"net.onnx"}).out, HasSubstr("1 of 4 nodes imported"));
  EXPECT_EQ(cases_in("net")[0]["inputs"][0]["shape"].dump(), "[5]");
  EXPECT_THAT(left_out(),
              HasSubstr(R"(node "a" (Mystery): the op Mystery is not in the catalogue)"));
  EXPECT_THAT(left_out(), HasSubstr(R"(node "y" (Tanh): it follows a node that is left out)"));
}

}  // namespace
}  // namespace opconform::importer
