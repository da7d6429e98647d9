#include <set>

#include <gmock/gmock.h>

#include "core/cases/tests/reading.hpp"
#include "core/ops/evaluate.hpp"
#include "core/ops/registry.hpp"

namespace opconform {
namespace {

// Such as "Conv constraint C3", or "" if the definition takes the case.
std::string constraint_that_refuses(const Case& spec) {
  const Instance instance(spec, Precision::fp32, 0);
  const Node& node = instance.nodes().at(0);
  try {
    check_call(*node.definition, node.attributes, instance.inputs(), node.listed_outputs);
  } catch (const InvalidCall& error) {
    const std::string message = error.what();
    return message.substr(0, message.find(" ("));
  }
  return "";
}

TEST(Registry, EveryConstraintRefusesACase) {
  std::set<std::string> unused;
  for (const Op& op : all_ops()) {
    for (size_t i = 1; i <= op.constraints.size(); ++i) {
      unused.insert(op.name + " constraint C" + std::to_string(i));
    }
  }
  for (const std::string& path :
       find_case_files({OPCONFORM_SOURCE_DIR "/core/cases/tests/refused"})) {
    for (const Case& spec : cases_in(CaseFile::open(path))) {
      const std::string constraint = constraint_that_refuses(spec);
      EXPECT_NE(constraint, "") << spec.name << " is not refused";
      unused.erase(constraint);
    }
  }
  for (const std::string& constraint : unused) ADD_FAILURE() << "no case breaks " << constraint;
}

}  // namespace
}  // namespace opconform
