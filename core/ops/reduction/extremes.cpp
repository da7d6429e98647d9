// Reductions that compare: the largest and smallest elements, and where they are.
#include <algorithm>
#include <numeric>

#include "core/numerics/sum.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/conventions.hpp"
#include "core/ops/families.hpp"
#include "core/ops/reduction/reduce_axes.hpp"

namespace opconform::reduction {
namespace {

enum class End { smallest, largest };

bool is_nan(const Slice& x, int64_t k) { return x.tensor().is_floating() && std::isnan(x[k]); }

// Whether element a is strictly nearer to that end than element b. NaN is above every number.
bool beats(End end, const Slice& x, int64_t a, int64_t b) {
  if (end == End::smallest) std::swap(a, b);
  if (x.tensor().is_floating()) return x[a] > x[b] || (std::isnan(x[a]) && !std::isnan(x[b]));
  if (x.tensor().dtype() != DType::uint64) return x.integer(a) > x.integer(b);
  return static_cast<uint64_t>(x.integer(a)) > static_cast<uint64_t>(x.integer(b));
}

// The position of the extreme of a slice that is not empty. NaN wins at both ends.
int64_t winner(End end, const Slice& x, bool last_of_ties = false) {
  int64_t best = last_of_ties ? x.size() - 1 : 0;
  for (int64_t step = 1; step < x.size() && !is_nan(x, best); ++step) {
    const int64_t k = last_of_ties ? x.size() - 1 - step : step;
    if (is_nan(x, k) || beats(end, x, k, best)) best = k;
  }
  return best;
}

// Which of two equal zeros is selected is left open, so this is not a copy.
void select(const Slice& x, int64_t k, int64_t i, Expected& y) {
  x.tensor().is_floating() ? y.set_exact(i, x[k]) : y.set_integer(i, x.integer(k));
}

std::vector<double> values_of(const Slice& x) {
  std::vector<double> values(x.size());
  for (int64_t k = 0; k < x.size(); ++k) values[k] = x[k];
  return values;
}

bool holds_nan(const Slice& x) { return x.size() > 0 && is_nan(x, winner(End::largest, x)); }

// ---- ReduceMax, ReduceMin

void extreme_forward(End end, const Slice& x, int64_t i, Expected& y) {
  const DType dtype = x.tensor().dtype();
  if (x.size() > 0) {
    select(x, winner(end, x), i, y);
    if (std::isnan(y.values()[i]))
      depart_from_nan(values_of(x), end == End::largest ? -1 : 1, i, y);
  } else if (is_floating(dtype)) {
    y.set_exact(i, end == End::largest ? -infinity : infinity);
  } else {
    y.set_integer(i, end == End::largest ? lowest_integer(dtype)
                                         : static_cast<int64_t>(highest_integer(dtype)));
  }
}

void extreme_backward(End end, const Slice& x, const Bounded& dy, Expectation& dx) {
  const double extreme = x[winner(end, x)];
  Balance tie{.total = dy};
  for (int64_t k = 0; k < x.size(); ++k) {
    if (x[k] == extreme) tie.members.push_back({0, x.index(k)});
    // Backends select with a mask or multiply by it.
    const bool differs = std::isnan(extreme) || (x[k] != extreme && !std::isfinite(dy.value));
    if (differs) dx[0].waive(x.index(k), Waiver::non_finite);
  }
  if (tie.members.size() == 1) dx[0].set(tie.members[0].index, dy);
  if (tie.members.size() <= 1) return;

  const auto count = static_cast<double>(tie.members.size());
  const Bounded share = waive_if(!std::isfinite(dy.value), dy / count, Waiver::non_finite);
  for (const Balance::Member& member : tie.members) {
    dx[0].set(member.index, share);
    if (std::isfinite(dy.value))
      dx[0].accept_subgradients(member.index, 0, dy.value, Convention::gradient_at_tie);
  }
  if (std::isfinite(dy.value)) dx.balances.push_back(std::move(tie));
}

Op reduce_extreme(End end) {
  const bool largest = end == End::largest;
  return reducing_op(
      {.name = largest ? "ReduceMax" : "ReduceMin",
       .summary = largest ? "The largest x over axes." : "The smallest x over axes.",
       .conventions = fmt::format("NaN is passed on, and its gradient is not judged. An empty set "
                                  "gives {}, or that end of an integer type. Tied elements share "
                                  "the gradient equally.",
                                  largest ? "-inf" : "+inf"),
       .allowance = "None, but for the quotient that shares the gradient at a tie."},
      {.types = types::any,
       .range = {-3, 3},
       .forward = [=](const Call&, const Slice& x, int64_t i,
                      Expected& y) { extreme_forward(end, x, i, y); },
       .backward = [=](const Call&, const Slice& x, const Bounded& dy,
                       Expectation& dx) { extreme_backward(end, x, dy, dx); }});
}

// ---- ArgMax, ArgMin

Violation check_axis_not_empty(const Call& call) {
  const Tensor& data = call.input(0);
  return unless(data.dim(call.axis()) > 0, "the shape is {}, and the axis is {}",
                to_string(data.shape()), call.axis());
}

std::vector<TensorType> infer_position(const Call& call) {
  std::vector<bool> reduced(call.input(0).rank());
  reduced[call.axis()] = true;
  return {{DType::int64, reduced_shape(call.input(0).shape(), reduced, call.flag("keepdims"))}};
}

// A search that passes NaN over finds the extreme of the numbers, or never leaves a NaN.
std::vector<double> positions_beside_nan(End end, const Slice& x, bool last_of_ties) {
  std::vector<double> positions;
  std::optional<int64_t> best;
  for (int64_t k = 0; k < x.size(); ++k) {
    if (is_nan(x, k)) {
      positions.push_back(static_cast<double>(k));
    } else if (!best || beats(end, x, k, *best) || (last_of_ties && x[k] == x[*best])) {
      best = k;
    }
  }
  if (best) positions.push_back(static_cast<double>(*best));
  return positions;
}

void position_forward(End end, const Call& call, Expected& y) {
  const Slices rows(call.input(0).shape(), call.axis());
  const bool last = call.flag("select_last_index");
  for (int64_t i = 0; i < rows.count(); ++i) {
    const Slice x = rows.of(call.input(0), i);
    y.set_integer(i, winner(end, x, last));
    if (is_nan(x, y.values().integer(i)))
      depart_to_any(Convention::nan_in_ranking, positions_beside_nan(end, x, last), i, y);
  }
}

// Whole numbers at times, so that there are ties.
void draw_comparands(Draw& draw, const Shape& shape, double chance_of_ties) {
  if (draw.chance(chance_of_ties)) {
    draw.input_of(shape, draw.integers(element_count(shape), 0, 3));
  } else {
    draw.input(shape, {-9, 9});
  }
}

void draw_position(Draw& draw) {
  Shape shape = draw.shape(1);
  const int64_t axis = draw.axis(std::ssize(shape));
  int64_t& length = shape[from_end(axis, std::ssize(shape))];
  length = std::max<int64_t>(length, 1);
  draw.attribute("axis", axis);
  draw.flags_and_choices();
  draw_comparands(draw, shape, 0.4);
}

Op arg_extreme(End end) {
  const bool largest = end == End::largest;
  return {
      .name = largest ? "ArgMax" : "ArgMin",
      .family = "Reduction",
      .summary = fmt::format("The position of the {} element along axis.",
                             largest ? "largest" : "smallest"),
      .conventions =
          "NaN wins over every number. The first of tied positions wins, or the last if "
          "select_last_index is set. The two zeros are tied.",
      .allowance = "None: comparisons do not round.",
      .inputs = {input("data", types::numeric)},
      .outputs = {{"reduced"}},
      .attributes = {attribute("axis", 0), flag_attribute("keepdims", true),
                     flag_attribute("select_last_index", false)},
      .constraints = {axis_in_range(), {"data", "the axis is not empty", check_axis_not_empty}},
      .infer = infer_position,
      .forward = [=](const Call& call, Expectation& y) { position_forward(end, call, y[0]); },
      .draw = draw_position,
  };
}

// ---- Hardmax

void hardmax_forward(const Call& call, Expectation& y) {
  if (y[0].size() == 0) return;
  const Slices rows(call.input(0).shape(), call.axis());
  for (int64_t i = 0; i < rows.count(); ++i) {
    const Slice x = rows.of(call.input(0), i);
    const int64_t first = winner(End::largest, x, false);
    y[0].set_exact(x.index(first), 1);
    if (!is_nan(x, first)) continue;
    y[0].depart(Convention::nan_in_ranking, x.index(first), 0);
    for (const double other : positions_beside_nan(End::largest, x, false))
      y[0].depart(Convention::nan_in_ranking, x.index(static_cast<int64_t>(other)), 1);
  }
}

Op hardmax() {
  return {
      .name = "Hardmax",
      .family = "Activation",
      .summary = "1 at the first of the largest elements along axis, and 0 elsewhere.",
      .conventions = "The first NaN wins, as in ArgMax.",
      .allowance = "Exact.",
      .inputs = {input("input", types::floating)},
      .outputs = {{"output"}},
      .attributes = {attribute("axis", -1)},
      .constraints = {axis_in_range()},
      .infer =
          [](const Call& call) {
            return std::vector{TensorType{call.input(0).dtype(), call.input(0).shape()}};
          },
      .forward = hardmax_forward,
      .draw =
          [](Draw& draw) {
            const Shape shape = draw.shape(1);
            if (draw.chance(0.8)) draw.attribute("axis", draw.axis(std::ssize(shape)));
            draw_comparands(draw, shape, 0.4);
          },
  };
}

// ---- TopK

Violation check_k(const Call& call) {
  const int64_t k = call.input(1).integer(0);
  const int64_t length = call.input(0).dim(call.axis());
  return unless(k >= 0 && k <= length, "it is {}, and the axis has {} elements", k, length);
}

std::vector<TensorType> infer_top_k(const Call& call) {
  Shape shape = call.input(0).shape();
  shape[call.axis()] = call.input(1).integer(0);
  return {{call.input(0).dtype(), shape}, {DType::int64, shape}};
}

// Calls visit(row of X, the positions chosen from it in order, that row of `like_output`).
template <typename Visit>
void for_each_choice(const Call& call, const Tensor& like_output, const Visit& visit) {
  if (like_output.size() == 0) return;
  const End end = call.flag("largest") ? End::largest : End::smallest;
  const Slices rows(call.input(0).shape(), call.axis());
  const Slices output_rows(like_output.shape(), call.axis());
  for (int64_t i = 0; i < rows.count(); ++i) {
    const Slice x = rows.of(call.input(0), i);
    const Slice output = output_rows.of(like_output, i);
    Index order(x.size());
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + output.size(), order.end(),
                      [&](int64_t a, int64_t b) {
                        return beats(end, x, a, b) || (a < b && !beats(end, x, b, a));
                      });
    order.resize(output.size());
    visit(x, order, output);
  }
}

// The elements at `places` may hold their values in any order: each may have any of them, and
// their sum must stay. Long rows get one range for each element, since the pairs are too many.
void accept_any_order(const Call& call, const Index& places, size_t tensor, Expectation& result) {
  constexpr size_t longest_listed = 16;
  if (places.size() < 2) return;
  Expected& expected = result[tensor];
  std::vector<double> values;
  for (const int64_t place : places) values.push_back(expected.values()[place]);
  if (std::any_of(values.begin(), values.end(), [](double v) { return std::isnan(v); })) {
    for (const int64_t place : places) expected.waive(place, Waiver::non_finite);
    return;
  }
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  Arithmetic judge = call.arithmetic;
  judge.storage = judge.compute = fp64_format;
  const Bounded total = sum(judge, std::ssize(values), [&](int64_t k) { return values[k]; });
  Balance balance{.total = {total.value, total.error, &call.arithmetic}};
  for (const int64_t place : places) {
    balance.members.push_back({tensor, place});
    if (values.size() > longest_listed) {
      expected.also_accept(place, *low, *high);
    } else {
      for (const double value : values) expected.also_accept(place, value, value);
    }
  }
  if (std::isfinite(total.value)) result.balances.push_back(std::move(balance));
}

// NaN spoils the order that a sort relies on, and any element may then land in any place.
void depart_from_ranking(const Slice& x, const Index& places, Expectation& y) {
  std::vector<double> numbers = values_of(x);
  std::erase_if(numbers, [](double value) { return std::isnan(value); });
  const auto [low, high] = std::minmax_element(numbers.begin(), numbers.end());
  for (const int64_t place : places) {
    y[0].depart(Convention::nan_in_ranking, place, std::nan(""));
    if (!numbers.empty()) y[0].depart(Convention::nan_in_ranking, {place, *low, *high});
    y[1].depart(Convention::nan_in_ranking, {place, 0, static_cast<double>(x.size() - 1)});
  }
}

void top_k_forward(const Call& call, Expectation& y) {
  const bool sorted = call.flag("sorted");
  for_each_choice(call, y[1].values(), [&](const Slice& x, const Index& chosen, const Slice& row) {
    Index places(row.size());
    for (int64_t j = 0; j < row.size(); ++j) {
      places[j] = row.index(j);
      select(x, chosen[j], places[j], y[0]);
      y[1].set_integer(places[j], chosen[j]);
    }
    if (holds_nan(x)) depart_from_ranking(x, places, y);
    if (sorted) return;
    accept_any_order(call, places, 0, y);
    accept_any_order(call, places, 1, y);
  });
}

void top_k_backward(const Call& call, const Operands& dy, Expectation& dx) {
  if (!dx.has(0)) return;
  const bool sorted = call.flag("sorted");
  for_each_choice(call, *dy[0], [&](const Slice& x, const Index& chosen, const Slice& incoming) {
    Index places(incoming.size());
    for (int64_t j = 0; j < incoming.size(); ++j) {
      places[j] = x.index(chosen[j]);
      dx[0].set_exact(places[j], incoming[j]);
    }
    if (!sorted) accept_any_order(call, places, 0, dx);
    if (!holds_nan(x)) return;
    for (int64_t k = 0; k < x.size(); ++k)
      dx[0].release(x.index(k), Convention::nan_in_ranking, Waiver::non_finite);
  });
}

void draw_top_k(Draw& draw) {
  const Shape shape = draw.shape(1);
  const int64_t axis = draw.axis(std::ssize(shape));
  const int64_t length = shape[from_end(axis, std::ssize(shape))];
  draw.attribute("axis", axis);
  draw.attribute("sorted", draw.chance(0.8) ? 1 : 0);
  draw.flags_and_choices();
  draw_comparands(draw, shape, 0);
  draw.input_list({length == 0 || draw.chance(0.05) ? 0 : draw.integer(1, length)});
}

Op top_k() {
  return {
      .name = "TopK",
      .family = "Reduction",
      .summary = "The K largest or smallest elements along axis, best first, and their positions.",
      .conventions =
          "NaN is larger than every number. Of tied elements the first is chosen, and "
          "comes first. With sorted = 0 the chosen elements may come in any order.",
      .allowance = "None: comparisons do not round, and the gradient only moves dy.",
      .inputs = {input("X", types::numeric).differentiable(), input("K", types::index).geometry()},
      .outputs = {{"Values"}, {"Indices"}},
      .attributes = {attribute("axis", -1), flag_attribute("largest", true),
                     flag_attribute("sorted", true)},
      .constraints = {axis_in_range(),
                      one_element(1, "K"),
                      {"K", "K is in [0, length] of the axis", check_k}},
      .infer = infer_top_k,
      .forward = top_k_forward,
      .backward = top_k_backward,
      .draw = draw_top_k,
  };
}

}  // namespace

void add_extreme_ops(std::vector<Op>& ops) {
  for (const End end : {End::largest, End::smallest}) {
    ops.push_back(reduce_extreme(end));
    ops.push_back(arg_extreme(end));
  }
  ops.push_back(hardmax());
  ops.push_back(top_k());
}

}  // namespace opconform::reduction
