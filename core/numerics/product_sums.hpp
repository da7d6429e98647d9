// The sums of a whole matrix product with their bounds, blocked and threaded.
#pragma once

#include <functional>
#include <vector>

#include "core/numerics/bounded.hpp"

namespace opconform {

/// It refers to its elements.
struct MatrixRef {
  double operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  MatrixRef transposed() const { return {data, columns, rows, column_stride, row_stride}; }

  const double* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = columns;
  int64_t column_stride = 1;
};

struct Product {
  MatrixRef left;
  MatrixRef right;
  /// One more term of each sum, such as a bias. Any thread may call it.
  std::function<double(int64_t row, int64_t column)> addend;
  /// For each column, how many of its zeros are padding, and so no terms. Empty: none.
  std::vector<int64_t> padding;
  /// The relative error that each product of two factors brings with it.
  double term_error = 0;
};

/// Whether a product of this size is quicker in blocks, and its bounds can be found there.
bool suits_blocks(const Arithmetic& arithmetic, int64_t rows, int64_t depth, int64_t columns);

/// Calls take(row, column, sum) on this thread, with what `sum` gives for each element. Returns
/// false without a call unless it `suits_blocks`, and no term or sum can be infinite.
bool sum_in_blocks(const Arithmetic& arithmetic, const Product& product,
                   const std::function<void(int64_t, int64_t, const Bounded&)>& take);

/// The sums of the terms and of their sizes, row-major and without bounds.
struct PlainSums {
  std::vector<double> totals;
  std::vector<double> magnitudes;
};

/// The rows of `left` have stride 1.
PlainSums plain_sums(const MatrixRef& left, const MatrixRef& right);

}  // namespace opconform
