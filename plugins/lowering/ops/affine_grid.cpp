// AffineGrid.
#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

OutputTypes affine_grid_type(const CallView& call) {
  const sdk::TensorView theta = call.input(0);
  return shaped(call,
                join({{theta.dim(0)}, tail(host_integers(call.input(1)), 2), {theta.dim(1)}}));
}

/// Over the grid's shape: what column `column` of theta multiplies. The first is for the last axis.
Expr homogeneous_coordinate(const Context& c, const Dims& grid, int64_t column) {
  const int64_t axis = grid.back() - column;
  if (axis == 0) return 1;
  const int64_t steps = grid[axis] - (flag(c.call(), "align_corners") ? 1 : 0);
  if (steps == 0) return 0;
  return to_real(2 * coordinate(axis, std::ssize(grid)) - (grid[axis] - 1)) / steps;
}

Tensor theta_column(const Tensor& theta, int64_t column) {
  return theta.at(2, column).unsqueezed(1, theta.dim(1));
}

void affine_grid(Context& c) {
  const Tensor& theta = c.input(0);
  Expr point = theta_column(theta, theta.dim(1));
  for (int64_t k = 0; k < theta.dim(1); ++k)
    point = point + theta_column(theta, k) * homogeneous_coordinate(c, c.output(0).shape, k);
  c.map(c.output(0), point);
}

void affine_grid_backward(Context& c) {
  const Tensor& dy = c.output_gradient(0);
  std::vector<Assignment> columns;
  for (int64_t k = 0; k < c.input(0).dim(2); ++k)
    columns.push_back(
        {theta_column(c.input_gradient(0), k), dy * homogeneous_coordinate(c, dy.shape, k)});
  c.reduce(dy.shape, columns);
}

}  // namespace

void add_affine_grid_ops(Catalogue& ops) {
  ops["AffineGrid"] = {affine_grid_type, affine_grid, affine_grid_backward};
}

}  // namespace opconform::lowering
