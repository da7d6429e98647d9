// Runs on the misbehaving plugin.
#pragma once

#include "core/cli/tests/harness.hpp"

namespace opconform::test {

/// The first case is one on which the plugin misbehaves, and the second one on which it does not.
inline constexpr const char* two_relus = R"({"cases": [
  {"name": "victim", "op": "Relu", "inputs": [{"shape": [4, 6], "lod": [[0, 1, 4]], "grad": true}]},
  {"name": "bystander", "op": "Relu", "inputs": [{"shape": [5], "grad": true}]}]})";

inline Words misbehaving_arguments(const Workspace& space, const std::string& does,
                                   const std::string& cases = two_relus) {
  return {space.write("cases.json", cases),
          "--plugin",
          build_path("tests/misbehaving.so"),
          "--option",
          "does=" + does,
          "--precision",
          "fp32",
          "--jobs",
          "1"};
}

inline FinishedRun run_misbehaving(const Workspace& space, const std::string& does,
                                   const std::string& cases = two_relus, const Words& more = {}) {
  Words arguments = misbehaving_arguments(space, does, cases);
  arguments.insert(arguments.end(), more.begin(), more.end());
  return space.run(arguments);
}

}  // namespace opconform::test
