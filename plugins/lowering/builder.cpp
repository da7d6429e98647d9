#include "plugins/lowering/builder.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plugins/lowering/dataflow.hpp"
#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/loop_compiler.hpp"

namespace opconform::lowering {
namespace {

constexpr int64_t max_batch_axes = 6;

bool has_elements(const Tensor& tensor) { return tensor && tensor.count() > 0; }

Expr stored_as(oc_dtype dtype, const Expr& value) {
  if (dtype == OC_UINT64) return to_unsigned(value);
  return sdk::is_floating(dtype) ? to_real(value) : to_integer(value);
}

std::vector<Assignment> wanted(std::vector<Assignment> assignments) {
  std::erase_if(assignments, [](const Assignment& each) { return !has_elements(each.to); });
  return assignments;
}

/// A Map or a Reduce.
template <typename Kind>
Kind loop_step(const Dims& shape, const Dims& inner_axes,
               const std::vector<Assignment>& assignments) {
  std::vector<Expr> values;
  std::vector<Tensor> targets;
  for (const Assignment& assignment : assignments) {
    values.push_back(stored_as(assignment.to.dtype, assignment.value));
    targets.push_back(assignment.to);
  }
  CompiledLoop compiled = compile_loop(shape, inner_axes, values, targets);
  Kind step{std::move(compiled.loop), {}};
  for (size_t i = 0; i < assignments.size(); ++i) {
    step.writes.push_back({compiled.values[i], compiled.targets[i], assignments[i].fold});
  }
  return step;
}

/// Devices compare integers as signed, so extremes of uint64 are taken on their ordinals.
bool needs_ordinals(const Expr& value, Fold fold) {
  return value.is_unsigned() && (fold == Fold::minimum || fold == Fold::maximum);
}

Expr from_unsigned_ordinal(const Expr& value) {
  return bit_xor(value, std::numeric_limits<int64_t>::min());
}

}  // namespace

Expr identity_of(Fold fold, oc_dtype dtype) {
  if (fold == Fold::sum || fold == Fold::product) return fold == Fold::product ? 1 : 0;
  const bool wants_lowest = fold == Fold::maximum;
  if (sdk::is_floating(dtype)) return wants_lowest ? -infinity : infinity;
  if (dtype == OC_BOOL) return wants_lowest ? 0 : 1;
  const uint64_t all_ones = ~uint64_t{0} >> (64 - sdk::bits_of(dtype));
  if (sdk::is_unsigned(dtype)) return wants_lowest ? 0 : all_ones;
  return wants_lowest ? ~(all_ones / 2) : all_ones / 2;
}

Tensor Builder::add_buffer(Buffer buffer, const Dims& shape) {
  const oc_dtype dtype = buffer.dtype;
  buffer.count = product(shape);
  plan_.buffers.push_back(std::move(buffer));
  return Tensor::whole(static_cast<BufferId>(plan_.buffers.size()) - 1, dtype, shape);
}

Tensor Builder::temporary(const Dims& shape, oc_dtype dtype) {
  return add_buffer({.dtype = dtype == OC_FLOAT32 ? real_dtype() : dtype}, shape);
}

Tensor Builder::table(const Dims& shape, oc_dtype dtype, const void* elements) {
  const auto* first = static_cast<const std::byte*>(elements);
  const auto* last = first + product(shape) * sdk::size_of(dtype);
  return add_buffer({.storage = Storage::table, .dtype = dtype, .contents = {first, last}}, shape);
}

Tensor Builder::table(const Dims& values) {
  return table({std::ssize(values)}, OC_INT64, values.data());
}

Tensor Builder::table(const std::vector<float>& values) {
  return table({std::ssize(values)}, OC_FLOAT32, values.data());
}

Tensor Builder::table(const std::vector<double>& values) {
  if (plan_.is_double) return table({std::ssize(values)}, OC_FLOAT64, values.data());
  return table(std::vector<float>(values.begin(), values.end()));
}

void Builder::map(const Tensor& to, const Expr& value) { map({Assignment{to, value}}); }

void Builder::map(const std::vector<Assignment>& assignments) {
  const std::vector<Assignment> kept = wanted(assignments);
  if (!kept.empty()) plan_.steps.emplace_back(loop_step<Map>(kept[0].to.shape, {}, kept));
}

Tensor Builder::evaluate(const Dims& shape, const Expr& value) {
  Tensor result = temporary(shape, value.dtype());
  map(result, value);
  return result;
}

void Builder::reduce(const Dims& shape, const std::vector<Assignment>& assignments) {
  std::vector<Assignment> kept = wanted(assignments);
  if (kept.empty()) return;
  if (product(shape) == 0) {
    for (Assignment& each : kept) each.value = identity_of(each.fold, each.to.dtype);
    return map(kept);
  }
  const Dims target = kept[0].to.unsqueezed(0, std::ssize(shape) - kept[0].to.rank()).shape;
  Dims inner_axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (target[axis] != shape[axis]) inner_axes.push_back(axis);
  }
  if (inner_axes.empty()) {
    plan_.steps.emplace_back(loop_step<Map>(shape, {}, kept));
    return;
  }
  std::vector<Assignment> afterwards;
  for (Assignment& each : kept) {
    if (!needs_ordinals(each.value, each.fold)) continue;
    const Tensor ordinals = temporary(each.to.shape, OC_INT64);
    afterwards.push_back({each.to, from_unsigned_ordinal(ordinals)});
    each = {ordinals, ordinal(each.value), each.fold};
  }
  plan_.steps.emplace_back(loop_step<Reduce>(shape, inner_axes, kept));
  map(afterwards);
}

