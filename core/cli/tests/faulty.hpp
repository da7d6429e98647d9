// Runs on the faulty plugin.
#pragma once

#include <set>

#include "core/cli/tests/harness.hpp"

namespace opconform::test {

/// Twenty cases each of Relu and Abs, named like "Relu/N=7".
inline constexpr const char* relus_and_abses = R"({
  "define": {"lengths": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]},
  "cases": [{"name": "Relu", "op": "Relu", "vary": {"N": "$lengths"}, "inputs": [{"shape": ["$N"]}]},
            {"name": "Abs", "op": "Abs", "vary": {"N": "$lengths"}, "inputs": [{"shape": ["$N"]}]}]})";

inline Words faulty_arguments(const Workspace& space, const std::string& fault,
                              const Words& more = {}) {
  Words words{space.write("cases.json", relus_and_abses),
              "--plugin",
              "faulty",
              "--option",
              "fault=" + fault,
              "--precision",
              "fp32"};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

inline FinishedRun run_faulty(const Workspace& space, const std::string& out,
                              const std::string& fault, const Words& more = {}) {
  Words words = faulty_arguments(space, fault, more);
  words.insert(words.begin(), {"run", "--out", out});
  return space.load(space.opconform(words), out);
}

inline std::multiset<std::string> verdict_lines(const FinishedRun& run) {
  std::multiset<std::string> lines;
  for (const Result& result : run.results) {
    lines.insert(result.case_name + " " + result.precision.value_or("") + " " +
                 std::string(name_of(result.verdict)) + " " + result.message);
  }
  return lines;
}

}  // namespace opconform::test
