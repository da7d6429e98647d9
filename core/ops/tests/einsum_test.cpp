// Einsum's errors, and how a profile reaches it.
#include <gmock/gmock.h>

#include "core/ops/tests/calls.hpp"

namespace opconform {
namespace {

Call einsum_call(const std::string& equation, const Operands& inputs) {
  return call_of("Einsum", inputs, {{"equation", equation}});
}

TEST(Einsum, OfTwoMatricesIsJudgedAsMatMulUnderAnyArithmetic) {
  const Operands inputs{floats({2, 3}, {0.1, -0.7, 1.3, 2.9, 0.33, -1.01}),
                        floats({3, 1}, {0.9, 1.7, -0.21})};
  const std::vector<Arithmetic> units{{},
                                      {.operands = OperandFormat{tf32_format}},
                                      {.operands = OperandFormat{bf16_format, Rounding::any}},
                                      {.accumulator = Accumulator{fp16_format}},
                                      {.int8_activations = true}};
  for (const Arithmetic& arithmetic : units) {
    Call einsum = einsum_call("ij,jk", inputs);
    Call matmul = call_of("MatMul", inputs);
    einsum.arithmetic = matmul.arithmetic = arithmetic;
    for (const int64_t i : {0, 1}) {
      EXPECT_EQ(result_of(einsum).values()[i], result_of(matmul).values()[i]);
      EXPECT_EQ(result_of(einsum).allowance(i), result_of(matmul).allowance(i));
    }
  }
}

TEST(Einsum, SaysWhatIsWrongWithAnEquation) {
  const auto refusal_of = [](const std::string& equation) -> std::string {
    try {
      einsum_call(equation, {floats({1, 2}, {1, 2}), floats({3}, {1, 2, 3})});
    } catch (const InvalidCall& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(refusal_of("ij;k"), testing::EndsWith("character 3 cannot stand there"));
  EXPECT_THAT(refusal_of("ij,j"), testing::EndsWith("j has the lengths 2 and 3"));
  EXPECT_THAT(refusal_of("i,j"),
              testing::EndsWith("input 0 is [1, 2], and its term has 1 letters"));
  EXPECT_THAT(refusal_of("ij,k->x"), testing::EndsWith("the output has x, which no input has"));
  EXPECT_EQ(refusal_of(" i j , k -> k i "), "");
}

}  // namespace
}  // namespace opconform
