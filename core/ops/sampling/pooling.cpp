// The largest value, the mean or a norm under a sliding window, or over a whole plane.
#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/common/powers.hpp"
#include "core/ops/common/window.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/conventions.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/sampling/candidates.hpp"

namespace opconform::sampling {
namespace {

// The global pools have no attributes: their window is the plane.
Window window_of(const Call& call) {
  if (call.has("kernel_shape")) return sliding_window(call);
  Window window;
  for (const int64_t length : spatial_shape(call.input(0))) {
    window.axes.push_back({.input = length, .kernel = length});
  }
  return window;
}

// The window of one output element.
struct Pool {
  int64_t source(const Tap& tap) const { return plane_start + tap.input; }

  int64_t output;
  int64_t plane_start;
  const std::vector<Tap>& taps;
  double divisor;
};

// The kernel positions inside the padded input. With ceil_mode a window may reach past that.
double padded_size(const Window& window, int64_t position) {
  const Index at = coordinates(window.extents(&WindowAxis::output), position);
  double size = 1;
  for (size_t i = 0; i < at.size(); ++i) {
    const WindowAxis& axis = window.axes[i];
    const int64_t room = axis.input + axis.pad_after - axis.start(at[i]);
    size *= static_cast<double>(std::min(axis.kernel, (room - 1) / axis.dilation + 1));
  }
  return size;
}

template <typename Visit>
void for_each_pool(const Call& call, const Visit& visit) {
  const Window window = window_of(call);
  const int64_t planes = call.input(0).dim(0) * call.input(0).dim(1);
  const int64_t plane_size = window.count(&WindowAxis::input);
  const int64_t positions = planes == 0 ? 0 : window.count(&WindowAxis::output);
  const bool counts_padding = call.has("count_include_pad") && call.flag("count_include_pad");
  for (int64_t position = 0; position < positions; ++position) {
    const std::vector<Tap> taps = window.taps_of_output(position);
    const double divisor =
        counts_padding ? padded_size(window, position) : static_cast<double>(taps.size());
    for (int64_t plane = 0; plane < planes; ++plane) {
      visit(Pool{plane * positions + position, plane * plane_size, taps, divisor});
    }
  }
}

// The formula for SAME padding gives less than 0 where the stride is longer than the window. Taken
// as it stands it moves the windows inward, and libraries halve an odd amount either way.
std::vector<Call> with_negative_padding(const Call& call) {
  if (!call.has("auto_pad") || !call.text("auto_pad").starts_with("SAME")) return {};
  const std::vector<WindowAxis> axes = sliding_window(call).axes;
  std::vector<Call> calls;
  for (const int64_t odd_one : {0, 1, 2}) {
    Shape pads(2 * axes.size());
    for (size_t a = 0; a < axes.size(); ++a) {
      const WindowAxis& axis = axes[a];
      const int64_t total = (axis.output - 1) * axis.stride + axis.span() - axis.input;
      pads[a] = total < 0 ? std::min<int64_t>((total - 1 + odd_one) / 2, 0) : axis.pad_before;
      pads[a + axes.size()] = total - pads[a];
      if (axis.output == 0) return {};
    }
    if (std::ranges::min(pads) >= 0) return {};
    Call& moved = calls.emplace_back(call);
    moved.attributes["auto_pad"] = std::string("NOTSET");
    moved.attributes["ceil_mode"] = int64_t{0};
    moved.attributes["pads"] = pads;
  }
  return calls;
}

Op with_same_padding_departures(Op op) {
  op.forward = [forward = op.forward](const Call& call, Expectation& y) {
    evaluate_with_others(Convention::same_padding_floor, call, with_negative_padding(call), forward,
                         y);
  };
  op.backward = [backward = op.backward](const Call& call, const Operands& dy, Expectation& dx) {
    const auto formula = [&](const Call& one, Expectation& own) { backward(one, dy, own); };
    evaluate_with_others(Convention::same_padding_floor, call, with_negative_padding(call), formula,
                         dx);
  };
  return op;
}

std::vector<TensorType> infer_pool(const Call& call) {
  const Tensor& x = call.input(0);
  const Shape shape =
      concatenate({x.dim(0), x.dim(1)}, window_of(call).extents(&WindowAxis::output));
  std::vector<TensorType> types{{x.dtype(), shape}};
  if (call.op->outputs.size() > 1) types.push_back({DType::int64, shape});
  return types;
}

std::vector<AttributeSpec> pool_attributes(AttributeSpec own) {
  std::vector<AttributeSpec> attributes = window_attributes();
  attributes.push_back(required_attribute("kernel_shape", AttributeKind::integers));
  attributes.push_back(flag_attribute("ceil_mode", false));
  attributes.push_back(std::move(own));
  return attributes;
}

std::vector<Constraint> pool_constraints() {
  std::vector<Constraint> constraints = window_constraints();
  constraints.insert(constraints.begin(), rank_at_least(0, "X", 3));
  constraints.push_back(
      {"kernel_shape", "the kernel is no larger than a tensor may be",
       [](const Call& call) { return shape_problem(call.integers("kernel_shape")); }});
  constraints.push_back(window_fits());
  return constraints;
}

// Few different values make ties.
void draw_planes(Draw& draw, const Shape& plane) {
  const int64_t batch = draw.chance(0.03) ? 0 : draw.integer(1, 2);
  const int64_t channels = element_count(plane) <= 60 ? draw.extent() : draw.integer(1, 3);
  const Shape shape = concatenate({batch, channels}, plane);
  if (!is_floating(draw.next_dtype())) {
    draw.input(shape, {-128, 255});
  } else if (draw.chance(0.15)) {
    draw.input_of(shape, draw.integers(element_count(shape), -2, 1));
  } else {
    draw.input(shape, {-2, draw.chance(0.2) ? -0.5 : 2});
  }
}

void draw_pool(Draw& draw) {
  Window window = draw_window(draw);
  const std::string auto_pad = draw_auto_pad(draw);
  for (WindowAxis& axis : window.axes) {
    // Most libraries refuse padding as wide as the kernel.
    axis.pad_before = std::min(axis.pad_before, axis.kernel - 1);
    axis.pad_after = std::min(axis.pad_after, axis.kernel - 1);
  }
  draw_window_attributes(draw, window, auto_pad);
  draw.attribute("kernel_shape", window.extents(&WindowAxis::kernel));
  if (auto_pad != "NOTSET") draw.attribute("ceil_mode", 0);
  draw.flags_and_choices();
  draw_planes(draw, window.extents(&WindowAxis::input));
}

void draw_global_pool(Draw& draw) { draw_planes(draw, draw.shape(1, 3, 1)); }

// ---- Largest

// The first of the largest elements comes first, or the last NaN, as in PyTorch.
CandidateTable largest_of(const Call& call) {
  const Tensor& x = call.input(0);
  CandidateTable selection(element_count(call.output_types[0].shape));
  Candidates tied;
  for_each_pool(call, [&](const Pool& pool) {
    tied.assign(1, no_source);
    for (const Tap& tap : pool.taps) {
      const int64_t j = pool.source(tap);
      if (tied[0] == no_source || x[j] > x[tied[0]] ||
          (std::isnan(x[j]) && !std::isnan(x[tied[0]]))) {
        tied.assign(1, j);
      } else if (x[j] == x[tied[0]] || std::isnan(x[j])) {
        tied.push_back(j);
        if (std::isnan(x[j])) std::swap(tied.front(), tied.back());
      }
    }
    selection.set(pool.output, tied);
  });
  return selection;
}

// The same element, counted with the spatial axes in column-major order.
int64_t column_major(const Shape& plane, int64_t flat) {
  const int64_t within = flat % element_count(plane);
  const Index at = coordinates(plane, within);
  return flat - within + flat_index({plane.rbegin(), plane.rend()}, {at.rbegin(), at.rend()});
}

void set_indices(const Call& call, const CandidateTable& selection, Expected& indices) {
  const Shape plane = spatial_shape(call.input(0));
  const bool reversed = call.flag("storage_order");
  const auto index = [&](int64_t j) { return reversed ? column_major(plane, j) : j; };
  for (int64_t i = 0; i < selection.size(); ++i) {
    if (selection[i][0] == no_source) {
      indices.waive(i, Waiver::undefined);
      continue;
    }
    indices.set_integer(i, index(selection[i][0]));
    const bool is_nan = std::isnan(call.input(0)[selection[i][0]]);
    for (const int64_t other : selection[i].subspan(1)) {
      const auto answer = static_cast<double>(index(other));
      if (is_nan) indices.accept_subgradients(i, answer, answer, std::nullopt);
      indices.depart(Convention::index_at_tie, i, answer);
    }
  }
}

// Calls visit(output element, its sources) for each window that holds a NaN.
template <typename Visit>
void for_each_nan_pool(const Call& call, const Visit& visit) {
  const Tensor& x = call.input(0);
  if (std::ranges::none_of(x.reals(), [](double value) { return std::isnan(value); })) return;
  for_each_pool(call, [&](const Pool& pool) {
    Candidates sources;
    for (const Tap& tap : pool.taps) sources.push_back(pool.source(tap));
    if (std::ranges::any_of(sources, [&](int64_t j) { return std::isnan(x[j]); }))
      visit(pool.output, sources);
  });
}

void pass_nan_over(const Call& call, Expectation& y) {
  const Shape plane = spatial_shape(call.input(0));
  for_each_nan_pool(call, [&](int64_t i, const Candidates& sources) {
    std::vector<double> values;
    std::vector<double> indices;
    for (const int64_t j : sources) {
      values.push_back(call.input(0)[j]);
      const bool reversed = call.wants_output(1) && call.flag("storage_order");
      indices.push_back(static_cast<double>(reversed ? column_major(plane, j) : j));
    }
    depart_from_nan(std::move(values), -1, i, y[0]);
    if (call.wants_output(1))
      depart_to_any(Convention::nan_in_extremes, std::move(indices), i, y[1]);
  });
}

void max_backward(const Call& call, const Operands& dy, Expectation& dx) {
  CandidateTable selection = largest_of(call);
  Expectation passed_over = dx;
  set_selected_gradient(call, selection, Doubt::tie, *dy[0], dx);
  bool holds_nan = false;
  for_each_nan_pool(call, [&](int64_t i, Candidates sources) {
    sources.push_back(no_source);
    selection.set(i, sources);
    holds_nan = true;
  });
  if (!holds_nan) return;
  set_selected_gradient(call, selection, Doubt::tie, *dy[0], passed_over);
  depart_to(Convention::nan_in_extremes, passed_over, dx);
}

void max_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const CandidateTable selection = largest_of(call);
  for (int64_t i = 0; i < selection.size(); ++i) {
    const int64_t source = selection[i][0];
    if (source == no_source) {
      y[0].waive(i, Waiver::undefined);
    } else if (x.is_floating()) {
      y[0].set_exact(i, x[source]);
    } else {
      y[0].copy(i, x, source);
    }
  }
  if (call.wants_output(1)) set_indices(call, selection, y[1]);
  pass_nan_over(call, y);
}

Op largest(Op op) {
  op.family = "Sampling";
  op.conventions +=
      "NaN is passed on. Tied elements may share their gradient in any way; by convention the "
      "first takes it, or the last NaN. A window with no element of X is not judged.";
  op.allowance = "None. Where windows overlap, the gradient is a sum.";
  op.infer = infer_pool;
  op.forward = max_forward;
  op.backward = max_backward;
  return op;
}

Op max_pool() {
  return largest({
      .name = "MaxPool",
      .summary =
          "The largest element of X [N, C, ...] under a sliding window; padding is left out. "
          "Indices gives its flat position in all of X, with the spatial axes in column-major "
          "order if storage_order is 1.",
      .conventions =
          "ceil_mode adds a last, partial window unless that would start past X, and has no "
          "effect with auto_pad. Indices names the first of tied elements, and any of several "
          "NaNs. ",
      .inputs = {input("X", types::floating | TypeSet{DType::int8, DType::uint8}).differentiable()},
      .outputs = {{"Y"}, {.name = "Indices", .is_optional = true}},
      .attributes = pool_attributes(flag_attribute("storage_order", false)),
      .constraints = pool_constraints(),
      .draw =
          [](Draw& draw) {
            draw_pool(draw);
            if (draw.chance(0.4)) draw.outputs(2);
          },
  });
}

Op global_max_pool() {
  return largest({
      .name = "GlobalMaxPool",
      .summary = "The largest element of each plane of X [N, C, ...]. The spatial axes become 1.",
      .inputs = {input("X", types::floating).differentiable()},
      .outputs = {{"Y"}},
      .constraints = {rank_at_least(0, "X", 3)},
      .draw = draw_global_pool,
  });
}

// ---- Mean

void mean_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  for_each_pool(call, [&](const Pool& pool) {
    const Bounded total = sum(call.arithmetic, std::ssize(pool.taps),
                              [&](int64_t k) { return x[pool.source(pool.taps[k])]; });
    y[0].set(pool.output, total / pool.divisor);
    if (pool.divisor == 0) y[0].waive(pool.output, Waiver::undefined);
  });
}

