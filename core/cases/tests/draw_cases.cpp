// Writes cases drawn from the op definitions, one file for each op, for tests of the backends.
#include <filesystem>
#include <fstream>
#include <iostream>

#include "core/cases/drawn_case.hpp"
#include "core/cases/instance.hpp"
#include "core/cases/write_case.hpp"
#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"

namespace {

// For the ops that take float64. The others keep the case as it is.
opconform::Case in_float64(const opconform::Case& spec) try {
  using namespace opconform;
  Case wide = spec;
  for (auto& input : wide.inputs) {
    if (input && !input->dtype) input->dtype = DType::float64;
  }
  const Instance instance(wide, Precision::fp32, 0);
  const Node& node = instance.nodes().front();
  check_call(*node.definition, node.attributes, instance.inputs(), node.listed_outputs);
  return wide;
} catch (const opconform::InvalidCall&) {
  return spec;
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace opconform;
  if (argc != 4 && argc != 5)
    throw std::invalid_argument("usage: draw_cases FOLDER CASES_PER_OP SEED [float64]");
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  for (const Op& op : all_ops()) {
    std::vector<Case> cases(std::stoul(argv[2]));
    for (size_t i = 0; i < cases.size(); ++i) {
      cases[i] = draw_case(op, "drawn/" + op.name + "/" + std::to_string(i), std::stoull(argv[3]));
      if (argc == 5) cases[i] = in_float64(cases[i]);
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
