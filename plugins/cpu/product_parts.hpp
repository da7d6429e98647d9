// What make_product chooses from, and the parts that those strategies share.
#pragma once

#include "plugins/cpu/product.hpp"

namespace opconform::cpu {

/// Sums of one matrix of the batch. Those of a row are neighbours.
struct Block {
  int64_t batch = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t first_column = 0;
  int64_t columns = 0;
  float* sums = nullptr;
  int64_t stride = 0;
};

/// The offset in `matrices` of the block's first element.
inline int64_t corner(const Matrices& matrices, const Block& block) {
  return matrices.batch[block.batch] + matrices.rows[block.first_row] +
         matrices.columns[block.first_column];
}

/// Applies alpha, beta and the bias, in place.
void scale_block(const MatrixKernels& kernels, const ProductShape& shape, const float* bias,
                 const Block& block);

/// Copies a block that was computed elsewhere to its place in the output.
void store_block(const MatrixKernels& kernels, const ProductShape& shape, float* out,
                 const Block& block);

/// Whether many rows along the depth meet columns that would fill half a vector at most.
bool is_narrow(const ProductShape& shape, int64_t lanes);
std::unique_ptr<Product> make_narrow_product(ProductShape shape, Device& device);

/// The packed, cache-blocked GEMM. It takes any shape.
std::unique_ptr<Product> make_tiled_product(ProductShape shape, Device& device);

}  // namespace opconform::cpu
