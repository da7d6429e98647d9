#include <set>

#include <gmock/gmock.h>

#include "core/cases/covering.hpp"
#include "core/cases/tests/reading.hpp"

namespace opconform {
namespace {

std::vector<std::string> names_of(const std::vector<Case>& cases) {
  std::vector<std::string> names;
  names.reserve(cases.size());
  for (const Case& spec : cases) names.push_back(spec.name);
  return names;
}

TEST(Vary, GivesEveryCombinationInWrittenOrder) {
  const std::vector<Case> cases = cases_in(R"({"name": "n", "op": "Neg",
    "vary": {"C": [1, 5], "L": [{"name": "plain", "is": "nchw"}, {"name": "packed", "is": "nc4hw4"}]},
    "inputs": [{"shape": [2, "$C"], "layout": "$L.is"}]})");
  EXPECT_THAT(names_of(cases), testing::ElementsAre("n/C=1/L=plain", "n/C=1/L=packed",
                                                    "n/C=5/L=plain", "n/C=5/L=packed"));
  EXPECT_EQ(first_input(cases[3]).type(), (TensorType{DType::float32, {2, 5}, {}, Layout::nc4hw4}));
}

TEST(Vary, ValuesMayReferToDefinitionsAndOtherVariables) {
  const std::vector<Case> cases = cases_in(R"({"define": {"lengths": [3, 4], "row": [1, "$N"]},
    "cases": [{"name": "n", "op": "Neg", "vary": {"N": "$lengths", "S": ["$row"]},
               "inputs": [{"shape": "$S"}]}]})");
  EXPECT_THAT(names_of(cases), testing::ElementsAre("n/N=3/S=row", "n/N=4/S=row"));
  EXPECT_EQ(first_input(cases[1]).shape(), (Shape{1, 4}));
}

TEST(Vary, RefusesWhatCannotBeExpanded) {
  const std::string ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
  std::string seven = "\"G\": " + ten;
  for (const char name : std::string("ABCDEF")) seven += std::string(", \"") + name + "\": " + ten;
  const std::vector<std::pair<std::string, std::string>> settings{
      {R"("vary": {"B": [1]})", "unknown variable \"A\""},
      {R"("vary": {"A": []})", "no values"},
      {R"("vary": {"A": [["$A"]]})", "leads back to itself"},
      {R"("cover": 2)", "no vary"},
      {"\"vary\": {" + seven + "}", "over the limit of 1000000"},
      {"\"cover\": 4, \"vary\": {" + seven + "}", "tuples to cover"}};
  for (const auto& [text, cause] : settings) {
    EXPECT_THAT(refusal_of(R"({"op": "Neg", "inputs": [{"data": "$A"}], )" + text + "}"),
                testing::HasSubstr(cause));
  }
}

TEST(Cover, HoldsEveryTripleInFarFewerRowsThanTheProduct) {
  const std::vector<size_t> sizes{2, 5, 3, 4, 1, 3, 4};
  const std::vector<Choices> rows = covering_array(sizes, 3);
  std::set<std::vector<size_t>> triples;
  for (const Choices& row : rows) {
    for (size_t a = 0; a < row.size(); ++a) {
      ASSERT_LT(row[a], sizes[a]);
      for (size_t b = 0; b < a; ++b) {
        for (size_t c = 0; c < b; ++c) triples.insert({a, b, c, row[a], row[b], row[c]});
      }
    }
  }
  EXPECT_EQ(triples.size(), tuple_count(sizes, 3));
  EXPECT_LT(rows.size(), 2 * 5 * 4 * 4);
}

// Expectations and histories refer to cases by name.
TEST(Cover, ChoosesTheSameCasesInEveryRelease) {
  const std::vector<Case> cases = cases_in(R"({"name": "n", "op": "Neg", "cover": 2,
    "vary": {"A": [1, 2], "B": [1, 2], "C": [1, 2]}, "inputs": [{"shape": ["$A", "$B", "$C"]}]})");
  EXPECT_THAT(names_of(cases), testing::ElementsAre("n/A=1/B=1/C=1", "n/A=1/B=2/C=2",
                                                    "n/A=2/B=1/C=2", "n/A=2/B=2/C=1"));
}

}  // namespace
}  // namespace opconform
