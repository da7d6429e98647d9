#include "core/importer/tests/importing.hpp"

namespace opconform::importer {
namespace {

class BadFiles : public Importing {
 protected:
  void expect_refused(const std::string& path, const std::string& message) const {
    const test::Finished imported = import_onnx({path});
    EXPECT_EQ(imported.exit_code, 2) << path;
    EXPECT_THAT(imported.err, HasSubstr(message));
  }

  // Its one weight is the first four bytes of that file.
  void write_external(const std::string& location) const {
    const std::string weight = R"(name: "w" data_type: 1 dims: 1 data_location: EXTERNAL
        external_data {key: "location" value: ")" +
                               location + "\"}";
    write_model(workspace.path("model/net.onnx"), 17,
                initializer({"w", weight}) + node("Relu", "w", "y"));
  }
};

TEST_F(BadFiles, AreNamedWithTheCause) {
  workspace.write("text.onnx", "This is no model.");
  workspace.write("empty.onnx", "");
  workspace.write("folder/notes.txt", "");
  expect_refused("text.onnx", "text.onnx: not an ONNX model");
  expect_refused("empty.onnx", "empty.onnx: not an ONNX model");
  expect_refused("absent.onnx", "absent.onnx: no such file or folder");
  expect_refused("folder", "folder: no folder here holds a model.onnx");
}

TEST_F(BadFiles, CutAtAnyByteAreRefused) {
  write_model(workspace.path("net.onnx"), 17, declare("input", "x", "2") + node("Relu", "x", "y"));
  const std::string whole = workspace.read("net.onnx");
  test::Words paths;
  for (size_t size = 0; size < whole.size(); ++size) {
    paths.push_back(workspace.write(std::to_string(size) + ".onnx", whole.substr(0, size)));
  }
  const test::Finished imported = import_onnx(paths);
  EXPECT_EQ(imported.exit_code, 2);
  for (const std::string& path : paths) {
    EXPECT_THAT(imported.err, HasSubstr(path + ": not an ONNX model"));
  }
}

TEST_F(BadFiles, WithTooFewValuesForTheirShapeAreRefused) {
  OnnxTest short_input = relu_test();
  short_input.inputs = {floats("x", {1000}, {1, 2})};
  write_test(workspace.path("short"), short_input);
  expect_refused("short", R"(input_0.pb: tensor "x": it has 8 bytes of data)");
}

TEST_F(BadFiles, DoNotStopTheOtherPathsOrEraseAnEarlierList) {
  write_test(workspace.path("tests/good"), relu_test());
  workspace.write("tests/broken/model.onnx", "?");
  EXPECT_EQ(import_onnx({"absent.onnx", "tests"}).exit_code, 2);
  expect_refused("absent.onnx", "nothing was imported");
  EXPECT_THAT(left_out(), HasSubstr("broken/model.onnx: not an ONNX model"));
  expect_all_pass_on_reference();
}

TEST_F(BadFiles, CannotReadExternalDataFromOutsideTheirFolder) {
  const std::string two{"\0\0\0\x40", 4};
  workspace.write("model/weights.bin", two);
  for (const std::string& outside :
       {std::string("../other.bin"), workspace.write("other.bin", two)}) {
    write_external(outside);
    expect_refused("model/net.onnx", "is outside the model's folder");
  }
  write_external("weights.bin");
  ASSERT_EQ(import_onnx({"model/net.onnx"}).exit_code, 0);
  EXPECT_EQ(cases_in("net")[0]["inputs"][0]["data"].dump(), "[2]");
}

TEST_F(BadFiles, CannotWriteOutsideTheOutputFolder) {
  // Large enough to be saved as .npy files.
  const std::vector<double> ones(300, 1);
  const OnnxTest hostile{14,
                         node("Relu", "../x", "../../\\033y") + node("Abs", "../../\\033y", "../z"),
                         {floats("../x", {300}, ones)},
                         {floats("../z", {300}, ones)}};
  for (const std::string name : {"a/b", "a.b", "A.B", "-\n$(x)", "linked"}) {
    write_test(workspace.path("tests/" + name), hostile);
  }
  workspace.write("kept.txt", "kept");
  std::filesystem::create_directory(workspace.path("out"));
  std::filesystem::create_symlink("../kept.txt", workspace.path("out/linked.json"));
  const std::string list_the_rest =
      "find . -path ./out -prune -o -name '*.json' -print -o -name '*.npy' -print";

  EXPECT_THAT(import_onnx({"tests"}).out, HasSubstr("5 cases written"));
  EXPECT_EQ(workspace.shell(list_the_rest).out, "");
  EXPECT_EQ(workspace.read("kept.txt"), "kept");
  EXPECT_EQ(workspace.run({"out", "--plugin", "reference"}).count(Verdict::pass), 5 * 3);
}

TEST_F(BadFiles, CannotSendControlCharactersToTheTerminal) {
  write_model(workspace.path("net.onnx"), 17,
              declare("input", "x", "2") + node("\\033[2J", "x", "y"));
  const test::Finished imported = import_onnx({"net.onnx"});
  EXPECT_THAT(imported.out, HasSubstr("[2J is not in the catalogue"));
  EXPECT_THAT(imported.out + left_out(), testing::Not(HasSubstr("\033")));
}

TEST_F(Importing, SaysWhatIsMissingWhereTheImporterIsNotBuilt) {
  std::filesystem::copy_file(test::build_path("bin/opconform"), workspace.path("opconform"));
  const test::Finished finished =
      workspace.execute({"./opconform", "import-onnx", "net.onnx", "--out", "out"});
  EXPECT_EQ(finished.exit_code, 2);
  EXPECT_THAT(finished.err, HasSubstr("libonnx-dev and libprotobuf-dev"));
}

}  // namespace
}  // namespace opconform::importer
