// NonMaxSuppression, for all batches and classes at once. Each round takes the best box that is
// left in each, and strikes out those that overlap it.
#include <algorithm>
#include <array>

#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/selecting.hpp"

namespace opconform::lowering {
namespace {

/// The low ends of a box along its two axes, and then the high ends.
using Corners = std::array<Expr, 4>;

Expr overlaps_beyond(const Corners& a, const Corners& b, const Expr& threshold) {
  const auto common = [&](size_t axis) {
    return max(min(a[axis + 2], b[axis + 2]) - max(a[axis], b[axis]), 0);
  };
  const auto area = [](const Corners& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const Expr shared = common(0) * common(1);
  return (shared > 0) & (shared / (area(a) + area(b) - shared) > threshold);
}

/// [4, batch, class, rank]: the Corners of each class's boxes in the given order.
Tensor ranked_corners(Context& c, const Tensor& order) {
  Tensor corners = c.temporary(join({{4}, order.shape}));
  const Expr box = affine(0, {4 * order.dim(2), 0, 0}) + 4 * order;
  const bool is_centred = flag(c.call(), "center_point_box");
  for (int64_t axis = 0; axis < 2; ++axis) {
    const Expr first = gather(c.input(0), box + axis);
    const Expr second = gather(c.input(0), box + axis + 2);
    c.map({{corners.at(0, axis), is_centred ? first - second * 0.5 : min(first, second)},
           {corners.at(0, axis + 2), is_centred ? first + second * 0.5 : max(first, second)}});
  }
  return corners;
}

/// [batch, class, most]: the ranks of the boxes that are taken, and then the number of boxes.
Tensor taken_ranks(Context& c, const Tensor& order, int64_t most) {
  const int64_t gone = order.dim(2);
  const Expr line = position(order.sliced(2, 0, 1));
  const Tensor corners = ranked_corners(c, order);
  const auto corners_at = [&](const Expr& rank) {
    const auto end = [&](int64_t k) { return gather(corners, line + rank + k * order.count()); };
    return Corners{end(0), end(1), end(2), end(3)};
  };
  const Corners own{corners.at(0, 0), corners.at(0, 1), corners.at(0, 2), corners.at(0, 3)};

  // A step cannot update its own input, so the ranks that are left pass between two buffers.
  const Expr is_candidate =
      c.input(4) ? to_integer(gather(c.input(1), line + order) > c.input(4).reshaped({})) : 1;
  Tensor left = c.evaluate(order.shape, where(is_candidate, coordinate(2, 3), gone));
  Tensor next = c.temporary(order.shape, OC_INT64);
  Tensor taken = c.temporary(with(order.shape, 2, most), OC_INT64);
  for (int64_t round = 0; round < most; ++round) {
    const Tensor best = taken.sliced(2, round, 1);
    c.reduce(order.shape, {{best, left, Fold::minimum}});
    const Expr overlaps = overlaps_beyond(own, corners_at(best), c.input(3).reshaped({}));
    c.map(next, where(to_integer(overlaps) | (left == best), gone, left));
    std::swap(left, next);
  }
  return taken;
}

void non_max_suppression(Context& c) {
  const Tensor& scores = c.input(1);
  const Tensor& rows = c.output(0);
  if (rows.count() == 0) {
    c.report_count(0, {0});
    return;
  }
  const int64_t boxes = scores.dim(2);
  const int64_t most = std::min(host_integers(c.call().input(2))[0], boxes);
  const Tensor order = c.sort(scores.shape, -ordinal(scores), boxes);
  const Tensor taken = taken_ranks(c, order, most);
  const Compaction found = compact(c, taken.count(), taken.reshaped({taken.count()}) < boxes);
  c.report_count(found.count, {0});
  const Expr line = found.chosen / most;
  c.map({{rows.at(1, 0), line / scores.dim(1)},
         {rows.at(1, 1), line % scores.dim(1)},
         {rows.at(1, 2), gather(order, line * boxes + gather(taken, found.chosen))}});
}

}  // namespace

void add_suppression_ops(Catalogue& ops) {
  ops["NonMaxSuppression"] = {.forward = non_max_suppression};
}

}  // namespace opconform::lowering