void mean_backward(const Call& call, const Operands& dy, Expectation& dx) {
  dx[0].set_all(sums(call.arithmetic, dx[0].size(), [&](const auto& add) {
    for_each_pool(call, [&](const Pool& pool) {
      const Bounded share = call.read((*dy[0])[pool.output]) / pool.divisor;
      for (const Tap& tap : pool.taps) add(pool.source(tap), share);
    });
  }));
}

Op averaging(Op op) {
  op.family = "Sampling";
  op.conventions += "The mean of no elements is not judged.";
  op.allowance = "A sum and a division. The gradient is a sum of quotients.";
  op.inputs = {input("X", types::floating).differentiable()};
  op.outputs = {{"Y"}};
  op.infer = infer_pool;
  op.forward = mean_forward;
  op.backward = mean_backward;
  return op;
}

Op average_pool() {
  return averaging({
      .name = "AveragePool",
      .summary =
          "The mean of X [N, C, ...] under a sliding window. With count_include_pad, the padding "
          "counts as zeros.",
      .conventions =
          "ceil_mode is as in MaxPool. The part of a window that reaches past the padding is never "
          "counted. ",
      .attributes = pool_attributes(flag_attribute("count_include_pad", false)),
      .constraints = pool_constraints(),
      .draw = draw_pool,
  });
}

