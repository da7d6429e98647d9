// The product with a few columns. The tiled one would leave lanes or registers empty, so here each
// column takes two or four lanes, for as many steps of the depth.
#include <algorithm>
#include <utility>

#include "plugins/cpu/aligned_buffer.hpp"
#include "plugins/cpu/product_parts.hpp"

namespace opconform::cpu {
namespace {

/// The lanes that each column takes, so that all of them fill two vectors at most.
int64_t steps_of(const ProductShape& shape, int64_t lanes) {
  return 2 * shape.columns() <= lanes ? 4 : 2;
}

class NarrowProduct : public Product {
 public:
  NarrowProduct(ProductShape shape, Device& device)
      : shape_(std::move(shape)),
        kernels_(device.kernels.matrix),
        pool_(device.pool),
        steps_(steps_of(shape_, kernels_.lanes)),
        width_(2 * kernels_.lanes / steps_),
        writes_in_place_(shape_.columns() == width_ && shape_.out.columns.is_contiguous() &&
                         shape_.out.rows.is_regular() && shape_.out.rows.stride() == width_) {}

  void run(const Operands& operands) override {
    for (int64_t batch = 0; batch < shape_.batch(); ++batch) {
      pack(operands.b + shape_.b.batch[batch]);
      const int64_t strips = shape_.rows() / strip_rows;
      const auto cycles =
          static_cast<double>(strip_rows * (shape_.depth() + 12)) / static_cast<double>(steps_);
      pool_.run(strips, cycles, [&](int64_t begin, int64_t end) {
        multiply(operands, batch, begin * strip_rows, end - begin);
      });
      // The last strip overlaps the one before it, and gives the same bits there.
      if (shape_.rows() % strip_rows != 0) multiply(operands, batch, shape_.rows() - strip_rows, 1);
    }
  }

 private:
  void pack(const float* b) {
    float* packed = packed_.reserve(shape_.depth() * width_);
    std::fill_n(packed, shape_.depth() * width_, 0.0F);
    const int64_t step = shape_.b.depth.stride();
    for (int64_t j = 0; j < shape_.columns(); ++j) {
      const float* column = b + shape_.b.lines[j];
      for (int64_t k = 0; k < shape_.depth(); k += steps_) {
        for (int64_t i = 0; i < steps_; ++i)
          packed[k * width_ + j * steps_ + i] = column[(k + i) * step];
      }
    }
  }

  void multiply(const Operands& operands, int64_t batch, int64_t row, int64_t strips) const {
    thread_local AlignedBuffer<float> buffer;
    Block block{.batch = batch,
                .first_row = row,
                .rows = strips * strip_rows,
                .columns = shape_.columns(),
                .stride = width_};
    block.sums = writes_in_place_ ? operands.out + corner(shape_.out, block)
                                  : buffer.reserve(block.rows * width_);
    kernels_.narrow_strips({.count = strips,
                            .depth = shape_.depth(),
                            .steps = steps_,
                            .a = operands.a + shape_.a.batch[batch] + shape_.a.lines[row],
                            .a_stride = shape_.a.lines.stride(),
                            .b = packed_.data(),
                            .c = block.sums});
    scale_block(kernels_, shape_, operands.bias, block);
    if (!writes_in_place_) store_block(kernels_, shape_, operands.out, block);
  }

  ProductShape shape_;
  const MatrixKernels& kernels_;
  ThreadPool& pool_;
  int64_t steps_;
  int64_t width_;
  bool writes_in_place_;
  AlignedBuffer<float> packed_;
};

}  // namespace

bool is_narrow(const ProductShape& shape, int64_t lanes) {
  // A longer sum is left to the tiled product, whose slices keep b in the cache.
  return lanes >= 8 && shape.columns() <= lanes && 4 * shape.columns() > lanes &&
         shape.rows() >= 4 * strip_rows && shape.depth() % steps_of(shape, lanes) == 0 &&
         shape.depth() <= 4096 && shape.a.depth.is_contiguous() && shape.a.lines.is_regular() &&
         shape.b.depth.is_regular();
}

std::unique_ptr<Product> make_narrow_product(ProductShape shape, Device& device) {
  return std::make_unique<NarrowProduct>(std::move(shape), device);
}

}  // namespace opconform::cpu
