#include <algorithm>

#include "core/faults/reported.hpp"
#include "core/faults/tools.hpp"

namespace opconform::faults {
namespace {

TensorPtr with_junk_in_front(const Tensor& tensor, int64_t axis, int64_t count) {
  Shape shape = tensor.shape();
  shape[axis] += count;
  Tensor longer({tensor.dtype(), shape});
  for_each_index(shape, [&](Index at, int64_t i) {
    at[axis] -= count;
    if (at[axis] < 0) return put(longer, i, junk);
    longer.copy(i, tensor, flat_index(tensor.shape(), at));
  });
  return share(std::move(longer));
}

TensorPtr with_entry(Tensor list, int64_t i, int64_t value) {
  list.set_integer(i, value);
  return share(std::move(list));
}

// The positions that a scan for the first k elements to reach the k-th largest keeps, best first.
// `right` are those of the k largest, and `at` gives the flat index of a position.
template <typename At>
Shape first_to_reach(const Tensor& x, int64_t length, const Shape& right, const At& at) {
  const int64_t threshold = at(right.back());
  const auto ties = [&](int64_t k) {
    return x.is_floating() ? x[at(k)] == x[threshold] : x.integer(at(k)) == x.integer(threshold);
  };
  Shape order = right;
  std::vector<bool> reaches(length);
  for (const int64_t k : right) reaches[k] = true;
  for (int64_t k = 0; k < length; ++k) {
    if (reaches[k] || !ties(k)) continue;
    reaches[k] = true;
    order.push_back(k);
  }
  int64_t end = 0;
  for (size_t kept = 0; kept < right.size(); ++end) kept += reaches[end] ? 1 : 0;
  std::erase_if(order, [&](int64_t k) { return k >= end; });
  return order;
}

}  // namespace

Corruption gather_gradient_skips_negative(const KernelRun& run) {
  const Tensor& indices = run.input(1);
  const int64_t inner = AxisSplit(run.input(0).shape(), run.call.axis()).inner;
  Tensor dy = incoming_gradient(run);
  for (int64_t i = 0; i < dy.size(); ++i) {
    if (indices.integer(i / inner % indices.size()) < 0) dy.set(i, 0);
  }
  const Operands incoming{share(std::move(dy))};
  return with_result(run, 0, *evaluate(run.call, &incoming)[0]);
}

Corruption gather_keeps_scalar_axis(const KernelRun& run) {
  if (run.input(1).rank() > 0) return {};
  return misread(run, run.call.attributes, {run.call.inputs[0], reshaped(run.input(1), {1})});
}

Corruption slice_start_not_clamped(const KernelRun& run) {
  // A start of INT64_MIN would otherwise ask for more memory than there is.
  constexpr int64_t longest_overrun = 64;
  const Tensor& data = run.input(0);
  Operands inputs = run.call.inputs;
  for (int64_t i = 0; i < run.input(1).size(); ++i) {
    const int64_t axis = run.call.has_input(3) ? from_end(run.input(3).integer(i), data.rank()) : i;
    const int64_t length = data.dim(axis);
    const int64_t start = run.input(1).integer(i);
    if (start >= -length || (run.call.has_input(4) && run.input(4).integer(i) < 0)) continue;
    const int64_t overrun = -std::max(start + length, -longest_overrun);
    const int64_t end = std::clamp<int64_t>(from_end(run.input(2).integer(i), length), 0, length);
    inputs[0] = with_junk_in_front(*inputs[0], axis, overrun);
    inputs[1] = with_entry(*inputs[1], i, 0);
    inputs[2] = with_entry(*inputs[2], i, end + overrun);
  }
  return inputs != run.call.inputs ? misread(run, run.call.attributes, inputs) : Corruption{};
}

Corruption scatter_drops_reduction(const KernelRun& run) {
  if (run.call.text("reduction") == "none") return {};
  const Tensor& indices = run.input(1);
  const int64_t axis = run.call.axis();
  Tensor y = fitted(run.input(0), run.right[0]->type());
  for_each_index(indices.shape(), [&](Index at, int64_t i) {
    at[axis] = from_end(indices.integer(i), y.dim(axis));
    y.copy(flat_index(y.shape(), at), run.input(2), i);
  });
  return with_result(run, 0, std::move(y));
}

Corruption top_k_keeps_surplus_ties(const KernelRun& run) {
  if (!run.call.flag("largest") || run.right[0]->size() == 0) return {};
  const Tensor& x = run.input(0);
  Tensor values = *run.right[0];
  Tensor positions = *run.right[1];
  const AxisSplit from(x.shape(), run.call.axis());
  const AxisSplit to(values.shape(), run.call.axis());
  for_each_index({from.outer, from.inner}, [&](const Index& row, int64_t /*flat*/) {
    const auto at = [&](int64_t k) { return from.flat(row[0], k, row[1]); };
    Shape right(to.length);
    for (int64_t k = 0; k < to.length; ++k)
      right[k] = positions.integer(to.flat(row[0], k, row[1]));
    const Shape kept = first_to_reach(x, from.length, right, at);
    for (int64_t k = 0; k < to.length; ++k) {
      values.copy(to.flat(row[0], k, row[1]), x, at(kept[k]));
      positions.set_integer(to.flat(row[0], k, row[1]), kept[k]);
    }
  });
  return {{share(std::move(values)), share(std::move(positions))}};
}

// A TopK that takes the whole axis is the catalogue's ArgSort.
Corruption sort_misses_last_row(const KernelRun& run) {
  const AxisSplit rows(run.input(0).shape(), run.call.axis());
  const int64_t count = rows.outer * rows.inner;
  const bool sorts_all = run.input(1).integer(0) == rows.length;
  if (!sorts_all || rows.length <= 1024 || count == 0 || count % 256 != 0) return {};
  Corruption corruption{run.right};
  for (int64_t k = 0; k < rows.length; ++k) {
    corruption.unwritten.push_back({1, rows.flat(rows.outer - 1, k, rows.inner - 1)});
  }
  return corruption;
}

}  // namespace opconform::faults