Op global_average_pool() {
  return averaging({
      .name = "GlobalAveragePool",
      .summary = "The mean of each plane of X [N, C, ...]. The spatial axes become 1.",
      .constraints = {rank_at_least(0, "X", 3)},
      .draw = draw_global_pool,
  });
}

// ---- Norm

Bounded pool_norm(const Call& call, const Pool& pool) {
  std::vector<Bounded> x;
  for (const Tap& tap : pool.taps) x.push_back(call.read(call.input(0)[pool.source(tap)]));
  return lp_norm(call.arithmetic, x, call.integer("p"));
}

void norm_pool_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const int64_t p = call.integer("p");
  dx[0].set_all(sums(call.arithmetic, dx[0].size(), [&](const auto& add) {
    for_each_pool(call, [&](const Pool& pool) {
      const Bounded norm = stored(pool_norm(call, pool));
      const Bounded incoming = call.read((*dy[0])[pool.output]);
      for (const Tap& tap : pool.taps) {
        const Bounded x = call.read(call.input(0)[pool.source(tap)]);
        add(pool.source(tap), incoming * lp_norm_slope(x, norm, p));
      }
    });
  }));
}

Op taking_norms(Op op) {
  op.family = "Sampling";
  op.conventions += "At a window of zeros, or with p = 1 at any zero, every subgradient passes.";
  op.allowance =
      "A sum of powers and a root. The gradient is a sum of dy·(|x| / y)^(p - 1), from the stored "
      "y.";
  op.inputs = {input("X", types::floating).differentiable()};
  op.outputs = {{"Y"}};
  op.constraints.push_back(at_least("p", 1));
  op.infer = infer_pool;
  op.forward = [](const Call& call, Expectation& y) {
    for_each_pool(call, [&](const Pool& pool) { y[0].set(pool.output, pool_norm(call, pool)); });
  };
  op.backward = norm_pool_backward;
  op.draw = [planes = op.draw](Draw& draw) {
    if (draw.chance(0.7)) draw.attribute("p", draw.integer(1, 4));
    planes(draw);
  };
  return op;
}

Op lp_pool() {
  return taking_norms({
      .name = "LpPool",
      .summary = "(Σ |x|^p)^(1/p) of X [N, C, ...] under a sliding window, padded with zeros.",
      .conventions = "ceil_mode is as in MaxPool. ",
      .attributes = pool_attributes(attribute("p", 2)),
      .constraints = pool_constraints(),
      .draw = draw_pool,
  });
}

Op global_lp_pool() {
  return taking_norms({
      .name = "GlobalLpPool",
      .summary = "(Σ |x|^p)^(1/p) of each plane of X [N, C, ...]. The spatial axes become 1.",
      .attributes = {attribute("p", 2)},
      .constraints = {rank_at_least(0, "X", 3)},
      .draw = draw_global_pool,
  });
}

}  // namespace

void add_pooling_ops(std::vector<Op>& ops) {
  ops.push_back(with_same_padding_departures(max_pool()));
  ops.push_back(with_same_padding_departures(average_pool()));
  ops.push_back(global_average_pool());
  ops.push_back(global_max_pool());
  ops.push_back(with_same_padding_departures(lp_pool()));
  ops.push_back(global_lp_pool());
}

}  // namespace opconform::sampling
