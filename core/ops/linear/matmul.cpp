// Matrix products.
#include <algorithm>
#include <optional>
#include <span>

#include "core/numerics/product_sums.hpp"
#include "core/numerics/sum.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/linear/matmul_geometry.hpp"

namespace opconform::linear {
namespace {

// Elements that lie a stride apart, side by side. Asking for the same ones again costs nothing.
class Line {
 public:
  Line(const Tensor& tensor, int64_t length, int64_t stride)
      : all_(tensor.reals()), length_(length), stride_(stride) {}

  std::span<const double> from(int64_t start) {
    if (length_ == 0) return {};
    if (stride_ == 1) return all_.subspan(start, length_);
    if (start_ == start) return gathered_;
    start_ = start;
    gathered_.resize(length_);
    for (int64_t k = 0; k < length_; ++k) gathered_[k] = all_[start + k * stride_];
    return gathered_;
  }

 private:
  std::span<const double> all_;
  int64_t length_;
  int64_t stride_;
  std::optional<int64_t> start_;
  std::vector<double> gathered_;
};

// ---- MatMul

MatrixProduct matrix_product_of(const Call& call) {
  return {call.input(0).shape(), call.input(1).shape()};
}

// Returns whether it could.
bool set_in_blocks(const Call& call, const MatrixProduct& product,
                   const MatrixProduct::Matrices& at, Expected& y) {
  const int64_t columns = product.columns();
  const Product factors{{call.input(0).reals().data() + at.a, product.rows(), product.depth()},
                        {call.input(1).reals().data() + at.b, product.depth(), columns}};
  return sum_in_blocks(call.arithmetic, factors,
                       [&](int64_t row, int64_t column, const Bounded& total) {
                         y.set(at.output + row * columns + column, total);
                       });
}

void matmul_forward(const Call& call, Expectation& y) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const MatrixProduct product = matrix_product_of(call);
  Line rows(a, product.depth(), 1);
  Line columns(b, product.depth(), b.rank() > 1 ? b.dim(-1) : 1);
  const auto set_element = [&](int64_t i, const MatrixProduct::Dot& dot) {
    if (a.is_floating()) {
      const std::span<const double> row = rows.from(dot.a_row);
      const std::span<const double> column = columns.from(dot.b_column);
      const auto term = [&](int64_t k) { return row[k] * column[k]; };
      const std::optional<Bounded> total = SumTally::of_long_dot(call.arithmetic, row, column);
      y[0].set(i, total ? *total : sum(call.arithmetic, product.depth(), term));
      return;
    }
    note_work(product.depth());
    uint64_t total = 0;  // Unsigned arithmetic wraps.
    for (int64_t k = 0; k < product.depth(); ++k) {
      total += static_cast<uint64_t>(a.integer(dot.a(k))) * b.integer(dot.b(k));
    }
    y[0].set_integer(i, static_cast<int64_t>(total));
  };
  product.for_each_matrix([&](const MatrixProduct::Matrices& at) {
    if (!a.is_floating() || !set_in_blocks(call, product, at, y[0]))
      product.for_each_output_of(at, set_element);
  });
}

void matmul_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const Tensor& g = *dy[0];
  const MatrixProduct product = matrix_product_of(call);
  dx[0].set_all(sums(call.arithmetic, a.size(), [&](const auto& add) {
    product.for_each_term([&](int64_t i, int64_t ia, int64_t ib) { add(ia, g[i] * b[ib]); });
  }));
  dx[1].set_all(sums(call.arithmetic, b.size(), [&](const auto& add) {
    product.for_each_term([&](int64_t i, int64_t ia, int64_t ib) { add(ib, a[ia] * g[i]); });
  }));
}

