// NonZero, Compress and Unique. Every step has the size of an output's room, and the count that an
// earlier step found says where each element goes.
#include "plugins/lowering/ops/selecting.hpp"

namespace opconform::lowering {
namespace {

/// Along the last axis: how many entries so far meet the condition, this one included.
Tensor running_count(Context& c, const Dims& shape, const Expr& holds) {
  Tensor counts = c.temporary(shape, OC_INT64);
  c.scan(counts, counts.rank() - 1, to_integer(holds), Fold::sum);
  return counts;
}

/// The first input as [outer, length, inner], around `axis` or flattened.
Dims slicing_of(const CallView& call) {
  if (call.has("axis")) return around(call.input(0).shape(), axis_of(call));
  return {1, call.input(0).element_count(), 1};
}

int64_t counted_axis(const CallView& call) { return call.has("axis") ? axis_of(call) : 0; }

/// Writes the first `count` of the `chosen` slices of the first input to the first output.
void copy_slices(Context& c, const Tensor& chosen, const Tensor& count) {
  const Dims x = slicing_of(c.call());
  const Expr at = coordinate(0, 1);
  const Expr line = at / x[2];
  const Expr source = (line / count * x[1] + gather(chosen, line % count)) * x[2] + at % x[2];
  c.map(c.output(0).reshaped({c.output(0).count()}), gather(c.input(0), source));
}

void non_zero(Context& c) {
  const Tensor& x = c.input(0);
  const Compaction found = compact(c, x.count(), x.reshaped({x.count()}) != 0);
  const Tensor count = c.report_count(found.count, {1});
  const Expr at = coordinate(0, 1);
  const Expr axis = at / count;
  c.map(c.output(0).reshaped({c.output(0).count()}), gather(found.chosen, at % count) /
                                                         gather(c.table(x.strides), axis) %
                                                         gather(c.table(x.shape), axis));
}

void compress(Context& c) {
  const Compaction found = compact(c, c.input(1).count(), c.input(1));
  copy_slices(c, found.chosen, c.report_count(found.count, {counted_axis(c.call())}));
}

void compress_backward(Context& c) {
  const Dims x = slicing_of(c.call());
  const Tensor& condition = c.input(1);
  const Tensor& dy = c.output_gradient(0);
  const Expr slice = coordinate(1, 3);
  const Expr place = gather(running_count(c, condition.shape, condition), slice) - 1;
  const Expr source = affine(0, {dy.count() / x[0], 0, 1}) + place * x[2];
  c.map(c.input_gradient(0).reshaped(x), where(gather(condition, slice), gather(dy, source), 0));
}

/// For each of `keys` [rows, length], how many different keys of its row are smaller.
Tensor dense_ranks(Context& c, const Tensor& keys) {
  const Tensor order = c.sort(keys.shape, keys, keys.dim(1));
  const Expr row = affine(0, {keys.dim(1), 0});
  const Expr previous = gather(keys, row + gather(order, position(order) - 1));
  const Expr is_new = (coordinate(1, 2) > 0) & (gather(keys, row + order) != previous);
  const Tensor sorted_ranks = running_count(c, keys.shape, is_new);
  Tensor ranks = c.temporary(keys.shape, OC_INT64);
  c.scatter(ranks, 0, {keys.shape, row + order, {0, 1}}, sorted_ranks, Fold::replace);
  return ranks;
}

/// [length]: the rank of each slice among the different ones. It starts with a row of ranks for
/// each element of a slice, and each round merges two rows into one.
Tensor slice_ranks(Context& c) {
  const Dims x = slicing_of(c.call());
  const int64_t length = x[1];
  if (c.input(0).count() == 0) return c.evaluate({length}, 0);
  const Tensor elements = c.input(0).reshaped(x).permuted({0, 2, 1});
  Tensor ranks =
      dense_ranks(c, c.evaluate(elements.shape, ordinal(elements)).reshaped({x[0] * x[2], length}));
  while (ranks.dim(0) > 1) {
    // An odd row out is paired with zeros, which is what a gather reads past the end.
    const Expr first = affine(0, {2 * length, 1});
    const Expr key = gather(ranks, first) * length + gather(ranks, first + length);
    ranks = dense_ranks(c, c.evaluate({ceil_div(ranks.dim(0), 2), length}, key));
  }
  return ranks.reshaped({length});
}

void unique(Context& c) {
  const int64_t length = slicing_of(c.call())[1];
  const Expr slice = coordinate(0, 1);
  const auto first_of_each = [&](const Tensor& groups) {
    Tensor first = c.temporary({length}, OC_INT64);
    c.scatter(first, length, {{length}, groups, {}}, slice, Fold::minimum);
    return first;
  };
  Tensor groups = slice_ranks(c);
  if (!flag(c.call(), "sorted")) {
    const Expr leader = gather(first_of_each(groups), groups);
    groups = c.evaluate({length}, gather(running_count(c, {length}, leader == slice), leader) - 1);
  }
  const Tensor first = first_of_each(groups);
  const Tensor count =
      c.report_count(c.reduced({}, {length}, first < length), {counted_axis(c.call()), 0, -1, 0});
  copy_slices(c, first, count);
  c.map({{c.output(1), first}, {c.output(2), groups}});
  c.scatter(c.output(3), 0, {{length}, groups, {}}, 1);
}

}  // namespace

Compaction compact(Context& c, int64_t length, const Expr& holds) {
  const Tensor counts = running_count(c, {length}, holds);
  const Tensor chosen = c.temporary({length}, OC_INT64);
  const Expr place = where(to_integer(holds), counts - 1, nowhere);
  c.scatter(chosen, 0, {{length}, place, {0}}, coordinate(0, 1), Fold::replace);
  return {chosen, gather(counts, length - 1)};
}

void add_selecting_ops(Catalogue& ops) {
  ops["NonZero"] = {.forward = non_zero};
  ops["Compress"] = {.forward = compress, .backward = compress_backward};
  ops["Unique"] = {.forward = unique};
}

}  // namespace opconform::lowering
