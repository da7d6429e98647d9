// Sampling an image at positions that a tensor gives.
#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/common/window.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/sampling/stencil.hpp"
#include "core/ops/sampling/whole_pixels.hpp"

namespace opconform::sampling {
namespace {

Edge edge_of(const Call& call) {
  if (call.text("padding_mode") == "zeros") return Edge::zeros;
  if (call.text("padding_mode") == "border") return Edge::repeat;
  return call.flag("align_corners") ? Edge::mirror_centres : Edge::mirror_sides;
}

// The points of the grid, counted over all images. The output is not empty.
class Grid {
 public:
  explicit Grid(const Call& call)
      : arithmetic_(call.arithmetic),
        grid_(call.input(1)),
        aligned_(call.flag("align_corners")),
        filter_{call.text("mode") == "cubic"},
        x_(call.input(0).shape(), 1),
        y_(call.output_types[0].shape, 1) {
    for (const int64_t length : spatial_shape(call.input(0))) {
      axes_.push_back({length, edge_of(call)});
    }
  }

  int64_t points() const { return y_.outer * y_.inner; }
  int64_t channels() const { return y_.length; }
  int64_t rank() const { return std::ssize(axes_); }
  const PixelAxis& axis(int64_t a) const { return axes_[a]; }
  const Filter& filter() const { return filter_; }
  int64_t image(int64_t point) const { return point / y_.inner; }
  int64_t plane(int64_t point, int64_t c) const { return x_.flat(image(point), c, 0); }
  int64_t output(int64_t point, int64_t c) const {
    return y_.flat(image(point), c, point % y_.inner);
  }
  /// The grid lists the last axis first.
  int64_t entry(int64_t point, int64_t a) const { return (point + 1) * rank() - 1 - a; }
  /// The pixels that one unit of the grid spans.
  double unit(int64_t a) const {
    return static_cast<double>(axes_[a].length - (aligned_ ? 1 : 0)) / 2;
  }

  // Backends compute (g + 1) · unit - shift, or g · unit + centre. The error covers both.
  Bounded position(int64_t point, int64_t a) const {
    const double g = grid_[entry(point, a)];
    const double x = (g + 1) * unit(a) - (aligned_ ? 0 : 0.5);
    const auto length = static_cast<double>(axes_[a].length);
    bool exact = !axes_[a].mirrors() || (x >= 0 && x <= length - 1);
    for (const double step : {g, g + 1, g * unit(a), (g + 1) * unit(a), x}) {
      exact = exact && held(arithmetic_, step).error == 0;
    }
    const Arithmetic& arithmetic = of_positions(arithmetic_);
    if (exact) return {x, 0, &arithmetic};
    double roundings = 2 * (std::abs(g) + 1) * unit(a) + std::abs(x);
    if (axes_[a].mirrors()) roundings += 2 * (std::abs(x) + length);
    return {x, roundings * arithmetic.u() + operand(arithmetic, g).error * unit(a), &arithmetic};
  }

  /// With `replacement` in place of the stencil of the axis `replaced`.
  Stencil stencil(int64_t point, int64_t replaced = -1, const Stencil& replacement = {}) const {
    Stencil all;
    for (int64_t a = 0; a < rank(); ++a) {
      Stencil own = a == replaced ? replacement
                                  : stencil_at(arithmetic_, position(point, a), axes_[a], filter_);
      all = a == 0 ? std::move(own) : combine(arithmetic_, all, own, axes_[a].length);
    }
    return all;
  }

  /// Empty if the position is lost.
  Candidates nearest(int64_t point) const {
    Candidates all{0};
    for (int64_t a = 0; a < rank(); ++a) {
      const Bounded x = axes_[a].bring_near(position(point, a), 1);
      if (is_lost(x)) return {};
      const Candidates own = axes_[a].nearest(x, [](double v) { return std::nearbyint(v); });
      all = combine(all, own, axes_[a].length);
    }
    return all;
  }

 private:
  const Arithmetic& arithmetic_;
  const Tensor& grid_;
  bool aligned_;
  Filter filter_;
  AxisSplit x_;
  AxisSplit y_;
  std::vector<PixelAxis> axes_;
};

struct Nearest {
  explicit Nearest(const Grid& grid) : selection(grid.points() * grid.channels()) {
    for (int64_t point = 0; point < grid.points(); ++point) {
      Candidates pixels = grid.nearest(point);
      if (pixels.empty()) {
        lost_points.push_back(point);
        pixels.push_back(no_source);
      }
      for (int64_t c = 0; c < grid.channels(); ++c) {
        selection.set(grid.output(point, c), pixels, grid.plane(point, c));
      }
    }
  }