void Builder::sum(const Tensor& to, const Dims& shape, const Expr& value) {
  reduce(shape, {{to, value}});
}

Tensor Builder::reduced(const Dims& kept, const Dims& shape, const Expr& value, Fold fold) {
  Tensor result = temporary(kept, value.dtype());
  reduce(shape, {{result, value, fold}});
  return result;
}

void Builder::scan(const Tensor& to, int64_t axis, const Expr& value, Fold fold) {
  if (!has_elements(to)) return;
  auto step = loop_step<Reduce>(to.shape, {axis}, {{to, value, fold}});
  plan_.steps.emplace_back(Scan{std::move(step.loop), step.writes[0]});
}

void Builder::scatter(const Tensor& to, const Expr& initial, const Indexing& indexing,
                      const Expr& value, Fold fold) {
  if (!has_elements(to)) return;
  if (product(indexing.shape) == 0) return map(to, initial);
  const oc_dtype dtype = sdk::is_floating(to.dtype) ? real_dtype() : OC_INT64;
  const Tensor target = to.dtype == dtype ? to : temporary(to.shape, dtype);
  const bool on_ordinals = needs_ordinals(value, fold);
  map(target, on_ordinals ? ordinal(initial) : initial);

  // The extra leading axis makes sure that there is an inner one.
  const Dims shape = join({{1}, indexing.shape});
  Dims parallel_axes = indexing.parallel_axes;
  for (int64_t& axis : parallel_axes) ++axis;
  const Expr stored = on_ordinals ? ordinal(value) : stored_as(dtype, value);
  CompiledLoop compiled = compile_loop(shape, other_axes(std::ssize(shape), parallel_axes),
                                       {indexing.index, stored}, {});
  plan_.steps.emplace_back(Scatter{std::move(compiled.loop), compiled.values[0], compiled.values[1],
                                   target.buffer, fold});
  if (target.buffer != to.buffer) map(to, on_ordinals ? from_unsigned_ordinal(target) : target);
}

Tensor Builder::sort(const Dims& shape, const Expr& key, int64_t keep) {
  const Tensor keys = evaluate(shape, key);
  Tensor order = temporary(with(shape, keys.rank() - 1, keep), OC_INT64);
  if (order.count() > 0) {
    plan_.steps.emplace_back(
        Sort{order.count() / keep, shape.back(), keep, keys.buffer, order.buffer});
  }
  return order;
}

