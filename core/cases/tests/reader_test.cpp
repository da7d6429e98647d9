#include <cmath>
#include <set>

#include <gmock/gmock.h>

#include "core/cases/tests/reading.hpp"

namespace opconform {
namespace {

using Reals = std::vector<double>;
using testing::HasSubstr;

TEST(Tensors, TakeTheirShapeFromTheirData) {
  EXPECT_EQ(tensor_from(R"({"data": [[1, 2, 3], [4, 5, 6]]})").shape(), (Shape{2, 3}));
  EXPECT_EQ(tensor_from(R"({"data": 4})").shape(), Shape{});
  EXPECT_EQ(tensor_from(R"({"data": []})").shape(), Shape{0});
  EXPECT_EQ(tensor_from(R"({"data": [1, 2], "shape": [2.0, 1]})").shape(), (Shape{2, 1}));
}

TEST(Tensors, FollowThePrecisionUnlessTheyHaveADtype) {
  EXPECT_EQ(tensor_from(R"({"data": 0.1})", Precision::bf16)[0], 0.10009765625);
  EXPECT_EQ(tensor_from(R"({"data": 0.1, "dtype": "float64"})", Precision::bf16)[0], 0.1);
}

TEST(Tensors, KeepSpecialValuesAndEveryInteger) {
  const Tensor reals = tensor_from(R"({"data": ["nan", "-inf", -0.0, NaN, Infinity]})");
  EXPECT_TRUE(std::isnan(reals[0]) && std::isnan(reals[3]));
  EXPECT_EQ(reals[1], -INFINITY);
  EXPECT_TRUE(reals[2] == 0 && std::signbit(reals[2]));
  EXPECT_EQ(reals[4], INFINITY);
  EXPECT_EQ(tensor_from(R"({"dtype": "int64", "data": [9007199254740993, -9223372036854775808]})")
                .integers(),
            (Shape{9007199254740993, INT64_MIN}));
  EXPECT_EQ(tensor_from(R"({"dtype": "uint64", "data": 18446744073709551615})").integer(0), -1);
}

TEST(Tensors, ComeFromARampAFillAndPatches) {
  EXPECT_EQ(tensor_from(R"({"shape": [2, 2], "ramp": {"start": 1, "steps": [10, 0.5]}})").reals(),
            (Reals{1, 1.5, 11, 11.5}));
  EXPECT_EQ(tensor_from(R"({"shape": [2, 4], "fill": 1, "set": [{"at": ["...", "::3"], "to": 2},
                            {"at": [-1, "1:-1"], "to": 3}, {"at": 1, "to": 4}]})")
                .reals(),
            (Reals{2, 4, 1, 2, 2, 3, 3, 2}));
}

TEST(Tensors, SparseOnesKeepBothEndsOfEachSlice) {
  const Tensor tensor =
      tensor_from(R"({"shape": [40, 3], "random": {"sparse": {"count": 5, "axes": [0]}}})");
  for (int64_t column = 0; column < 3; ++column) {
    int set = 0;
    for (int64_t row = 0; row < 40; ++row) set += tensor[row * 3 + column] != 0 ? 1 : 0;
    EXPECT_THAT(set, testing::AllOf(testing::Gt(2), testing::Le(5)));
    EXPECT_NE(tensor[column] * tensor[39 * 3 + column], 0);
  }
}

// Computed apart, with Python and its xxhash.
TEST(Tensors, RandomOnesArePinnedToTheSeedTheNameAndTheOperand) {
  const Case spec =
      cases_in(R"({"name": "pinned", "op": "Neg", "inputs": [{"shape": [2], "grad": true}]})")[0];
  const Instance instance(spec, Precision::fp32, 0);
  EXPECT_EQ(instance.inputs()[0]->reals(), (Reals{-0.06479757279157639, 0.5383702516555786}));
  const WireValues gradients =
      instance.incoming_gradients({instance.inputs(), {instance.inputs()}});
  EXPECT_EQ(gradients.at({0, 0})->reals(), (Reals{0.2021714597940445, -0.17734141647815704}));
  EXPECT_NE(Instance(spec, Precision::fp32, 1).inputs()[0]->reals(), instance.inputs()[0]->reals());
}

