// The fixture of the importer's tests, which run the program as a user does.
#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "core/cli/tests/harness.hpp"
#include "core/importer/tests/onnx_files.hpp"

namespace opconform::importer {

using testing::HasSubstr;

class Importing : public testing::Test {
 protected:
  /// Writes to the folder "out".
  test::Finished import_onnx(test::Words arguments) const {
    arguments.insert(arguments.begin(), {"import-onnx", "--out", "out"});
    return workspace.opconform(arguments);
  }

  nlohmann::json cases_in(const std::string& stem) const {
    return nlohmann::json::parse(workspace.read("out/" + stem + ".json")).at("cases");
  }

  std::string left_out() const { return workspace.read("out/left-out.txt"); }

  void expect_all_pass_on_reference() const {
    const test::FinishedRun run = workspace.run({"out", "--plugin", "reference"});
    EXPECT_EQ(run.exit_code, 0) << run.out << run.err;
    EXPECT_EQ(run.count(Verdict::pass), std::ssize(run.results)) << run.out;
  }

  test::Workspace workspace;
};

inline OnnxTest relu_test() {
  return {14, node("Relu", "x", "y"), {floats("x", {2}, {-1, 2})}, {floats("y", {2}, {0, 2})}};
}

}  // namespace opconform::importer
