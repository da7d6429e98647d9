// Activations, unary ops and ops that broadcast.
#include <cmath>

#include "plugins/lowering/checks/rules.hpp"

namespace opconform::lowering::checks {
namespace {

void all_broadcast(Call c) {
  Dims shape = c.shape(0);
  for (size_t i = 1; i < c.input_count(); ++i) {
    if (c.given(i)) shape = c.common_shape(shape, c.shape(i));
  }
}

void modulo(Call c) {
  all_broadcast(c);
  c.flags("fmod");
}

void bit_shift(Call c) {
  all_broadcast(c);
  c.choice("direction", "LEFT RIGHT");
}

void relu6(Call c) {
  c.require(!std::isnan(c.real("min")) && !std::isnan(c.real("max")), "a bound is NaN");
}

void thresholded_relu(Call c) { c.require(!std::isnan(c.real("alpha")), "alpha is NaN"); }
void finite_factors(Call c) { c.finite("alpha beta gamma"); }

void celu(Call c) {
  c.finite("alpha");
  c.require(c.real("alpha") != 0, "alpha is 0");
}

void prelu(Call c) { c.broadcasts_to(1, c.shape(0)); }
void gelu(Call c) { c.choice("approximate", "none tanh"); }
void gated_unit(Call c) { c.shape_is(1, c.shape(0)); }

void geglu(Call c) {
  gated_unit(c);
  gelu(c);
}

void clip(Call c) { c.one_element({1, 2}); }
void is_inf(Call c) { c.flags("detect_negative detect_positive"); }

void cast(Call c) {
  c.flags("saturate");
  c.choice("round_mode", "up down nearest");
}

void bit_cast(Call c) {
  c.require(!c.has("to") || sdk::bits_of(c.dtype("to")) == sdk::bits_of(c.input(0).dtype()),
            "the two dtypes differ in width");
}

constexpr Rule elementwise_table[] = {
    {"Relu Shrink Abs Neg Sign", "number"},
    {"HardSwish Sigmoid Softplus Softsign Swish Mish", "float"},
    {"Reciprocal Sqrt Exp Log Erf Log1p Expm1 Floor Ceil Round", "float"},
    {"Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh", "float"},
    {"Relu6", "float", relu6},
    {"ThresholdedRelu", "float", thresholded_relu},
    {"LeakyRelu Elu Selu HardSigmoid", "float", finite_factors},
    {"Celu", "float", celu},
    {"PRelu", "number 0", prelu},
    {"Gelu", "float", gelu},
    {"SwiGLU", "float 0", gated_unit},
    {"GeGLU", "float 0", geglu},
    {"Clip", "number 0? 0?", clip},
    {"Identity", "any"},
    {"Cast", "any", cast},
    {"BitCast", "any", bit_cast},
    {"Not", "bool"},
    {"BitwiseNot", "integer"},
    {"IsNaN", "float|float8"},
    {"IsInf", "float|float8", is_inf},
    {"Add Sub Mul Div Less LessOrEqual Greater GreaterOrEqual", "number 0", all_broadcast},
    {"Mod", "number 0", modulo},
    {"Sum Mean", "float ... 0", all_broadcast},
    {"Min Max", "number ... 0", all_broadcast},
    {"Pow", "number number", all_broadcast},
    {"Where", "bool plain 1", all_broadcast},
    {"Equal", "plain 0", all_broadcast},
    {"And Or Xor", "bool 0", all_broadcast},
    {"BitwiseAnd BitwiseOr BitwiseXor", "integer 0", all_broadcast},
    {"BitShift", "integer 0", bit_shift},
};

}  // namespace

Rules elementwise_rules() { return elementwise_table; }

}  // namespace opconform::lowering::checks