TEST(Cases, GetTheBoundOnSumsThatTheirDataAllows) {
  const auto bound = [](const std::string& rest) {
    return cases_in(R"({"op": "Neg", )" + rest)[0].sum_bound();
  };
  EXPECT_EQ(bound(R"("inputs": [{"shape": [9]}]})"), SumBound::random);
  EXPECT_EQ(bound(R"("inputs": [{"shape": [9], "fill": 1}]})"), SumBound::worst);
  EXPECT_EQ(bound(R"("inputs": [{"shape": [9], "set": [{"at": ":", "to": 1}]}]})"),
            SumBound::worst);
  EXPECT_EQ(bound(R"("inputs": [{"shape": [9]}], "outputs": [{"grad": {"fill": 1}}]})"),
            SumBound::worst);
  EXPECT_EQ(bound(R"("sums": "random", "inputs": [{"data": [1]}]})"), SumBound::random);
}

TEST(Cases, AreNamedAfterTheirFileByDefault) {
  const std::string one = R"({"op": "Neg", "inputs": [{"data": 1}]})";
  EXPECT_EQ(cases_in(one)[0].name, "my case");
  EXPECT_EQ(cases_in(R"({"cases": [)" + one + "," + one + "]}")[1].name, "my case/1");
}

std::string as_utf16(const std::u16string& text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF" + text) {
    bytes += static_cast<char>(big_endian ? unit / 256 : unit % 256);
    bytes += static_cast<char>(big_endian ? unit % 256 : unit / 256);
  }
  return bytes;
}

TEST(Files, ReadTheSameHoweverPeopleSaveThem) {
  const std::u16string wide =
      uR"({"name": "试 𝛼", "op": "Neg", "precisions": ["fp16"], "inputs": [{"data": [1, 2]}]})";
  const std::vector<std::string> files{
      as_utf16(wide, false),
      as_utf16(wide, true),
      as_utf16(wide, false).substr(2),
      as_utf16(wide, true).substr(2),
      std::string("\xEF\xBB\xBF") +
          R"({"name": "试 𝛼", "op": "Neg", "precisions": ["fp16"], "inputs": [{"data": [1, 2]}]})",
      std::string("// one\r\n{\"name\": \"试 𝛼\", /* two */ \"op\": \"NEG\",\r\n") +
          "\"precisions\": [\"Half\",],\r\n" +
          "\"inputs\": [{\"data\": [1, 2,], \"layout\": \"NCHW\"},],}\r\n"};
  for (const std::string& file : files) {
    const Case spec = cases_in(file).at(0);
    EXPECT_EQ(spec.name, "试 𝛼");
    EXPECT_EQ(spec.nodes[0].node.op, "Neg");
    EXPECT_EQ(spec.precisions, std::vector{Precision::fp16});
    EXPECT_EQ(first_input(spec).reals(), (Reals{1, 2}));
  }
}

TEST(Files, ACommentMayHoldTextThatIsIllFormed) {
  const std::u16string rest = uR"({"name": "𝛼", "op": "Neg", "inputs": [{"data": 1}]})";
  for (const std::u16string_view halves : {u"\xD835", u"\xDEFC", u"é𝛼\xD835\xD835 \xDEFC"}) {
    const std::u16string comment = u"// " + std::u16string(halves);
    EXPECT_EQ(cases_in(as_utf16(comment + u"\n" + rest, false)).at(0).name, "𝛼");
    EXPECT_EQ(cases_in(as_utf16(rest + comment, true)).at(0).name, "𝛼");
  }
  EXPECT_EQ(refusal_of("// caf\xE9\n"
                       R"({"op": "Neg", "inputs": [{"data": 1}]})"),
            "");
}

TEST(Files, IllFormedTextElsewhereIsRefusedWithItsCause) {
  const auto bad_text =
      AllOf(testing::StartsWith("my case.json:2:"), HasSubstr("save the file as UTF-8"));
  EXPECT_THAT(refusal_of("{\n\"name\": \"caf\xE9\"}"), bad_text);
  EXPECT_THAT(refusal_of(as_utf16(u"{\n\"name\": \"\xD835\"}", false)), bad_text);
  EXPECT_THAT(refusal_of(as_utf16(u"{}", false) + "x"), HasSubstr("cut short"));
  EXPECT_THAT(refusal_of(std::string("\xFF\xFE\0\0{\0\0\0", 8)), HasSubstr("UTF-32"));
}

TEST(Files, AnErrorGivesTheLineTheColumnAndThePlace) {
  EXPECT_THAT(refusal_of("{\"op\": \"Neg\",\r\n \"inputs\": [{\"data\": [1, \"x\"]}]}"),
              testing::StartsWith("my case.json:2:26: inputs[0].data[1]: "));
}

