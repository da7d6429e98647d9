#include "core/ops/attention/weighted_sums.hpp"

#include <algorithm>

#include "core/numerics/carried_error.hpp"
#include "core/numerics/sum.hpp"
#include "core/ops/common/softmax_row.hpp"

namespace opconform::attention {
namespace {

std::vector<double> squares_of(const MatrixRef& matrix) {
  std::vector<double> squares(matrix.data, matrix.data + matrix.rows * matrix.columns);
  for (double& x : squares) x *= x;
  return squares;
}

}  // namespace

Bounded weighted_sum(const Arithmetic& arithmetic, const std::vector<Bounded>& weights,
                     const std::vector<const double*>& rows, int64_t d, bool is_noise) {
  const int64_t count = std::ssize(weights);
  // The weights may share an error, as an offset or as a factor.
  CarriedError offset;
  CarriedError factor;
  for (int64_t j = 0; j < count; ++j) {
    offset.add(weights[j].error * rows[j][d]);
    factor.add(std::copysign(weights[j].error, weights[j].value) * rows[j][d]);
  }
  const double carried =
      is_noise ? std::max(offset.noise_bound(), factor.noise_bound())
               : std::max(offset.bound(arithmetic.sums), factor.bound(arithmetic.sums));
  if (!std::isfinite(carried)) {
    return sum(arithmetic, count, [&](int64_t j) { return weighted(weights[j], rows[j][d]); });
  }
  return widened(sum(arithmetic, count, [&](int64_t j) { return weights[j].value * rows[j][d]; }),
                 carried);
}

Bounded scaled_sum(const Arithmetic& arithmetic, const std::vector<Bounded>& weights,
                   const std::vector<const double*>& rows, int64_t d, double scale, bool is_noise) {
  double reach = 0;
  for (size_t j = 0; j < weights.size(); ++j) reach += std::abs(weights[j].value * rows[j][d]);
  const bool overflows = std::isfinite(reach) && reach > std::abs(scale) * arithmetic.compute.max();
  return waive_if(overflows, weighted_sum(arithmetic, weights, rows, d, is_noise),
                  Waiver::overflow);
}

void WeightTable::add_row(const std::vector<Bounded>& weights) {
  for (const Bounded& weight : weights) {
    values.push_back(weight.value);
    errors.push_back(weight.error);
  }
}

std::vector<Bounded> weighted_sums(const Arithmetic& arithmetic, const WeightTable& table,
                                   const MatrixRef& rows) {
  if (!std::ranges::all_of(table.errors, [](double error) { return error < 1; })) return {};
  const int64_t count = std::ssize(table.values) / rows.rows;
  std::vector<Bounded> totals(count * rows.columns);
  const auto take = [&](int64_t i, int64_t d, const Bounded& total) {
    totals[i * rows.columns + d] = total;
  };
  if (!sum_in_blocks(arithmetic, {{table.values.data(), count, rows.rows}, rows}, take)) return {};
  const MatrixRef errors{table.errors.data(), count, rows.rows};
  const PlainSums carried = plain_sums(errors, rows);
  const PlainSums squares = plain_sums({squares_of(errors).data(), count, rows.rows},
                                       {squares_of(rows).data(), rows.rows, rows.columns});
  for (size_t i = 0; i < totals.size(); ++i) {
    const CarriedError error(carried.totals[i], squares.totals[i], carried.magnitudes[i]);
    totals[i] = widened(totals[i], error.bound(arithmetic.sums));
  }
  return totals;
}

}  // namespace opconform::attention
