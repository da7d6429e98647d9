// Sums of rows under weights that have errors of their own, as attention mixes its values.
#pragma once

#include <vector>

#include "core/numerics/product_sums.hpp"

namespace opconform::attention {

/// Σ weights[j] · rows[j][d]. `is_noise` says that the weights' errors are those of
/// attention_noise.hpp.
Bounded weighted_sum(const Arithmetic& arithmetic, const std::vector<Bounded>& weights,
                     const std::vector<const double*>& rows, int64_t d, bool is_noise);

/// The same for weights that hold the factor `scale`. A kernel may apply that after the sum, which
/// then overflows sooner.
Bounded scaled_sum(const Arithmetic& arithmetic, const std::vector<Bounded>& weights,
                   const std::vector<const double*>& rows, int64_t d, double scale, bool is_noise);

/// The weights of several queries, row after row. None is negative.
struct WeightTable {
  void add_row(const std::vector<Bounded>& weights);

  std::vector<double> values;
  std::vector<double> errors;
};

/// `weighted_sum` for each row of the table and each column of `rows`, row-major. Empty if they
/// cannot be summed in blocks.
std::vector<Bounded> weighted_sums(const Arithmetic& arithmetic, const WeightTable& table,
                                   const MatrixRef& rows);

}  // namespace opconform::attention
