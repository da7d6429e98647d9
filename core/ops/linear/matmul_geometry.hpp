// The geometry of NumPy's matmul, which the floating and the quantised products share.
#pragma once

#include <utility>
#include <vector>

#include "core/ops/op.hpp"

namespace opconform::linear {

class MatrixProduct {
 public:
  /// Where the factors of one output element are, as flat indices.
  struct Dot {
    int64_t a(int64_t k) const { return a_row + k; }
    int64_t b(int64_t k) const { return b_column + k * b_stride; }

    int64_t a_row;
    int64_t b_column;
    int64_t b_stride;
  };

  /// The shapes meet matrix_product_constraints.
  MatrixProduct(const Shape& a, const Shape& b);

  int64_t depth() const { return depth_; }
  const Shape& output_shape() const { return output_shape_; }

  /// One product of the batch, by the flat indices at which its matrices start.
  struct Matrices {
    int64_t a;
    int64_t b;
    int64_t output;
  };

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }

  template <typename Visit>
  void for_each_matrix(const Visit& visit) const {
    const BroadcastIndex a_matrix(a_batch_, batch_);
    const BroadcastIndex b_matrix(b_batch_, batch_);
    for (int64_t n = 0, count = element_count(batch_); n < count; ++n)
      visit(Matrices{a_matrix(n) * rows_ * depth_, b_matrix(n) * depth_ * columns_,
                     n * rows_ * columns_});
  }

  /// Calls visit(output index, Dot), for one column after another.
  template <typename Visit>
  void for_each_output_of(const Matrices& at, const Visit& visit) const {
    for (int64_t column = 0; rows_ > 0 && column < columns_; ++column) {
      for (int64_t row = 0; row < rows_; ++row)
        visit(at.output + row * columns_ + column,
              Dot{at.a + row * depth_, at.b + column, columns_});
    }
  }

  template <typename Visit>
  void for_each_output(const Visit& visit) const {
    for_each_matrix([&](const Matrices& at) { for_each_output_of(at, visit); });
  }

  /// Calls visit(output index, index into a, index into b) for each product.
  template <typename Visit>
  void for_each_term(const Visit& visit) const {
    for_each_output([&](int64_t i, const Dot& dot) {
      for (int64_t k = 0; k < depth_; ++k) visit(i, dot.a(k), dot.b(k));
    });
  }

 private:
  Shape a_batch_;
  Shape b_batch_;
  Shape batch_;
  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  Shape output_shape_;
};

std::vector<Constraint> matrix_product_constraints(size_t a, const std::string& a_name, size_t b,
                                                   const std::string& b_name);

std::pair<Shape, Shape> draw_matrix_shapes(Draw& draw);

}  // namespace opconform::linear