  CandidateTable selection;
  std::vector<int64_t> lost_points;
};

void grid_sample_forward(const Call& call, Expectation& y) {
  if (y[0].size() == 0) return;
  const Grid grid(call);
  if (call.text("mode") == "nearest") {
    const Nearest nearest(grid);
    set_selected(nearest.selection, call.input(0), 0, y[0]);
    for (const int64_t point : nearest.lost_points) {
      for (int64_t c = 0; c < grid.channels(); ++c)
        y[0].waive(grid.output(point, c), Waiver::ill_conditioned);
    }
    return;
  }
  const std::vector<Bounded> x = read_all(call, call.input(0));
  for (int64_t point = 0; point < grid.points(); ++point) {
    const Stencil stencil = grid.stencil(point);
    for (int64_t c = 0; c < grid.channels(); ++c) {
      const Bounded pixel = interpolate(call.arithmetic, stencil, &x[grid.plane(point, c)]);
      if (call.input(0).is_floating()) {
        y[0].set(grid.output(point, c), pixel);
      } else {
        set_truncated(y[0], grid.output(point, c), pixel);
      }
    }
  }
}

// ---- Gradients

// The derivative of the linear stencil by x. At a pixel it is PyTorch's: that of the cell after the
// mirrored position, and 0 at an end that is repeated or mirrored.
Stencil linear_slope(double x, const PixelAxis& axis) {
  const auto last = static_cast<double>(axis.length - 1);
  double slope = 1;
  if (axis.mirrors()) {
    const double mirror = axis.edge == Edge::mirror_sides ? -0.5 : 0;
    const double phase = std::remainder(x - mirror, static_cast<double>(axis.period()));
    slope = phase < 0 ? -1 : 1;
    x = mirror + std::abs(phase);
  }
  if (axis.edge != Edge::zeros && (x <= 0 || x >= last)) {
    slope = 0;
    x = std::clamp(x, 0.0, last);
  }
  const auto cell = static_cast<int64_t>(std::floor(x));
  return {{axis.pixel(cell), -slope}, {axis.pixel(cell + 1), slope}};
}

class GridGradient {
 public:
  GridGradient(const Call& call, const Grid& grid, const Tensor& dy)
      : call_(call), grid_(grid), dy_(dy), x_(read_all(call, call.input(0))) {}

  void set(int64_t point, int64_t a, Expected& gradient) const {
    const int64_t i = grid_.entry(point, a);
    const PixelAxis& axis = grid_.axis(a);
    const Bounded x = axis.bring_near(grid_.position(point, a), 2);
    if (grid_.filter().is_cubic) {
      gradient.set(i, along(point, a, cubic_slope_at(call_.arithmetic, x, axis, grid_.filter())));
      return;
    }
    if (is_lost(x) || x.error >= 0.5) {
      gradient.waive(i, std::isfinite(x.value) ? Waiver::ill_conditioned : Waiver::non_finite);
      return;
    }
    gradient.set(i, along(point, a, linear_slope(x.value, axis)));
    const double kink = std::round(x.value);
    if (std::abs(x.value - kink) > x.error) return;
    const Bounded left = along(point, a, linear_slope(kink - 0.25, axis));
    const Bounded right = along(point, a, linear_slope(kink + 0.25, axis));
    accept_slopes(gradient, i, left, right, x.error > 0);
  }

 private:
  Bounded along(int64_t point, int64_t a, const Stencil& slope) const {
    const Stencil stencil = grid_.stencil(point, a, slope);
    const Bounded total = sum(call_.arithmetic, grid_.channels(), [&](int64_t c) {
      const Bounded difference = interpolate(call_.arithmetic, stencil, &x_[grid_.plane(point, c)]);
      return call_.read(dy_[grid_.output(point, c)]) * difference;
    });
    // The gradient of an infinity is one or NaN, with the order of the sums.
    const Bounded gradient = total * grid_.unit(a);
    if (!std::isfinite(total.value)) return waive(gradient, Waiver::non_finite);
    return waive_if(may_overflow_on_the_way(point, stencil), gradient, Waiver::overflow);
  }

  // A kernel may multiply the pixels by dy before it weights them.
  bool may_overflow_on_the_way(int64_t point, const Stencil& stencil) const {
    double reach = 0;
    for (int64_t c = 0; c < grid_.channels(); ++c) {
      const double factor = std::max(std::abs(dy_[grid_.output(point, c)]), 1.0);
      for (const Weight& weight : stencil) {
        if (weight.pixel != no_source)
          reach += factor * std::abs(x_[grid_.plane(point, c) + weight.pixel].value);
      }
    }
    return reach > call_.arithmetic.compute.max();
  }

