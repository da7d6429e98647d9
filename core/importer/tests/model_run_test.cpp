// `opconform model` on the plugins that every build has. python/tests has more, beside ONNX
// Runtime.
#include "core/importer/tests/importing.hpp"

namespace opconform::importer {
namespace {

class ModelRun : public Importing {
 protected:
  test::FinishedRun run(const std::string& graph, test::Words more = {}) const {
    write_model(workspace.path("net.onnx"), 17, graph);
    more.insert(more.begin(), {"net.onnx", "--plugin", "faulty", "--precision", "fp32"});
    return workspace.run(more, "model");
  }

  static std::string verdicts_of(const test::FinishedRun& run) {
    std::string text;
    for (const Result& result : run.results)
      text += result.node_name + " " + std::string(name_of(result.verdict)) + "; ";
    return text;
  }
};

TEST_F(ModelRun, BlamesTheWrongLayerAloneAndSavesItShrunk) {
  const test::FinishedRun blamed = run(declare("input", "x", "60 90") + node("Neg", "x", "a") +
                                           node("Exp", "a", "b") + node("Sqrt", "b", "y"),
                                       {"--option", "fault=last-element/Exp"});
  EXPECT_EQ(blamed.exit_code, 1);
  ASSERT_EQ(verdicts_of(blamed), "a pass; b fail; y pass; ");
  const std::string saved = test::read_text(blamed.results[1].saved);
  EXPECT_LT(saved.size(), 400);
  workspace.write("saved.json", saved);  // The next run replaces the report.
  const test::FinishedRun again = workspace.run({"saved.json", "--plugin", "faulty", "--option",
                                                 "fault=last-element/Exp", "--precision", "fp32"});
  EXPECT_EQ(again.only().verdict, Verdict::fail);
}

TEST_F(ModelRun, CountsWhatIsLeftOutByItsRootCause) {
  const std::string graph = declare("input", "x", "4") + node("Relu", "x", "a") +
                            node("Mystery", "a", "b") + node("Tanh", "b", "c") +
                            node("Abs", "c", "y");
  const test::FinishedRun partial = run(graph);
  EXPECT_EQ(partial.exit_code, 0);
  EXPECT_EQ(verdicts_of(partial), "a pass; b inconclusive; c inconclusive; y inconclusive; ");
  const std::string row = "3         the op Mystery is not in the catalogue";
  EXPECT_THAT(partial.out, HasSubstr(row));
  EXPECT_THAT(workspace.read("report/summary.md"), HasSubstr("| 3 | the op Mystery"));
  EXPECT_EQ(run(graph, {"--complete"}).exit_code, 2);

  EXPECT_EQ(import_onnx({"net.onnx"}).exit_code, 0);
  const test::Finished complete = import_onnx({"net.onnx", "--complete"});
  EXPECT_EQ(complete.exit_code, 2);
  EXPECT_THAT(complete.out, HasSubstr(row));
}

TEST_F(ModelRun, NamesTheNodeThatItsInputsAreNotValidFor) {
  write_model(workspace.path("net.onnx"), 17,
              declare("input", "ids", "3", 7) + initializer(int64s("far", {1}, {70})) +
                  initializer(floats("table", {2}, {1, 2})) + node("Add", "ids far", "at") +
                  node("Gather", "table at", "y"));
  const test::Finished finished =
      workspace.opconform({"model", "net.onnx", "--plugin", "reference", "--out", "report"});
  EXPECT_EQ(finished.exit_code, 2);
  EXPECT_THAT(finished.err, HasSubstr(R"(the node "y" (Gather) cannot run on these inputs)"));
}

TEST_F(ModelRun, StopsALoopThatNeverEnds) {
  const std::string body =
      declare("input", "i", "", 7) + declare("input", "go", "", 9) + declare("output", "go", "", 9);
  write_model(workspace.path("net.onnx"), 17, node("Loop", "", "", {"body g {" + body + "}"}));
  const test::Finished imported = import_onnx({"net.onnx"});
  EXPECT_EQ(imported.exit_code, 2);
  EXPECT_THAT(imported.err, HasSubstr("net.onnx: it runs more than 200000 nodes"));
}

}  // namespace
}  // namespace opconform::importer