Op matmul() {
  return {
      .name = "MatMul",
      .family = "Linear",
      .summary =
          "The matrix product on the last two axes, with the others broadcast. A vector A is one "
          "row and a vector B one column, and that axis is dropped from the result.",
      .conventions = "An inner dimension of 0 gives zeros. Integers wrap.",
      .allowance = "A sum of products, for the output and both gradients.",
      .inputs = {input("A", types::numeric).differentiable().factor(),
                 input("B", types::numeric).like(0).differentiable().factor()},
      .outputs = {{"Y"}},
      .constraints = matrix_product_constraints(0, "A", 1, "B"),
      .infer =
          [](const Call& call) {
            return std::vector{
                TensorType{call.input(0).dtype(), matrix_product_of(call).output_shape()}};
          },
      .forward = matmul_forward,
      .backward = matmul_backward,
      .draw =
          [](Draw& draw) {
            const auto [a, b] = draw_matrix_shapes(draw);
            draw.input(a);
            draw.input(b);
          },
  };
}

// ---- Gemm

// One index of a matrix, which may run over a stack of matrices too.
struct MatrixAxis {
  int64_t offset(int64_t i) const {
    return i < per_matrix ? i * stride : i / per_matrix * matrix_size + i % per_matrix * stride;
  }

  int64_t per_matrix;
  int64_t stride;
  int64_t matrix_size = 0;
};

// A tensor as one matrix: its last two axes, as they are or transposed, with the matrices of any
// axes before them put one below the other. A vector is one row.
struct Matrix {
  Matrix(const Tensor& of, bool flipped) : tensor(of) {
    const int64_t height = of.rank() > 1 ? of.dim(-2) : 1;
    const int64_t width = of.dim(-1);
    row_axis = {height, width};
    column_axis = {width, 1};
    if (flipped && of.rank() > 1) std::swap(row_axis, column_axis);
    row_axis.matrix_size = height * width;
    const Shape stack = slice(of.shape(), 0, std::max<int64_t>(of.rank() - 2, 0));
    rows = element_count(stack) * row_axis.per_matrix;
    columns = column_axis.per_matrix;
  }

  int64_t flat(int64_t row, int64_t column) const {
    return row_axis.offset(row) + column_axis.offset(column);
  }
  double operator()(int64_t row, int64_t column) const { return tensor[flat(row, column)]; }

  const Tensor& tensor;
  MatrixAxis row_axis{};
  MatrixAxis column_axis{};
  int64_t rows;
  int64_t columns;
};

Matrix transposed(Matrix matrix) {
  std::swap(matrix.rows, matrix.columns);
  std::swap(matrix.row_axis, matrix.column_axis);
  return matrix;
}

Matrix left_matrix(const Call& call) { return {call.input(0), call.flag("transA")}; }
Matrix right_matrix(const Call& call) { return {call.input(1), call.flag("transB")}; }

Shape gemm_shape(const Call& call) {
  Shape shape = call.input(0).shape();
  if (shape.size() > 1 && call.flag("transA")) shape.end()[-2] = shape.back();
  shape.back() = right_matrix(call).columns;
  return shape;
}

// Whether beta = 0 hides a value of C that would make the product with it NaN.
bool hides_non_finite_bias(const Call& call) {
  if (call.real("beta") != 0 || !call.has_input(2) || !call.input(2).is_floating()) return false;
  return !std::ranges::all_of(call.input(2).reals(), [](double c) { return std::isfinite(c); });
}

Violation check_gemm_depth(const Call& call) {
  const int64_t columns = left_matrix(call).columns;
  const int64_t rows = right_matrix(call).rows;
  return unless(columns == rows, "A' has {} columns, and B' has {} rows", columns, rows);
}

Violation check_gemm_bias(const Call& call) {
  if (!call.has_input(2)) return std::nullopt;
  const Shape shape = gemm_shape(call);
  return unless(broadcast_shapes(call.input(2).shape(), shape) == shape, "C is {}, and Y is {}",
                to_string(call.input(2).shape()), to_string(shape));
}

Violation check_integer_factors(const Call& call) {
  const auto whole = [](double x) { return std::abs(x) < 0x1p63 && x == std::trunc(x); };
  const double alpha = call.real("alpha");
  const double beta = call.real("beta");
  return unless(call.input(0).is_floating() || (whole(alpha) && whole(beta)), "they are {} and {}",
                number_text(alpha), number_text(beta));
}