  const Call& call_;
  const Grid& grid_;
  const Tensor& dy_;
  std::vector<Bounded> x_;
};

// Returns the points whose position is lost.
std::vector<int64_t> set_image_gradient(const Call& call, const Grid& grid, const Tensor& dy,
                                        Expectation& dx) {
  if (call.text("mode") == "nearest") {
    Nearest nearest(grid);
    set_selected_gradient(call, nearest.selection, Doubt::rounding, dy, dx);
    return std::move(nearest.lost_points);
  }
  std::vector<int64_t> lost_points;
  dx[0].set_all(sums(call.arithmetic, dx[0].size(), [&](const auto& add) {
    lost_points.clear();
    for (int64_t point = 0; point < grid.points(); ++point) {
      const Stencil stencil = grid.stencil(point);
      if (stencil.empty()) lost_points.push_back(point);
      for (int64_t c = 0; c < grid.channels(); ++c) {
        const Bounded g = call.read(dy[grid.output(point, c)]);
        const int64_t plane = grid.plane(point, c);
        for (const Weight& weight : stencil) {
          if (weight.pixel != no_source) add(plane + weight.pixel, weighted(weight, g));
        }
      }
    }
  }));
  return lost_points;
}

void grid_sample_backward(const Call& call, const Operands& dy, Expectation& dx) {
  if (!call.input(0).is_floating() || dy[0]->size() == 0) return;
  const Grid grid(call);
  int64_t last_image = -1;
  for (const int64_t point : set_image_gradient(call, grid, *dy[0], dx)) {
    if (grid.image(point) != last_image) leave_image_undefined(dx[0], grid.image(point));
    last_image = grid.image(point);
    dx.balances.clear();
  }
  if (call.text("mode") == "nearest") return;
  const GridGradient gradient(call, grid, *dy[0]);
  for (int64_t point = 0; point < grid.points(); ++point) {
    for (int64_t a = 0; a < grid.rank(); ++a) gradient.set(point, a, dx[1]);
  }
}

// ---- The op

Violation check_grid(const Call& call) {
  const Tensor& x = call.input(0);
  const Tensor& grid = call.input(1);
  const bool fits =
      grid.rank() == x.rank() && grid.dim(0) == x.dim(0) && grid.dim(-1) == x.rank() - 2;
  return unless(fits, "X is {}, and grid is {}", to_string(x.shape()), to_string(grid.shape()));
}

std::vector<TensorType> infer_grid_sample(const Call& call) {
  const Tensor& x = call.input(0);
  const Shape points = slice(call.input(1).shape(), 1, x.rank() - 1);
  return {{x.dtype(), concatenate({x.dim(0), x.dim(1)}, points)}};
}

void draw_grid_sample(Draw& draw) {
  const bool floating = is_floating(draw.next_dtype());
  if (draw.next_dtype() == DType::boolean) draw.attribute("mode", "nearest");
  draw.flags_and_choices();
  const int64_t rank = draw.pick({1, 2, 2, 2, 2, 3, 3});
  const int64_t batch = draw.chance(0.03) ? 0 : draw.integer(1, 2);
  const int64_t channels = rank == 3 ? draw.integer(1, 2) : draw.integer(1, 5);
  draw.input(concatenate({batch, channels}, draw.integers(rank, 1, 14 / rank)),
             floating ? Range{} : Range{-100, 100});
  const Shape points = concatenate({batch}, draw.integers(rank, 1, 9 / rank));
  const double reach = draw.pick({1.0, 1.3, 1.3, 3.5});
  Tensor grid({DType::float64, concatenate(points, {rank})});
  // Quarters land on pixels, between them and on the borders.
  const bool quarters = draw.chance(0.2);
  for (int64_t i = 0; i < grid.size(); ++i) {
    const double g = draw.real(-reach, reach);
    grid.set(i, quarters ? std::round(4 * g) / 4 : g);
  }
  draw.input_tensor(share(std::move(grid)));
}

Op grid_sample() {
  return {
      .name = "GridSample",
      .family = "Sampling",
      .summary =
          "Samples X [N, C, ...], with r spatial axes, at the points of grid [N, ..., r]. A point "
          "lists the last axis first. -1 and 1 are the outer sides of the end pixels, or their "
          "centres with align_corners.",
      .conventions =
          "nearest rounds a tie to even. cubic has a = -0.75, and pads pixel by pixel as PyTorch "
          "does. On a pixel the linear gradient of grid has a kink; by convention it is the slope "
          "after the pixel, or 0 at a border. A point that is not finite is not judged, nor is the "
          "gradient of its image. NaN and infinities in X are as in Resize. Interpolated integers "
          "are truncated, and not judged outside their type's range.",
      .allowance =
          "As for Resize: the error of the position reaches the choice of the nearest pixel, and "
          "the weights of the others. The gradients are sums of such weights or of their slopes.",
      .leniencies = {Leniency::cubic_horner},
      .inputs = {input("X", types::any).differentiable(),
                 input("grid", types::floating).differentiable()},
      .outputs = {{"Y"}},
      .attributes = {flag_attribute("align_corners", false),
                     choice_attribute("mode", {"linear", "nearest", "cubic"}),
                     choice_attribute("padding_mode", {"zeros", "border", "reflection"})},
      .constraints = {rank_between(0, "X", 3, 5),
                      image_not_empty(),
                      {"grid",
                       "grid has the rank and batch of X, and a coordinate for each spatial axis",
                       check_grid},
                      interpolates_only_numbers()},
      .infer = infer_grid_sample,
      .forward = grid_sample_forward,
      .backward = grid_sample_backward,
      .draw = draw_grid_sample,
      .revisions = {interpolated_integers()},
  };
}

}  // namespace

void add_grid_sample_ops(std::vector<Op>& ops) { ops.push_back(grid_sample()); }

}  // namespace opconform::sampling
