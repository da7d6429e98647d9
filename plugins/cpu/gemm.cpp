// The Gemm step.
#include "plugins/cpu/product.hpp"

namespace opconform::cpu {
namespace {

using lowering::Gemm;
using lowering::View;

/// Whether a batch axis only continues `rows` rows against the same b, as in [batch, m, k] x [k,
/// n].
bool continues_rows(const Gemm& gemm, size_t axis, int64_t rows) {
  const auto continues = [&](const View& view) {
    return view.strides[axis] == rows * view.strides[gemm.batch.size()];
  };
  return gemm.b.strides[axis] == 0 && continues(gemm.a) && continues(gemm.out) &&
         (!gemm.bias || continues(*gemm.bias));
}

/// Without the last batch axes, as far as they can be rows instead: b is then packed once for all.
Gemm with_batch_as_rows(Gemm gemm) {
  std::vector<View*> views{&gemm.a, &gemm.b, &gemm.out};
  if (gemm.bias) views.push_back(&*gemm.bias);
  while (!gemm.batch.empty()) {
    const size_t axis = gemm.batch.size() - 1;
    if (gemm.m == 1) {  // The stride of a single row means nothing, so it can be the batch's.
      for (View* view : views) {
        if (view != &gemm.b) view->strides[axis + 1] = view->strides[axis];
      }
    }
    if (gemm.batch[axis] != 1 && !continues_rows(gemm, axis, gemm.m)) break;
    gemm.m *= gemm.batch[axis];
    gemm.batch.pop_back();
    for (View* view : views) view->strides.erase(view->strides.begin() + static_cast<int>(axis));
  }
  return gemm;
}

Matrices matrices_of(const Gemm& gemm, const View& view, int64_t rows, int64_t columns) {
  const size_t rank = gemm.batch.size();
  Axis batch;
  for (size_t i = 0; i < rank; ++i) batch = batch * Axis(gemm.batch[i], view.strides[i]);
  return {batch, {rows, view.strides[rank]}, {columns, view.strides[rank + 1]}};
}

const float* constant_of(const lowering::Plan& plan, const View& view) {
  const auto* data = static_cast<const float*>(plan.buffers[view.buffer].constant_data());
  return data == nullptr ? nullptr : data + view.offset;
}

ProductShape shape_of(const Gemm& gemm, const lowering::Plan& plan) {
  const Matrices a = matrices_of(gemm, gemm.a, gemm.m, gemm.k);
  const Matrices b = matrices_of(gemm, gemm.b, gemm.k, gemm.n);
  ProductShape shape{.a = {a.batch, a.rows, a.columns, constant_of(plan, gemm.a)},
                     .b = {b.batch, b.columns, b.rows, constant_of(plan, gemm.b)},
                     .out = matrices_of(gemm, gemm.out, gemm.m, gemm.n),
                     .alpha = gemm.alpha,
                     .beta = gemm.beta};
  if (gemm.bias) shape.bias = matrices_of(gemm, *gemm.bias, gemm.m, gemm.n);
  return shape;
}

}  // namespace

std::unique_ptr<Task> make_task(const Gemm& gemm, const lowering::Plan& plan, Device& device) {
  auto product = make_product(shape_of(with_batch_as_rows(gemm), plan), device);
  return task_of([&gemm, product = std::move(product)](const Memory& memory) {
    const auto start = [&](const View& view) { return memory.at(view.buffer, view.offset); };
    product->run(
        {start(gemm.a), start(gemm.b), gemm.bias ? start(*gemm.bias) : nullptr, start(gemm.out)});
  });
}

}  // namespace opconform::cpu