// A term times alpha or beta. Backends apply the factor to an operand, to blocks of the sum or to
// all of it, which comes to at most one more rounding of each term. BLAS does not read what a
// factor of zero applies to.
Bounded scaled_term(const Arithmetic& arithmetic, double factor, double term) {
  if (factor == 0) return padding_times(term);
  const double value = factor * term;
  const double roundings = arithmetic.narrows_operands() ? 2 : 1;
  const bool exact = factor == 1 || !std::isfinite(value);
  return {value, exact ? 0 : roundings * arithmetic.u() * std::abs(value), nullptr};
}

// What storing x before the rest of the formula adds to the error, if the profile says so.
double early_store(const Bounded& x) {
  if (!x.arithmetic->bias_after_store || x.is_waived()) return 0;
  return stored({x.value, x.error, x.arithmetic}).error - x.error;
}

// alpha · Σ product(k) + bias.
template <typename Product>
Bounded scaled_dot(const Arithmetic& arithmetic, double alpha, int64_t depth,
                   const Product& product, const std::optional<Bounded>& bias) {
  Bounded total = sum(arithmetic, depth + (bias ? 1 : 0), [&](int64_t k) {
    return k < depth ? scaled_term(arithmetic, alpha, product(k)) : *bias;
  });
  if (alpha == 1 && !(bias && arithmetic.bias_after_store)) return total;
  // The sum may overflow or underflow before alpha is applied, and be stored before or after.
  const Bounded plain = sum(arithmetic, depth, product);
  if (alpha == 0) return waive(total, plain.waiver());
  const Bounded scaled = operand(arithmetic, alpha) * plain;
  total = waive(total, plain.waiver());
  if (alpha != 1) total.error = std::max(total.error, std::abs(alpha) * plain.error);
  const double stored_plain = std::abs(alpha) * early_store(plain);
  return widened(total, bias ? std::max(stored_plain, early_store(scaled)) : stored_plain);
}

// `total`, with what its term a · b loses if alpha is applied to a first, and takes it out of the
// normal range.
Bounded with_prescaling(const Bounded& total, double alpha, double a, double b) {
  if (!std::isfinite(b)) return total;
  if (total.arithmetic->overflows(alpha * a)) return waive(total, Waiver::overflow);
  return widened(total, std::abs(b) * total.arithmetic->underflow_error(alpha * a));
}

// Whether the terms are the products and the bias as they are, and each factor has one stride.
bool is_plain_dot(const Call& call, const Matrix& left, const Matrix& right, bool has_bias) {
  const bool adds_as_it_is = call.real("beta") == 1 && !call.arithmetic.bias_after_store;
  return call.real("alpha") == 1 && (!has_bias || adds_as_it_is) &&
         left.columns == left.column_axis.per_matrix && right.rows == right.row_axis.per_matrix;
}

// Without rows if its matrices cannot be walked with one stride.
MatrixRef strided(const Matrix& matrix) {
  const MatrixAxis& down = matrix.row_axis;
  const bool has_one_stride =
      (matrix.rows == down.per_matrix || down.per_matrix * down.stride == down.matrix_size) &&
      matrix.columns == matrix.column_axis.per_matrix;
  return {matrix.tensor.reals().data(), has_one_stride ? matrix.rows : 0, matrix.columns,
          down.stride, matrix.column_axis.stride};
}

// For a plain dot. Returns whether it could.
bool set_in_blocks(const Call& call, const Matrix& left, const Matrix& right, const Tensor* c,
                   const Matrix& layout, Expected& out) {
  Product product{strided(left), strided(right)};
  if (product.right.rows != right.rows) return false;
  if (c != nullptr) {
    product.addend = [&, index = BroadcastIndex(c->shape(), out.shape())](int64_t row,
                                                                          int64_t column) {
      return (*c)[index(layout.flat(row, column))];
    };
  }
  return sum_in_blocks(call.arithmetic, product,
                       [&](int64_t row, int64_t column, const Bounded& total) {
                         out.set(layout.flat(row, column), total);
                       });
}

