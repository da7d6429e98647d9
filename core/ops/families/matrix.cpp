// Matrix products.
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families/families.hpp"
#include "core/ops/families/matrix_product.hpp"
#include "core/ops/sum.hpp"

namespace opconform {
namespace {

// ---- MatMul

MatrixProduct product_of(const Call& call) {
  return {call.input(0).shape(), call.input(1).shape()};
}

void matmul_forward(const Call& call, Expectation& y) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const MatrixProduct product = product_of(call);
  product.for_each_output([&](int64_t i, const MatrixProduct::Dot& dot) {
    if (a.is_floating()) {
      y[0].set(i, sum(call.arithmetic, product.depth(),
                      [&](int64_t k) { return a[dot.a(k)] * b[dot.b(k)]; }));
      return;
    }
    uint64_t total = 0;  // Unsigned arithmetic wraps.
    for (int64_t k = 0; k < product.depth(); ++k) {
      total += static_cast<uint64_t>(a.integer(dot.a(k))) * b.integer(dot.b(k));
    }
    y[0].set_integer(i, static_cast<int64_t>(total));
  });
}

void matmul_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const Tensor& g = *dy[0];
  const MatrixProduct product = product_of(call);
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
      .inputs = {input("A", types::numeric).differentiable(),
                 input("B", types::numeric).like(0).differentiable()},
      .outputs = {{"Y"}},
      .constraints = matrix_product_constraints(0, "A", 1, "B"),
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.input(0).dtype(), product_of(call).output_shape()}};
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

}  // namespace

void add_matrix_ops(std::vector<Op>& ops) { ops.push_back(matmul()); }

}  // namespace opconform
