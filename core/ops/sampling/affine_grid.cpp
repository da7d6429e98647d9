// AffineGrid: the points that GridSample takes, for an affine map.
#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/sampling/coordinate.hpp"

namespace opconform::sampling {
namespace {

Shape lattice_shape(const Call& call) {
  return slice(call.input(1).integers(), 2, call.input(1).size());
}

// The pixels from -1 to 1, each as its coordinates with the last axis first, and then a 1.
std::vector<Bounded> lattice_points(const Call& call) {
  const Shape shape = lattice_shape(call);
  const bool aligned = call.flag("align_corners");
  // It is a difference from -1 or from 1, so the error is absolute.
  const double error = 6 * std::max(call.arithmetic.u(), of_positions(call.arithmetic).u());
  std::vector<Bounded> points;
  for_each_index(shape, [&](const Index& at, int64_t) {
    for (size_t axis = shape.size(); axis-- > 0;) {
      const auto span = static_cast<double>(shape[axis] - (aligned ? 1 : 0));
      const auto from_centre = static_cast<double>(2 * at[axis] + 1 - shape[axis]);
      const Bounded x{span == 0 ? 0 : from_centre / span, error, &call.arithmetic};
      points.push_back(waive_if(span == 0, x, Waiver::undefined));
    }
    points.emplace_back(1, 0, &call.arithmetic);
  });
  return points;
}

void affine_grid_forward(const Call& call, Expectation& y) {
  if (y[0].size() == 0) return;
  const Tensor& theta = call.input(0);
  const int64_t rank = theta.dim(1);
  const int64_t count = element_count(lattice_shape(call));
  const std::vector<Bounded> points = lattice_points(call);
  for (int64_t i = 0; i < y[0].size(); ++i) {
    const int64_t row = i / (count * rank) * rank + i % rank;
    const int64_t point = i / rank % count;
    y[0].set(i, sum(call.arithmetic, rank + 1, [&](int64_t k) {
               return call.read(theta[row * (rank + 1) + k]) * points[point * (rank + 1) + k];
             }));
  }
}

void affine_grid_backward(const Call& call, const Operands& dy, Expectation& dx) {
  if (dy[0]->size() == 0) return;
  const int64_t rank = call.input(0).dim(1);
  const int64_t count = element_count(lattice_shape(call));
  const std::vector<Bounded> points = lattice_points(call);
  for (int64_t i = 0; i < dx[0].size(); ++i) {
    const int64_t row = i / (rank + 1);
    Bounded total = sum(call.arithmetic, count, [&](int64_t point) {
      return call.read((*dy[0])[(row / rank * count + point) * rank + row % rank]) *
             points[point * (rank + 1) + i % (rank + 1)];
    });
    total.noise = 0;  // The lattice has the same errors in each image.
    dx[0].set(i, total);
  }
}

Violation check_affine_maps(const Call& call) {
  const Shape& theta = call.input(0).shape();
  return unless(theta.size() == 3 && (theta[1] == 2 || theta[1] == 3) && theta[2] == theta[1] + 1,
                "its shape is {}", to_string(theta));
}

Violation check_lattice_size(const Call& call) {
  const Tensor& theta = call.input(0);
  const Tensor& size = call.input(1);
  return unless(size.shape() == Shape{theta.dim(1) + 2} && size.integer(0) == theta.dim(0),
                "it is {}, and theta is {}", to_string(size.integers()), to_string(theta.shape()));
}

void draw_affine_grid(Draw& draw) {
  draw.flags_and_choices();
  const int64_t rank = draw.pick({2, 2, 3});
  const int64_t batch = draw.integer(1, 3);
  draw.input({batch, rank, rank + 1});
  const Shape planes{batch, draw.integer(1, 3)};
  draw.input_list(concatenate(planes, draw.integers(rank, draw.chance(0.1) ? 1 : 2, 18 / rank)));
}

}  // namespace

void add_affine_grid_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "AffineGrid",
      .family = "Sampling",
      .summary =
          "theta [N, r, r + 1] times each pixel (x, y, 1) or (x, y, z, 1) of an image of size [N, "
          "C, ...], as a grid [N, ..., r]. x is the last axis. -1 and 1 are the outer sides of the "
          "end pixels, or their centres with align_corners.",
      .conventions = "With align_corners, an image with an axis of one pixel is not judged.",
      .allowance = "A sum of products, with an absolute error of 6u in each coordinate.",
      .inputs = {input("theta", types::floating).differentiable(),
                 input("size", types::sizes).geometry()},
      .outputs = {{"grid"}},
      .attributes = {flag_attribute("align_corners", false)},
      .constraints = {{"theta", "theta is [N, 2, 3] or [N, 3, 4]", check_affine_maps},
                      {"size", "size lists N, C and a length for each row of theta",
                       check_lattice_size},
                      entries_at_least(1, "size", 0)},
      .infer =
          [](const Call& call) {
            const Tensor& theta = call.input(0);
            const Shape points = concatenate({theta.dim(0)}, lattice_shape(call));
            return moved_to(call, concatenate(points, {theta.dim(1)}));
          },
      .forward = affine_grid_forward,
      .backward = affine_grid_backward,
      .draw = draw_affine_grid,
  });
}

}  // namespace opconform::sampling
