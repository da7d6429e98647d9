#include "plugins/cpu/product.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "plugins/cpu/aligned_buffer.hpp"
#include "plugins/cpu/product_parts.hpp"

namespace opconform::cpu {
namespace {

/// For a few rows times columns that each lie along the depth, which packing would only slow down.
class DotProduct : public Product {
 public:
  static constexpr int64_t max_rows = 4;

  static bool suits(const Factor& a, const Factor& b) {
    if (!b.depth.is_contiguous() || !b.lines.is_regular()) return false;
    // A short dot product spends its time adding up lanes. Packing a constant costs nothing.
    if (b.constant != nullptr && b.lines.size() >= 8) {
      return a.lines.size() == 1 && a.depth.size() >= 256;
    }
    return a.lines.size() <= max_rows && a.depth.size() >= 16 * a.lines.size();
  }

  DotProduct(ProductShape shape, Device& device) : shape_(std::move(shape)), device_(device) {}

  void run(const Operands& operands) override {
    const int64_t blocks = ceil_div(shape_.columns(), block_columns);
    const int64_t products =
        shape_.depth() * shape_.rows() * std::min(block_columns, shape_.columns());
    device_.pool.run(shape_.batch() * blocks, products / 4.0, [&](int64_t begin, int64_t end) {
      const float* rows = nullptr;
      for (int64_t task = begin; task < end; ++task) {
        if (task == begin || task % blocks == 0) rows = dense_rows(operands.a, task / blocks);
        multiply(operands, rows, task / blocks, task % blocks * block_columns);
      }
    });
  }

 private:
  static constexpr int64_t block_columns = 32;

  /// The left factor as [rows][depth].
  const float* dense_rows(const float* a, int64_t batch) const {
    const Factor& factor = shape_.a;
    a += factor.batch[batch];
    if (factor.depth.is_contiguous() && shape_.rows() == 1) return a;
    thread_local AlignedBuffer<float> buffer;
    float* copy = buffer.reserve(shape_.rows() * shape_.depth());
    for (int64_t i = 0; i < shape_.rows(); ++i) {
      const float* row = a + factor.lines[i];
      for (int64_t k = 0; k < shape_.depth(); ++k) *copy++ = row[factor.depth[k]];
    }
    return buffer.data();
  }

  void multiply(const Operands& operands, const float* rows, int64_t batch, int64_t column) const {
    const MatrixKernels& kernels = device_.kernels.matrix;
    std::array<float, max_rows * block_columns> sums{};
    const Block block{.batch = batch,
                      .rows = shape_.rows(),
                      .first_column = column,
                      .columns = std::min(block_columns, shape_.columns() - column),
                      .sums = sums.data(),
                      .stride = block_columns};
    // With several rows, only as many columns at a time as stay in the L1 cache.
    const int64_t group = block.rows == 1 ? block_columns : 4;
    for (int64_t j = 0; j < block.columns; j += group) {
      const float* b = operands.b + shape_.b.batch[batch] + shape_.b.lines[column + j];
      for (int64_t i = 0; i < block.rows; ++i) {
        kernels.dots(rows + i * shape_.depth(), b, shape_.b.lines.stride(), shape_.depth(),
                     &sums[i * block_columns + j], std::min(group, block.columns - j));
      }
    }
    scale_block(kernels, shape_, operands.bias, block);
    store_block(kernels, shape_, operands.out, block);
  }

  ProductShape shape_;
  Device& device_;
};

/// Runs a product that was planned as its own transpose.
class Transposed : public Product {
 public:
  explicit Transposed(std::unique_ptr<Product> product) : product_(std::move(product)) {}

  void run(const Operands& operands) override {
    product_->run({operands.b, operands.a, operands.bias, operands.out});
  }