void Builder::matmul(const Tensor& out, const Tensor& a, const Tensor& b,
                     const ProductOptions& options) {
  if (!has_elements(out)) return;
  const bool is_real = sdk::is_floating(out.dtype);
  if (is_real && !plan_.is_double && a.dim(-1) > 0 && out.rank() - 2 <= max_batch_axes) {
    if (out.dtype == OC_FLOAT32 && out.stride(-1) == 1) return gemm(out, a, b, options);
    const Tensor result = temporary(out.shape);
    gemm(result, a, b, options);
    return map(out, result);
  }
  const Dims points = join({out.shape, {a.dim(-1)}});
  const Expr term = a.unsqueezed(-2) * b.transposed().unsqueezed(-3);
  const Tensor total =
      a.dim(-1) == 0 ? Tensor() : reduced(join({out.shape, {1}}), points, term).at(-1, 0);
  // Whole factors keep a product of integers exact.
  const auto scaled = [](const Expr& value, float factor) {
    const bool is_whole = std::abs(factor) < 0x1p62F && factor == std::trunc(factor);
    return value * (is_whole ? Expr(static_cast<int64_t>(factor)) : Expr(factor));
  };
  map(out, scaled(total, options.alpha) + scaled(options.bias, options.beta));
}

void Builder::gemm(const Tensor& out, const Tensor& a, const Tensor& b,
                   const ProductOptions& options) {
  const int64_t rank = out.rank();
  Dims axes = sequence(0, rank - 2);
  std::erase_if(axes, [&](int64_t axis) { return out.dim(axis) == 1; });
  const auto view_of = [&](const Tensor& tensor) {
    // The strides of rows and columns are kept even where there is only one, since devices choose
    // their packing by them.
    const Tensor full = float32(tensor).unsqueezed(0, rank - tensor.rank());
    return full.permuted(join({axes, {-2, -1}}));
  };
  const auto matrix_view = [&](const Tensor& tensor) {
    const Tensor picked = view_of(tensor);
    View view = picked.view(picked.rank());
    std::copy(picked.strides.end() - 2, picked.strides.end(), view.strides.end() - 2);
    return view;
  };
  Gemm step{.batch = out.permuted(axes).shape,
            .m = out.dim(-2),
            .n = out.dim(-1),
            .k = a.dim(-1),
            .a = matrix_view(a),
            .b = matrix_view(b),
            .out = matrix_view(out),
            .alpha = options.alpha,
            .beta = options.beta};
  if (options.bias) step.bias = view_of(options.bias).view(std::ssize(axes) + 2);
  plan_.steps.emplace_back(std::move(step));
}

Tensor Builder::dense(const Tensor& tensor) {
  return !tensor || tensor.is_dense() ? tensor : evaluate(tensor.shape, tensor);
}

Tensor Builder::float32(const Tensor& tensor) {
  if (!tensor || tensor.dtype == real_dtype()) return tensor;
  const Buffer& buffer = plan_.buffers[tensor.buffer];
  const void* constant = buffer.constant_data();
  if (constant == nullptr || !sdk::is_floating(tensor.dtype)) {
    return evaluate(tensor.shape, to_real(tensor));
  }
  // Weights stay constant, so that the device can pack them.
  std::vector<double> widened(buffer.count);
  for (int64_t i = 0; i < buffer.count; ++i) widened[i] = widen(tensor.dtype, constant, i);
  return {table(widened).buffer, real_dtype(), tensor.shape, tensor.strides, tensor.offset};
}

bool Builder::is_plain(const Tensor& tensor) const {
  return tensor.dtype == real_dtype() && tensor.is_dense() &&
         tensor.count() == plan_.buffers[tensor.buffer].count;
}

BufferId Builder::plain_input(const Tensor& tensor) {
  const Tensor wide = float32(tensor);
  return !wide || is_plain(wide) ? wide.buffer : evaluate(wide.shape, wide).buffer;
}

void Builder::plain_step(const Tensor& to, const std::function<Step(BufferId result)>& make) {
  if (!has_elements(to)) return;
  const Tensor result = is_plain(to) ? to : temporary(to.shape);
  plan_.steps.push_back(make(result.buffer));
  if (result.buffer != to.buffer) map(to, result);
}

Tensor Builder::report_count(const Expr& count, const Dims& axes) {
  Tensor found = evaluate({}, to_integer(count));
  plan_.found = {found.buffer, axes};
  return found;
}

Plan Builder::take_plan() {
  remove_dead_steps(plan_);
  return std::exchange(plan_, {});
}

}  // namespace opconform::lowering
