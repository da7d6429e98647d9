// ONNX Runtime's Gemm of quantised matrices.
#include "core/numerics/work_meter.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/quantised/scales.hpp"

namespace opconform::quantised {
namespace {

namespace qgemm {
enum Operand : size_t { a, a_scale, a_zero, b, b_scale, b_zero, c, y_scale, y_zero };
}

// A matrix as it is multiplied, after transA or transB.
struct Oriented {
  Oriented(const Call& call, size_t input)
      : values(call.input(input)), is_transposed(call.flag(input == 0 ? "transA" : "transB")) {}

  int64_t rows() const { return values.dim(is_transposed ? 1 : 0); }
  int64_t columns() const { return values.dim(is_transposed ? 0 : 1); }
  int64_t at(int64_t row, int64_t column) const {
    return values.integer(is_transposed ? column * rows() + row : row * columns() + column);
  }

  const Tensor& values;
  bool is_transposed;
};

Shape qgemm_shape(const Call& call) {
  return {Oriented(call, qgemm::a).rows(), Oriented(call, qgemm::b).columns()};
}

void set_qgemm_result(const Call& call, Expected& y, int64_t i, int64_t total, double b_scale) {
  const double a_scale = scale_at(call, qgemm::a_scale);
  const bool is_quantised = call.has_input(qgemm::y_scale);
  Bounded result =
      rescaled(call, total, a_scale, b_scale, is_quantised ? scale_at(call, qgemm::y_scale) : 1);
  if (call.real("alpha") != 1) {
    const Bounded alpha = call.read(call.real("alpha"));
    // It may be the first factor or the last.
    const Bounded early = alpha * call.read(a_scale) * call.read(b_scale);
    result = waive(result * alpha, waiver_after(early));
    result = waive_if(call.arithmetic.compute.is_subnormal(early.value), result, Waiver::overflow);
  }
  if (!is_quantised) return y.set(i, result);
  set_quantised(y, i, result, zero_point_at(call, qgemm::y_zero));
}

void qgemm_forward(const Call& call, Expectation& y) {
  const Oriented a(call, qgemm::a);
  const Oriented b(call, qgemm::b);
  const bool has_bias = call.has_input(qgemm::c);
  const BroadcastIndex in_bias(has_bias ? call.input(qgemm::c).shape() : Shape{}, y[0].shape());
  const int64_t a_zero = zero_point_at(call, qgemm::a_zero);
  const int64_t depth = a.columns();
  for_each_index(y[0].shape(), [&](const Index& at, int64_t i) {
    note_work(depth);
    const int64_t b_zero = zero_point_at(call, qgemm::b_zero, at[1]);
    int64_t total = has_bias ? call.input(qgemm::c).integer(in_bias(i)) : 0;
    for (int64_t k = 0; k < depth; ++k)
      total += (a.at(at[0], k) - a_zero) * (b.at(k, at[1]) - b_zero);
    set_qgemm_result(call, y[0], i, total, scale_at(call, qgemm::b_scale, at[1]));
  });
}

Violation check_qgemm_depth(const Call& call) {
  const int64_t left = Oriented(call, qgemm::a).columns();
  const int64_t right = Oriented(call, qgemm::b).rows();
  return unless(left == right, "they are {} and {}", left, right);
}

Violation check_qgemm_bias(const Call& call) {
  if (!call.has_input(qgemm::c)) return std::nullopt;
  const Shape& bias = call.input(qgemm::c).shape();
  const Shape shape = qgemm_shape(call);
  return unless(broadcast_shapes(bias, shape) == shape, "they are {} and {}", to_string(bias),
                to_string(shape));
}

void draw_qgemm(Draw& draw) {
  constexpr double typical = 0.02;
  const int64_t rows = draw.extent();
  const int64_t depth = draw.extent(1);
  const int64_t columns = draw.extent(1);
  draw.flags_and_choices();
  if (draw.chance(0.3)) draw.attribute("alpha", draw.real(0.25, 2));
  const auto matrix = [&](const char* flag, int64_t height, int64_t width) {
    const bool is_transposed = std::get<int64_t>(draw.sample().attributes.at(flag)) != 0;
    return is_transposed ? Shape{width, height} : Shape{height, width};
  };
  const bool powers_of_two = draw.chance(0.2);
  const auto draw_factor = [&](const Shape& shape, const Shape& parameters) {
    draw_quantised(draw, shape);
    draw_scale(draw, parameters, typical, powers_of_two);
    draw_quantised(draw, parameters);
  };
  draw_factor(matrix("transA", rows, depth), {});
  draw_factor(matrix("transB", depth, columns), draw.chance(0.5) ? Shape{} : Shape{columns});
  if (draw.chance(0.7)) {
    draw.input(draw.broadcast_from({rows, columns}), {-9000, 9000});
  } else {
    draw.input_tensor(nullptr);
  }
  if (draw.chance(0.3)) return;
  draw_scale(draw, {}, typical_output_scale(typical, depth), powers_of_two);
  draw_quantised(draw, {});
}

std::vector<Constraint> qgemm_constraints() {
  using enum qgemm::Operand;
  return {rank_is(a, "A", 2),
          rank_is(b, "B", 2),
          {"B", "A has as many columns as B has rows, after transA and transB", check_qgemm_depth},
          {"C", "C broadcasts to [M, N]", check_qgemm_bias},
          one_element(a_scale, "a_scale"),
          one_element(a_zero, "a_zero_point"),
          one_or_per_channel(b_scale, "b_scale", "column",
                             [](const Call& call) { return qgemm_shape(call)[1]; }),
          zero_point_fits_scale(b_zero, "b_zero_point", b_scale, "b_scale"),
          {"y_scale", "y_scale and y_zero_point come together",
           [](const Call& call) {
             return unless(call.has_input(y_scale) == call.has_input(y_zero), "one is left out");
           }},
          one_element(y_scale, "y_scale"),
          one_element(y_zero, "y_zero_point"),
          usable_scale(a_scale, "a_scale"),
          usable_scale(b_scale, "b_scale"),
          usable_scale(y_scale, "y_scale")};
}

}  // namespace

void add_qgemm_ops(std::vector<Op>& ops) {
  constexpr TypeSet scales{DType::float32};
  ops.push_back({
      .name = "com.microsoft.QGemm",
      .family = "Quantised",
      .summary = "alpha · a_scale · b_scale · (MatMulInteger of A and B, plus C), after transA and "
                 "transB. It is quantised if y_scale is given, and else float32. B may have a "
                 "scale for each column.",
      .conventions =
          "Ties go to the even integer. An element whose sum is past int32 is not judged.",
      .allowance = "As for QLinearMatMul, with one more product for alpha.",
      .inputs = {input("A", eight_bit_types), input("a_scale", scales),
                 input("a_zero_point", eight_bit_types).like(qgemm::a), input("B", eight_bit_types),
                 input("b_scale", scales), input("b_zero_point", eight_bit_types).like(qgemm::b),
                 input("C", {DType::int32}).optional(), input("y_scale", scales).optional(),
                 input("y_zero_point", eight_bit_types).optional()},
      .outputs = {{"Y"}},
      .attributes = {attribute("alpha", 1.0F), flag_attribute("transA", false),
                     flag_attribute("transB", false)},
      .constraints = qgemm_constraints(),
      .infer =
          [](const Call& call) {
            const bool is_quantised = call.has_input(qgemm::y_zero);
            return std::vector{
                TensorType{is_quantised ? call.input(qgemm::y_zero).dtype() : DType::float32,
                           qgemm_shape(call)}};
          },
      .forward = qgemm_forward,
      .draw = draw_qgemm,
  });
}

}  // namespace opconform::quantised