TEST(Files, ASmallTypeIsDrawnOverAllItsNumbers) {
  const auto distinct = [](const std::string& dtype, int length) {
    const Tensor x =
        tensor_from(R"({"dtype": ")" + dtype + R"(", "shape": [)" + std::to_string(length) + "]}");
    std::set<double> values;
    for (int64_t i = 0; i < x.size(); ++i) values.insert(x[i]);
    return values.size();
  };
  EXPECT_EQ(distinct("int4", 16), 16);
  // The two zeros count as one.
  EXPECT_EQ(distinct("float4_e2m1fn", 16), 15);
  EXPECT_EQ(distinct("float8_e4m3fn", 254), 253);
}

TEST(Files, BlocksCountWeightsAndNeighboursDifferInScale) {
  const Tensor bytes = tensor_from(R"({"blocks": "Q4_0", "shape": [2, 320]})");
  ASSERT_EQ(bytes.type(), (TensorType{DType::uint8, {2, 180}}));
  const auto scale = [&](int64_t at) {
    return std::abs(from_fp16_bits(bytes.integer(at) + 256 * bytes.integer(at + 1)));
  };
  for (int64_t at = 18; at < bytes.size(); at += 18)
    EXPECT_GE(std::max(scale(at), scale(at - 18)), 1.5 * std::min(scale(at), scale(at - 18)));
}

TEST(Files, NothingAmbiguousIsReadInSilence) {
  const std::vector<std::pair<std::string, std::string>> tensors{
      {R"({"data": [[1, 2], [3]]})", "this list has 1 entries"},
      {R"({"data": [[1, 2, 3], [4, 5, 6]], "shape": [3, 2]})", "arranged as [2, 3]"},
      {R"({"data": 1.5, "dtype": "int32"})", "int32 cannot hold 1.5"},
      {R"({"data": 256, "dtype": "uint8"})", "uint8 cannot hold 256"},
      {R"({"data": 8, "dtype": "int4"})", "int4 cannot hold 8"},
      {R"({"data": 500, "dtype": "float8_e4m3fn"})", "float8_e4m3fn cannot hold 500"},
      {R"({"data": 7, "dtype": "float4_e2m1fn"})", "float4_e2m1fn cannot hold 7"},
      {R"({"data": "nan", "dtype": "float6_e2m3fn"})", "float6_e2m3fn cannot hold nan"},
      {R"({"data": 0, "dtype": "float8_e8m0fnu"})", "float8_e8m0fnu cannot hold 0"},
      {R"({"data": [1], "bits": true})", "give the dtype"},
      {R"({"data": [0.5], "dtype": "float16", "bits": true})", "whole numbers"},
      {R"({"data": [16], "dtype": "uint4", "bits": true})", "16 is no pattern of 4 bits"},
      {R"({"blocks": "q4_0", "shape": [2, 48]})", "whole blocks of 32"},
      {R"({"blocks": "q4_9", "shape": [32]})", "block format"},
      {R"({"blocks": "q4_0", "shape": [32], "fill": 1})", "no other values"},
      {R"({"shape": [2.5]})", "2.5"},
      {R"({"shape": [-1]})", "negative"},
      {R"({"data": [1], "fill": 2})", "only one of"},
      {R"({"shape": [4], "layout": "nc4hw4"})", "needs a batch and a channel axis"},
      {R"({"shape": [4], "lod": [[0, 3, 2, 4]]})", "lod"},
      {R"({"shape": [4], "set": [{"at": [4], "to": 0}]})", "position 4 is outside a length of 4"},
      {R"({"shape": [4], "set": [{"at": ["::-1"], "to": 0}]})", "positive step"},
      {R"({"shape": [4], "set": [{"at": [0, 0], "to": 0}]})", "2 axes are indexed"},
      {R"({"shape": [4], "random": {"sparse": {"count": 2, "axes": [1]}}})", "has no axis 1"},
      {R"({"shape": [4], "random": {"uniform": [1, 0]}})", "low end is above"},
      {std::string(100'000, '['), "limit"}};
  for (const auto& [tensor, cause] : tensors) {
    EXPECT_THAT(refusal_of(R"({"op": "Neg", "inputs": [)" + tensor + "]}"), HasSubstr(cause));
  }
  EXPECT_THAT(refusal_of(R"({"format": 2, "op": "Neg", "inputs": []})"),
              HasSubstr("format 1, not 2"));
}

}  // namespace
}  // namespace opconform
