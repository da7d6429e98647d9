#include "plugins/opencl/products.hpp"

#include <algorithm>
#include <utility>

#include "plugins/opencl/kernels/parameters.h"

namespace opconform::opencl {
namespace {

using lowering::Gemm;
using lowering::View;

struct Product {
  kernels::Product parameters{};
  BufferId a = lowering::no_buffer;
  BufferId b = lowering::no_buffer;
  BufferId bias = lowering::no_buffer;
  BufferId out = lowering::no_buffer;
};

kernels::Matrix encode(const View& view) {
  kernels::Matrix matrix{.offset = view.offset,
                         .row_stride = view.strides.end()[-2],
                         .column_stride = view.strides.back()};
  std::copy(view.strides.begin(), view.strides.end() - 2, matrix.batch_strides);
  return matrix;
}

Product encode(const Gemm& gemm) {
  Product product{.parameters = {.a = encode(gemm.a),
                                 .b = encode(gemm.b),
                                 .bias = gemm.bias ? encode(*gemm.bias) : kernels::Matrix{},
                                 .out = encode(gemm.out),
                                 .batch_count = 1,
                                 .m = narrow(gemm.m),
                                 .n = narrow(gemm.n),
                                 .k = narrow(gemm.k),
                                 .has_bias = gemm.bias ? 1 : 0,
                                 .alpha = gemm.alpha,
                                 .beta = gemm.beta},
                  .a = gemm.a.buffer,
                  .b = gemm.b.buffer,
                  .bias = gemm.bias ? gemm.bias->buffer : lowering::no_buffer,
                  .out = gemm.out.buffer};
  kernels::Product& p = product.parameters;
  for (const int64_t extent : gemm.batch) {
    p.batch_count = narrow(p.batch_count * extent);
    p.batch[p.batch_rank++] = narrow(extent);
  }
  return product;
}

/// The same sums, as the transpose of b times that of a.
void transpose(Product& product) {
  kernels::Product& p = product.parameters;
  for (kernels::Matrix* matrix : {&p.a, &p.b, &p.bias, &p.out}) {
    std::swap(matrix->row_stride, matrix->column_stride);
  }
  std::swap(p.a, p.b);
  std::swap(p.m, p.n);
  std::swap(product.a, product.b);
}

void launch(Schedule& schedule, const CompiledKernel& kernel, int64_t groups,
            const Product& product) {
  schedule.add_launch(kernel, narrow(groups), product.parameters,
                      {product.a, product.b, product.bias, product.out});
}

/// One work-group for each block of the result.
void launch_blocks(Schedule& schedule, const CompiledKernel& kernel, const Product& product) {
  const kernels::Product& p = product.parameters;
  const int64_t blocks = narrow(divide_up(p.m, p.block_rows) * divide_up(p.n, p.block_columns));
  launch(schedule, kernel, p.batch_count * blocks, product);
}

/// Tall blocks repay the packing of b best, and wide ones read it fastest, but every core needs
/// some. Their size does not change the order of any sum.
void choose_cpu_blocks(kernels::Product& p, const Device& device) {
  constexpr int64_t least_rows = int64_t{8} * kernels::tile_rows;
  const int64_t wanted = 4 * int64_t{device.info<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS)};
  const int64_t panels = p.batch_count * divide_up(p.n, kernels::panel_columns);
  const int64_t down = std::max(divide_up(p.m, kernels::max_block_rows),
                                std::min(divide_up(wanted, panels), p.m / least_rows));
  p.block_rows = narrow(divide_up(divide_up(p.m, down), kernels::tile_rows) * kernels::tile_rows);
  const int64_t widest = p.taps != 0 ? 1 : kernels::max_block_rows / p.block_rows;
  p.block_columns =
      narrow(std::clamp<int64_t>(panels / wanted, 1, widest) * kernels::panel_columns);
}

void launch_tiles(Schedule& schedule, Programs& programs, Source source, Product product) {
  const CompiledKernel kernel = programs.kernel(source, "multiply_by_tiles");
  kernels::Product& p = product.parameters;
  if (programs.tiles() == Tiles::cpu) {
    choose_cpu_blocks(p, programs.device());
  } else {
    p.block_rows = p.block_columns = narrow(kernel.geometry.side * kernels::item_side);
  }
  launch_blocks(schedule, kernel, product);
}

/// A tile reuses nothing in a matrix-vector product, and is nearly empty for a tiny result.
bool suits_dots(const kernels::Product& p, const Geometry& geometry) {
  if (p.k < std::max<int64_t>(geometry.group(), 32)) return false;
  const bool contiguous = p.a.column_stride == 1 && p.b.row_stride == 1;
  return (contiguous && std::min(p.m, p.n) <= 2) || int64_t{p.m} * p.n <= geometry.side;
}

/// The places in a CPU's register tiles that a result takes up.
int64_t tiled_area(int64_t m, int64_t n) {
  return divide_up(m, kernels::tile_rows) * divide_up(n, kernels::panel_columns);
}

kernels::WindowAxis encode(const lowering::WindowAxis& axis) {
  // A step that is never taken may have any size.
  const int64_t stride = axis.output == 1 ? 1 : axis.stride;
  const int64_t dilation = axis.kernel == 1 ? 1 : axis.dilation;
  narrow((axis.output - 1) * stride + (axis.kernel - 1) * dilation - axis.pad);
  return {narrow(axis.input), narrow(axis.output), narrow(axis.kernel),
          narrow(stride),     narrow(dilation),    narrow(axis.pad)};
}

bool is_pointwise(const kernels::WindowAxis& axis) {
  return axis.kernel_size == 1 && axis.stride == 1 && axis.pad == 0 && axis.input == axis.output;
}

/// For each image and group, the weights times the input planes as the rows of b.
Product encode(const lowering::Conv& conv) {
  int64_t plane = 1;
  int64_t positions = 1;
  int64_t taps = 1;
  for (const lowering::WindowAxis& axis : conv.axes) {
    plane = narrow(plane * axis.input);
    positions *= axis.output;
    taps *= axis.kernel;
  }
  const int64_t m = conv.out_channels;
  const int64_t k = conv.in_channels * taps;
  const int64_t x_group = conv.in_channels * plane;
  Gemm gemm{.batch = {conv.batch, conv.groups},
            .m = m,
            .n = positions,
            .k = k,
            .a = {conv.weights, 0, {0, m * k, k, 1}},
            .b = {conv.x, 0, {conv.groups * x_group, x_group, plane, 1}},
            .out = {conv.y, 0, {conv.groups * m * positions, m * positions, positions, 1}}};
  if (conv.bias != lowering::no_buffer) gemm.bias = View{conv.bias, 0, {0, m, 1, 0}};

  Product product = encode(gemm);
  for (size_t i = 0; i < conv.axes.size(); ++i) product.parameters.axes[i] = encode(conv.axes[i]);
  product.parameters.taps = narrow(taps);
  return product;
}

void launch_matrices(Schedule& schedule, Programs& programs, Source source, Product product) {
  kernels::Product& p = product.parameters;
  const CompiledKernel dots = programs.kernel(source, "multiply_by_dots");
  if (suits_dots(p, dots.geometry)) {
    p.block_rows = p.block_columns = 1;
    return launch_blocks(schedule, dots, product);
  }
  // A transposed result is stored an element at a time, so it has to save a good deal.
  if (programs.tiles() == Tiles::cpu && 3 * tiled_area(p.n, p.m) < 2 * tiled_area(p.m, p.n)) {
    transpose(product);
  }
  launch_tiles(schedule, programs, source, product);
}

}  // namespace

void add_gemm(Schedule& schedule, Programs& programs, Source source, const Gemm& gemm) {
  launch_matrices(schedule, programs, source, encode(gemm));
}

void add_conv(Schedule& schedule, Programs& programs, Source source, const lowering::Conv& conv) {
  constexpr int least_filters_for_tiles = 4;
  Product product = encode(conv);
  kernels::Product& p = product.parameters;
  if (std::all_of(std::begin(p.axes), std::end(p.axes), is_pointwise)) {
    p.taps = 0;
    return launch_matrices(schedule, programs, source, product);
  }
  if (p.m >= least_filters_for_tiles) return launch_tiles(schedule, programs, source, product);

  const CompiledKernel kernel = programs.kernel(source, "convolve_directly");
  const int64_t planes = narrow(int64_t{p.batch_count} * p.m);
  const int64_t items =
      divide_up(planes, kernels::direct_planes) * divide_up(p.n, kernel.geometry.vector);
  launch(schedule, kernel, divide_up(items, kernel.geometry.group()), product);
}

}  // namespace opconform::opencl