// out = alpha · left · right + beta · c, where `layout` says how out holds its matrix.
void set_product(const Call& call, const Matrix& left, const Matrix& right, const Tensor* c,
                 const Matrix& layout, Expected& out) {
  const double alpha = call.real("alpha");
  const double beta = call.real("beta");
  const bool scales_first = alpha != 1 && call.arithmetic.leniencies.has(Leniency::alpha_first);
  const bool ignores_bias = beta == 0 && !call.has_older_meaning();
  const BroadcastIndex bias_index(c != nullptr ? c->shape() : Shape{}, out.shape());
  const int64_t plain_depth = is_plain_dot(call, left, right, c != nullptr) ? left.columns : 0;
  if (plain_depth > 0 && set_in_blocks(call, left, right, c, layout, out)) return;
  Line rows(left.tensor, plain_depth, left.column_axis.stride);
  Line columns(right.tensor, plain_depth, right.row_axis.stride);
  for (int64_t column = 0; left.rows > 0 && column < right.columns; ++column) {
    for (int64_t row = 0; row < left.rows; ++row) {
      const int64_t i = layout.flat(row, column);
      const auto plain =
          SumTally::of_long_dot(call.arithmetic, rows.from(left.row_axis.offset(row)),
                                columns.from(right.column_axis.offset(column)),
                                c != nullptr ? std::optional((*c)[bias_index(i)]) : std::nullopt);
      if (plain) {
        out.set(i, *plain);
        continue;
      }
      std::optional<Bounded> bias;
      if (c != nullptr) {
        bias = scaled_term(call.arithmetic, beta, ignores_bias ? 0 : (*c)[bias_index(i)]);
      }
      const auto product = [&](int64_t k) { return left(row, k) * right(k, column); };
      Bounded total = scaled_dot(call.arithmetic, alpha, left.columns, product, bias);
      for (int64_t k = 0; scales_first && k < left.columns; ++k) {
        total = with_prescaling(total, alpha, left(row, k), right(k, column));
        total = with_prescaling(total, alpha, right(k, column), left(row, k));
      }
      out.set(i, total);
    }
  }
}

// Unsigned arithmetic wraps.
void integer_gemm(const Call& call, Expected& y) {
  const Matrix a = left_matrix(call);
  const Matrix b = right_matrix(call);
  const auto alpha = static_cast<uint64_t>(static_cast<int64_t>(call.real("alpha")));
  const auto beta = static_cast<uint64_t>(static_cast<int64_t>(call.real("beta")));
  const BroadcastIndex bias_index(call.has_input(2) ? call.input(2).shape() : Shape{}, y.shape());
  for (int64_t i = 0; i < y.size(); ++i) {
    const int64_t row = i / b.columns;
    const int64_t column = i % b.columns;
    note_work(a.columns);
    uint64_t total = call.has_input(2) ? beta * call.input(2).integer(bias_index(i)) : 0;
    for (int64_t k = 0; k < a.columns; ++k) {
      total += alpha * a.tensor.integer(a.flat(row, k)) * b.tensor.integer(b.flat(k, column));
    }
    y.set_integer(i, static_cast<int64_t>(total));
  }
}

void gemm_forward(const Call& call, Expectation& y) {
  if (call.input(0).is_floating()) {
    set_product(call, left_matrix(call), right_matrix(call), call.inputs[2].get(),
                {y[0].values(), false}, y[0]);
  } else {
    integer_gemm(call, y[0]);
  }
}

void gemm_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const Matrix a = left_matrix(call);
  const Matrix b = right_matrix(call);
  const Matrix g(*dy[0], false);
  set_product(call, g, transposed(b), nullptr, a, dx[0]);
  set_product(call, transposed(a), g, nullptr, b, dx[1]);
  if (!call.has_input(2)) return;
  const double beta = call.real("beta");
  const BroadcastIndex bias_index(dx[2].shape(), g.tensor.shape());
  dx[2].set_all(sums(call.arithmetic, dx[2].size(), [&](const auto& add) {
    for (int64_t i = 0; i < g.tensor.size(); ++i) {
      const Bounded term = scaled_term(call.arithmetic, beta, g.tensor[i]);
      add(bias_index(i), beta == 1 ? term : widened(term, early_store(call.read(term.value))));
    }
  }));
}