 private:
  std::unique_ptr<Product> product_;
};

void transpose(ProductShape& shape) {
  std::swap(shape.a, shape.b);
  std::swap(shape.out.rows, shape.out.columns);
  if (shape.bias) std::swap(shape.bias->rows, shape.bias->columns);
}

/// Cycles to pack one element of a right factor.
double packing_cycles(const Factor& b) {
  if (b.constant != nullptr) return 0;
  if (b.lines.is_contiguous()) return 0.25;
  if (!b.lines.is_regular()) return b.lines.run(0, 2) == 2 ? 0.35 : 1.5;
  return b.depth.is_contiguous() ? 0.4 : 1.5;
}

/// A rough count of the cycles that the tiled product takes with `b` spread over the lanes.
double tiled_cycles(const Factor& a, const Factor& b, const Axis& out_columns, int64_t lanes) {
  const auto rows = static_cast<double>(a.lines.size());
  const auto columns = static_cast<double>(b.lines.size());
  const auto depth = static_cast<double>(a.depth.size());
  const auto vectors = static_cast<double>(ceil_div(b.lines.size(), lanes));
  const bool wide = lanes > 8;
  // A lone vector at the edge runs at three quarters of the speed. Where a panel is two vectors, it
  // also takes a whole panel's place when the threads share them out.
  const double lone_vector = wide ? 0.33 : 1;
  const double edge = ceil_div(b.lines.size(), lanes) % 2 != 0 ? lone_vector : 0;
  double cycles = std::max(rows, 2.0) * (vectors + edge) * depth / 2;
  if (a.constant == nullptr && !a.depth.is_contiguous()) {
    // An image is read where it is, which slows only the widest tile. Anything else is packed.
    const double slowdown = wide ? 0.06 : 0;
    cycles += a.depth.is_regular() ? rows * depth * 0.5 : cycles * slowdown;
  }
  cycles += columns * depth * packing_cycles(b);
  if (!out_columns.is_contiguous())
    cycles += rows * columns * (out_columns.run(0, 8) == 8 ? 0.5 : 1);
  return cycles;
}

bool is_better_transposed(const ProductShape& shape, int64_t lanes) {
  if (DotProduct::suits(shape.a, shape.b)) return false;
  if (DotProduct::suits(shape.b, shape.a)) return true;
  return tiled_cycles(shape.b, shape.a, shape.out.rows, lanes) <
         tiled_cycles(shape.a, shape.b, shape.out.columns, lanes);
}

}  // namespace

void scale_block(const MatrixKernels& kernels, const ProductShape& shape, const float* bias,
                 const Block& block) {
  if (!shape.bias && shape.alpha == 1) return;
  for (int64_t i = 0; i < block.rows; ++i) {
    const float* row_bias =
        shape.bias ? bias + corner(*shape.bias, block) + i * shape.bias->rows.stride() : nullptr;
    kernels.scale_and_add(block.sums + i * block.stride, block.columns, shape.alpha, row_bias,
                          shape.bias ? shape.bias->columns.stride() : 0, shape.beta);
  }
}

void store_block(const MatrixKernels& kernels, const ProductShape& shape, float* out,
                 const Block& block) {
  const Matrices& to = shape.out;
  out += to.batch[block.batch];
  if (to.columns.is_regular() && !to.columns.is_contiguous()) {
    // The product was transposed: its rows are neighbours in the output.
    for (int64_t i = 0, rows = 0; i < block.rows; i += rows) {
      rows = to.rows.run(block.first_row + i, block.rows - i);
      kernels.transpose(block.sums + i * block.stride, block.stride,
                        out + to.rows[block.first_row + i] + to.columns[block.first_column],
                        to.columns.stride(), rows, block.columns);
    }
    return;
  }
  for (int64_t j = 0, columns = 0; j < block.columns; j += columns) {
    columns = to.columns.run(block.first_column + j, block.columns - j);
    float* top = out + to.columns[block.first_column + j];
    for (int64_t i = 0; i < block.rows; ++i) {
      std::copy_n(block.sums + i * block.stride + j, columns, top + to.rows[block.first_row + i]);
    }
  }
}

std::unique_ptr<Product> make_product(ProductShape shape, Device& device) {
  if (is_narrow(shape, device.kernels.matrix.lanes) && !DotProduct::suits(shape.b, shape.a))
    return make_narrow_product(std::move(shape), device);
  const bool transposed = is_better_transposed(shape, device.kernels.matrix.lanes);
  if (transposed) transpose(shape);
  std::unique_ptr<Product> product = DotProduct::suits(shape.a, shape.b)
                                         ? std::make_unique<DotProduct>(std::move(shape), device)
                                         : make_tiled_product(std::move(shape), device);
  return transposed ? std::make_unique<Transposed>(std::move(product)) : std::move(product);
}

}  // namespace opconform::cpu
