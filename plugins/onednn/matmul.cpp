// MatMul and Gemm.
#include <algorithm>

#include "plugins/onednn/ops.hpp"

namespace opconform::onednn {
namespace {

/// An operand as a batch of matrices. All those of one product have one rank.
struct Matrices {
  Matrices transposed() const { return {tensor, swapped(view, -2, -1)}; }

  TensorView tensor;
  Desc view;
};

Dims product_dims(const Matrices& a, const Matrices& b) {
  Dims dims = dims_of(a.view);
  const Dims right = dims_of(b.view);
  for (size_t i = 0; i + 2 < dims.size(); ++i) dims[i] = std::max(dims[i], right[i]);
  dims.back() = right.back();
  return dims;
}

/// to = alpha · a · b + bias. With a bias, alpha must be 1, as only oneDNN 2 would scale that too.
void multiply(Pipeline& p, const Matrices& a, const Matrices& b, float alpha, const memory& to,
              const memory& bias = {}) {
  const Scales scales = alpha == 1 ? Scales() : scale_product(p.engine(), alpha);
  const Desc weights = b.tensor.has_values() ? any_format(b.view) : b.view;
  const auto primitive =
      describe_with<dnnl::matmul>(p.engine(), scales.attributes, a.view, weights,
                                  bias ? bias.get_desc() : Desc(), to.get_desc());
  Arguments arguments{{DNNL_ARG_SRC, p.read(a.tensor, a.view, a.view)},
                      {DNNL_ARG_WEIGHTS, p.read(b.tensor, b.view, primitive.weights_desc())},
                      {DNNL_ARG_DST, to}};
  if (bias) arguments[DNNL_ARG_BIAS] = bias;
  arguments.insert(scales.arguments.begin(), scales.arguments.end());
  p.add(primitive, arguments);
}

/// Writes alpha · a · b, summed over the batch axes on which `result` has 1.
void write_product(Pipeline& p, const Matrices& a, const Matrices& b, float alpha,
                   const Matrices& result) {
  if (!result.tensor) return;
  const Dims whole = product_dims(a, b);
  const Dims dims = dims_of(result.view);
  if (whole == dims) {
    const Desc dense = plain(dims, type_of(result.view));
    return multiply(p, a, b, alpha, p.write(result.tensor, result.view, dense));
  }
  const memory products = p.temporary(plain(whole));
  multiply(p, a, b, alpha, products);
  p.reduce(algorithm::reduction_sum, products, p.write(result.tensor, result.view, plain(dims)));
}

void write_gradients(Pipeline& p, const CallView& call, const Matrices& a, const Matrices& b,
                     const Desc& y, float alpha) {
  const Matrices dy{call.output_gradient(0), y};
  write_product(p, dy, b.transposed(), alpha, {call.input_gradient(0), a.view});
  write_product(p, a.transposed(), dy, alpha, {call.input_gradient(1), b.view});
}

void matmul(Pipeline& p, const CallView& call) {
  const TensorView left = call.input(0);
  const TensorView right = call.input(1);
  const int64_t rank = std::max({left.rank(), right.rank(), int64_t{2}});
  Dims a_dims = dims_of(left, rank);
  Dims b_dims = dims_of(right, rank);
  if (right.rank() == 1) std::swap(b_dims[rank - 2], b_dims[rank - 1]);
  const int64_t depth = a_dims.back();
  if (right.element_count() == depth * b_dims.back()) {  // The batch is one taller product.
    a_dims = {left.element_count() / depth, depth};
    b_dims = {depth, b_dims.back()};
  }
  const Matrices a{left, plain(a_dims, type_of(left))};
  const Matrices b{right, plain(b_dims, type_of(right))};
  const Desc y = plain(product_dims(a, b), type_of(left));
  if (call.is_backward()) return write_gradients(p, call, a, b, y, 1);
  write_product(p, a, b, 1, {call.output(0), y});
}

void gemm_forward(Pipeline& p, const CallView& call, const Matrices& a, const Matrices& b) {
  const TensorView y = call.output(0);
  const float alpha = call.real("alpha");
  const float beta = call.real("beta");
  if (!call.input(2) || beta == 0) return write_product(p, a, b, alpha, {y, plain(y)});
  const Dims c_dims = dims_of(call.input(2), 2);
  const memory c = p.read(call.input(2), plain(c_dims));
  if (alpha == 1 && beta == 1 && c_dims == Dims{1, y.dim(1)}) {
    return multiply(p, a, b, 1, p.write(y, plain(y)), c);
  }
  const memory sum = p.write(y, plain(y.shape()));
  multiply(p, a, b, alpha, sum);
  p.binary(algorithm::binary_add, sum, c, sum, beta);
}

void gemm(Pipeline& p, const CallView& call) {
  if (call.input(0).rank() != 2) throw sdk::Unsupported("the plugin maps Gemm only for a matrix A");
  const auto factor = [&](size_t i, const char* flag) {
    const Matrices given{call.input(i), plain(call.input(i))};
    return call.integer(flag) != 0 ? given.transposed() : given;
  };
  const Matrices a = factor(0, "transA");
  const Matrices b = factor(1, "transB");
  if (!call.is_backward()) return gemm_forward(p, call, a, b);

  const TensorView dy = call.output_gradient(0);
  write_gradients(p, call, a, b, plain(dy), call.real("alpha"));
  if (const TensorView dc = call.input_gradient(2)) {
    const memory sum = p.reduce(algorithm::reduction_sum, p.read(dy, plain(dy.shape())),
                                p.write(dc, plain(dims_of(dc, 2))));
    p.eltwise(algorithm::eltwise_linear, call.real("beta"), 0, sum, sum);
  }
}

}  // namespace

void add_products(Ops& ops) {
  ops["MatMul"] = matmul;
  ops["Gemm"] = gemm;
}

}  // namespace opconform::onednn