void draw_gemm(Draw& draw) {
  const int64_t rows = draw.extent();
  const int64_t depth = draw.extent();
  const int64_t columns = draw.extent();
  for (const char* factor : {"alpha", "beta"}) {
    if (draw.chance(0.4)) continue;
    const bool whole = !is_floating(draw.next_dtype()) || draw.chance(0.3);
    draw.attribute(factor, whole ? static_cast<float>(draw.integer(-2, 3)) : draw.real(-2, 2));
  }
  draw.flags_and_choices();
  const auto is_set = [&](const char* flag) {
    return std::get<int64_t>(draw.sample().attributes.at(flag)) != 0;
  };
  const int64_t rank = draw.pick({2, 2, 2, 2, 2, 1, 3, 4});
  const Shape stack = draw.integers(std::max<int64_t>(rank - 2, 0), 1, 3);
  const Shape matrix = is_set("transA") ? Shape{depth, rows} : Shape{rows, depth};
  draw.input(rank == 1 ? Shape{depth} : concatenate(stack, matrix));
  draw.input(is_set("transB") ? Shape{columns, depth} : Shape{depth, columns});
  const Shape result = rank == 1 ? Shape{columns} : concatenate(stack, {rows, columns});
  if (draw.chance(0.75)) draw.input(draw.broadcast_from(result));
}

Op gemm() {
  return {
      .name = "Gemm",
      .family = "Linear",
      .summary =
          "alpha * A' * B' + beta * C, where A' and B' are A and B, transposed if transA and "
          "transB are set, and C is broadcast to the result. A' [..., K] times B' [K, N] is [..., "
          "N]. transA swaps the last two axes of A, and leaves a vector as it is.",
      .conventions =
          "An inner dimension of 0 gives beta * C. With beta = 0, C has no effect, whatever it "
          "holds. Any other NaN or infinity under a factor of 0 is "
          "skipped by some backends and multiplied by others, and is not judged. Integers wrap.",
      .allowance =
          "A sum of products, with C as one more term, and one more rounding of each term under a "
          "factor other than 1. A backend whose profile adds the bias to the stored "
          "product gets that rounding too, and may apply the factors in a step of their own.",
      .leniencies = {Leniency::alpha_first},
      .inputs = {input("A", types::numeric).differentiable().factor(),
                 input("B", types::numeric).like(0).differentiable().factor(),
                 input("C", types::numeric).like(0).optional().differentiable()},
      .outputs = {{"Y"}},
      .attributes = {attribute("alpha", 1.0F), attribute("beta", 1.0F),
                     flag_attribute("transA", false), flag_attribute("transB", false)},
      .constraints = {rank_at_least(0, "A", 1),
                      rank_is(1, "B", 2),
                      {"B", "the inner dimensions agree", check_gemm_depth},
                      {"C", "C broadcasts to the shape of Y", check_gemm_bias},
                      {"alpha", "on integers, alpha and beta are whole numbers",
                       check_integer_factors}},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.input(0).dtype(), gemm_shape(call)}};
          },
      .forward = gemm_forward,
      .backward = gemm_backward,
      .draw = draw_gemm,
      .revisions = {{.calls = "A does not have rank 2",
                     .applies = [](const Call& call) { return call.input(0).rank() != 2; }},
                    {.calls =
                         "beta is 0 and C holds NaN or an infinity (revision 1 leaves that open)",
                     .applies = hides_non_finite_bias,
                     .changes_results = true}},
  };
}

}  // namespace

void add_matmul_ops(std::vector<Op>& ops) { ops.insert(ops.end(), {matmul(), gemm()}); }

}  // namespace opconform::linear
