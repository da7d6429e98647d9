// Ops that move elements to places that the data decides.
#include "plugins/lowering/checks/rules.hpp"

namespace opconform::lowering::checks {
namespace {

void gather(Call c) {
  const int64_t length = c.dim(0, c.axis());
  c.known_entries_in(1, -length, length - 1);
}

void gather_elements(Call c) {
  const int64_t along = c.axis();
  c.rank_is(1, c.rank(0));
  for (int64_t axis = 0; axis < c.rank(0); ++axis) {
    c.require(axis == along || c.dim(1, axis) <= c.dim(0, axis), "indices is larger than data");
  }
  gather(c);
}

/// The last axis of input 1 holds coordinates on the axes of input 0 from `first` on.
void index_tuples(Call c, int64_t first) {
  const int64_t width = c.dim(1, -1);
  c.require(width <= c.rank(0) - first, "an index has more entries than data has axes");
  const Dims indices = c.known_entries(1);
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const int64_t length = c.dim(0, first + i % width);
    c.require(indices[i] >= -length && indices[i] < length, "an index is outside its axis");
  }
}

void gather_nd(Call c) {
  c.integer_in("batch_dims", 0);
  const int64_t batch = c.integer("batch_dims");
  c.require(batch < c.rank(0) && batch < c.rank(1), "batch_dims leaves no axis");
  c.require(part(c.shape(0), 0, batch) == part(c.shape(1), 0, batch), "the batch axes differ");
  c.require(c.dim(1, -1) > 0, "an index has no entries");
  index_tuples(c, batch);
}

void scatter_reduction(Call c) {
  c.choice("reduction", "none add mul max min mean");
  c.require(c.input(0).dtype() != OC_BOOL || c.text("reduction") != "mean", "bool has no mean");
}

void scatter_elements(Call c) {
  gather_elements(c);
  c.shape_is(2, c.shape(1));
  scatter_reduction(c);
}

void scatter_nd(Call c) {
  index_tuples(c, 0);
  c.shape_is(2, join({part(c.shape(1), 0, c.rank(1) - 1), tail(c.shape(0), c.dim(1, -1))}));
  scatter_reduction(c);
}

void tensor_scatter(Call c) {
  c.choice("mode", "linear circular");
  const int64_t axis = c.axis();
  c.require(axis != 0, "axis is that of the batch");
  c.shape_is(1, with(c.shape(0), axis, any_length));
  const int64_t room = c.dim(0, axis) - c.dim(1, axis);
  c.require(room >= 0, "the update is longer than the cache");
  c.shape_is(2, {c.dim(0, 0)});
  c.known_entries_in(2, 0, c.text("mode") == "linear" ? room : unbounded);
}

void reverse_sequence(Call c) {
  const Dims axes = c.distinct_axes({c.integer("batch_axis"), c.integer("time_axis")}, c.rank(0));
  c.shape_is(1, {c.dim(0, axes[0])});
  c.known_entries_in(1, 0, c.dim(0, axes[1]));
}

void compress(Call c) {
  c.rank_in(0, 1);
  c.rank_is(1, 1);
  const int64_t length = c.has("axis") ? c.dim(0, c.axis()) : c.input(0).element_count();
  c.require(c.dim(1, 0) <= length, "condition is longer than the axis");
}

void unique(Call c) {
  if (c.has("axis")) c.axis();
  c.flags("sorted");
}

constexpr Rule indexing_table[] = {
    {"Gather", "plain index", gather},
    {"GatherElements", "plain index", gather_elements},
    {"GatherND", "plain index", gather_nd},
    {"ScatterElements", "plain index 0", scatter_elements},
    {"ScatterND", "plain index 0", scatter_nd},
    {"TensorScatter", "any 0 i64?", tensor_scatter},
    {"ReverseSequence", "plain index", reverse_sequence},
    {"NonZero", "plain"},
    {"Compress", "plain bool", compress},
    {"Unique", "plain", unique},
};

}  // namespace

Rules indexing_rules() { return indexing_table; }

}  // namespace opconform::lowering::checks
