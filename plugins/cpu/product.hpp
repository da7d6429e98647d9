// Batched matrix products on operands in any arrangement: the engine of Gemm and Conv.
#pragma once

#include <memory>
#include <optional>

#include "plugins/cpu/axis.hpp"
#include "plugins/cpu/task.hpp"

namespace opconform::cpu {

/// One side of a product. Its lines are the rows of the left side, or the columns of the right.
struct Factor {
  Axis batch;
  Axis lines;
  Axis depth;
  /// The elements, if they are the same in every run. They are read only during make_product.
  const float* constant = nullptr;
};

struct Matrices {
  Axis batch;
  Axis rows;
  Axis columns;
};

/// out = alpha * (a x b) + beta * bias. The rows and columns of the bias are regular.
struct ProductShape {
  Factor a;
  Factor b;
  Matrices out;
  std::optional<Matrices> bias;
  float alpha = 1;
  float beta = 1;

  int64_t batch() const { return out.batch.size(); }
  int64_t rows() const { return out.rows.size(); }
  int64_t columns() const { return out.columns.size(); }
  int64_t depth() const { return a.depth.size(); }
};

struct Operands {
  const float* a = nullptr;
  const float* b = nullptr;
  const float* bias = nullptr;
  float* out = nullptr;
};

class Product {
 public:
  virtual ~Product() = default;
  virtual void run(const Operands& operands) = 0;
};

/// Chooses the kernel and which side is spread over the lanes, and packs the constant factors.
std::unique_ptr<Product> make_product(ProductShape shape, Device& device);

}  // namespace opconform::cpu
