// Ops on tensors with a scale and a zero point.
#include "plugins/lowering/checks/rules.hpp"

namespace opconform::lowering::checks {
namespace {

bool is_per_tensor(Call c, size_t i) { return !c.given(i) || c.input(i).element_count() == 1; }

void zero_point_fits(Call c, size_t zero_point, size_t scale) {
  if (!is_per_tensor(c, zero_point) || !is_per_tensor(c, scale))
    c.shape_is(zero_point, c.shape(scale));
}

void per_channel(Call c, size_t i, int64_t channels) {
  if (!is_per_tensor(c, i)) c.shape_is(i, {channels});
}

/// For the rows of a left factor, whose `inner` axis is -1, or the columns of a right one, at -2.
void per_line(Call c, size_t i, size_t factor, int64_t inner) {
  if (c.rank(factor) == 1) c.one_element({i});
  if (is_per_tensor(c, i)) return;
  c.shape_is(i, c.rank(i) == 1 ? Dims{c.dim(factor, inner == -1 ? -2 : -1)}
                               : with(c.shape(factor), c.rank(factor) + inner, 1));
}

void scale_of_elements(Call c) {
  c.integer_in("block_size", 0);
  if (!is_per_tensor(c, 1)) {
    const int64_t axis = c.axis();
    const int64_t length = c.dim(0, axis);
    const int64_t block = c.integer("block_size");
    c.shape_is(1, block == 0 ? Dims{length} : with(c.shape(0), axis, ceil_div(length, block)));
  }
  zero_point_fits(c, 2, 1);
}

void quantize(Call c) {
  scale_of_elements(c);
  c.flags("saturate");
  c.dtype_in("precision", "float");
  c.dtype_in("output_dtype", "quantised");
  c.require(!c.has("output_dtype") || !c.given(2) || c.dtype("output_dtype") == c.input(2).dtype(),
            "output_dtype is not that of the zero point");
}

void dequantize(Call c) {
  scale_of_elements(c);
  c.dtype_in("output_dtype", "float");
  c.require(c.has("output_dtype") || !sdk::is_small(c.input(1).dtype()),
            "a scale of a small type needs output_dtype");
}

void matmul_integer(Call c) {
  matrix_product(c, 0, 1);
  per_line(c, 2, 0, -1);
  per_line(c, 3, 1, -2);
}

void qlinear_matmul(Call c) {
  matrix_product(c, 0, 3);
  per_line(c, 1, 0, -1);
  per_line(c, 4, 3, -2);
  zero_point_fits(c, 2, 1);
  zero_point_fits(c, 5, 4);
  c.one_element({6, 7});
}

void conv_integer(Call c) {
  convolution(c, 1);
  c.one_element({2});
  per_channel(c, 3, c.dim(1, 0));
}

void qlinear_conv(Call c) {
  convolution(c, 3);
  c.one_element({1, 2, 6, 7});
  per_channel(c, 4, c.dim(3, 0));
  per_channel(c, 5, c.dim(3, 0));
  c.shape_is(8, {c.dim(3, 0)});
}

void qgemm(Call c) {
  c.rank_is(0, 2);
  c.rank_is(3, 2);
  c.flags("transA transB");
  const int64_t a_rows = c.integer("transA");
  const int64_t b_rows = c.integer("transB");
  c.require(c.dim(0, 1 - a_rows) == c.dim(3, b_rows), "the inner dimensions differ");
  const int64_t columns = c.dim(3, 1 - b_rows);
  c.broadcasts_to(6, {c.dim(0, a_rows), columns});
  c.one_element({1, 2, 7, 8});
  per_channel(c, 4, columns);
  zero_point_fits(c, 5, 4);
  c.both_or_neither(7, 8);
}

void qlinear_unary(Call c) { c.one_element({1, 2, 3, 4}); }

void qlinear_binary(Call c) {
  c.one_element({1, 2, 4, 5, 6, 7});
  c.common_shape(c.shape(0), c.shape(3));
}

void qlinear_softmax(Call c) {
  qlinear_unary(c);
  c.axis();
}

void qlinear_global_pool(Call c) {
  qlinear_unary(c);
  c.rank_in(0, 3);
  c.flags("channels_last");
}

void qlinear_pool(Call c) {
  qlinear_global_pool(c);
  const int64_t last = c.integer("channels_last");
  pool_window(c, part(c.shape(0), 2 - last, c.rank(0) - last));
}

void qlinear_concat(Call c) {
  for (size_t i = 0; i < c.input_count(); i += 3) c.one_element({i, i + 1});
  concatenation(c, 2, 3);
}

void qlinear_where(Call c) {
  c.one_element({2, 3, 5, 6, 7, 8});
  c.common_shape(c.common_shape(c.shape(0), c.shape(1)), c.shape(4));
}

constexpr Rule quantised_table[] = {
    {"QuantizeLinear", "float|i32 float|i32|scale8 quantised?", quantize},
    {"DequantizeLinear", "quantised|i32 float|scale8 0?", dequantize},
    {"DynamicQuantizeLinear", "f32"},
    {"MatMulInteger", "byte byte 0? 1?", matmul_integer},
    {"QLinearMatMul", "byte float 0 byte 1 3 1 byte", qlinear_matmul},
    {"ConvInteger", "byte byte 0? 1?", conv_integer},
    {"QLinearConv", "byte f32 0 byte f32 3 f32 byte i32?", qlinear_conv},
    {"com.microsoft.QGemm", "byte f32 0 byte f32 3 i32? f32? byte?", qgemm},
    {"com.microsoft.QLinearAdd", "byte f32 0? 0 f32 0? f32 0?", qlinear_binary},
    {"com.microsoft.QLinearMul", "byte f32 0? 0 f32 0? f32 0?", qlinear_binary},
    {"com.microsoft.QLinearSigmoid", "byte f32 0? f32 0?", qlinear_unary},
    {"com.microsoft.QLinearLeakyRelu", "byte f32 0? f32 0?", qlinear_unary},
    {"com.microsoft.QLinearSoftmax", "byte f32 0? f32 0", qlinear_softmax},
    {"com.microsoft.QLinearAveragePool", "byte f32 0? f32 0?", qlinear_pool},
    {"com.microsoft.QLinearGlobalAveragePool", "byte f32 0 f32 0", qlinear_global_pool},
    {"com.microsoft.QLinearConcat", "f32 byte 1 f32 1 ... 1 f32 1", qlinear_concat},
    {"com.microsoft.QLinearWhere", "bool byte f32 1 1 f32 1 f32 1", qlinear_where},
};

}  // namespace

Rules quantised_rules() { return quantised_table; }

}  // namespace opconform::lowering::checks
