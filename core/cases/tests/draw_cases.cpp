// Writes cases drawn from the op definitions, one file for each op, for tests of the backends.
#include <filesystem>
#include <fstream>
#include <iostream>

#include "core/cases/drawn_case.hpp"
#include "core/cases/write_case.hpp"
#include "core/ops/registry.hpp"

int main(int argc, char** argv) try {
  using namespace opconform;
  if (argc != 4) throw std::invalid_argument("usage: draw_cases FOLDER CASES_PER_OP SEED");
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  for (const Op& op : all_ops()) {
    std::vector<Case> cases(std::stoul(argv[2]));
    for (size_t i = 0; i < cases.size(); ++i) {
      cases[i] = draw_case(op, "drawn/" + op.name + "/" + std::to_string(i), std::stoull(argv[3]));
    }
    std::ofstream file(folder / (op.name + ".json"));
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << write_cases(cases) << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
