// Det. An honest elimination gives the determinant of a matrix near the given one, so its error
// follows the cofactors and not the result.
#include <algorithm>
#include <numeric>
#include <span>

#include "core/numerics/partial_sums.hpp"
#include "core/numerics/work_meter.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::linear {
namespace {

// Gauss-Jordan elimination with complete pivoting, whose pivots follow the singular values.
class Elimination {
 public:
  Elimination(std::span<const double> matrix, int64_t side)
      : n_(side), a_(matrix.begin(), matrix.end()), right_(a_.size()), unknowns_(side) {
    std::iota(unknowns_.begin(), unknowns_.end(), 0);
    for (int64_t k = 0; k < n_; ++k) right_[k * n_ + k] = 1;
    for (int64_t k = 0; k < n_; ++k) {
      note_work(n_ * n_);
      bring_largest_to(k);
      pivots_.push_back(a_[k * n_ + k]);
      determinant_ *= pivots_.back();
      if (pivots_.back() != 0) clear_column(k);
    }
  }

  double determinant() const { return determinant_; }
  const std::vector<double>& pivots() const { return pivots_; }

  /// The transpose of the inverse. Empty if there is none.
  std::vector<double> transposed_inverse() const {
    if (std::ranges::count(pivots_, 0.0) > 0) return {};
    std::vector<double> inverse(a_.size());
    for (int64_t k = 0; k < n_; ++k) {
      for (int64_t j = 0; j < n_; ++j)
        inverse[j * n_ + unknowns_[k]] = right_[k * n_ + j] / pivots_[k];
    }
    return inverse;
  }

 private:
  void bring_largest_to(int64_t k) {
    int64_t best = k * n_ + k;
    for (int64_t i = k; i < n_; ++i) {
      for (int64_t j = k; j < n_; ++j) {
        if (std::abs(a_[i * n_ + j]) > std::abs(a_[best])) best = i * n_ + j;
      }
    }
    const int64_t row = best / n_;
    const int64_t column = best % n_;
    for (int64_t j = 0; j < n_; ++j) {
      std::swap(a_[k * n_ + j], a_[row * n_ + j]);
      std::swap(right_[k * n_ + j], right_[row * n_ + j]);
    }
    for (int64_t i = 0; i < n_; ++i) std::swap(a_[i * n_ + k], a_[i * n_ + column]);
    std::swap(unknowns_[k], unknowns_[column]);
    if ((row != k) != (column != k)) determinant_ = -determinant_;
  }

  void clear_column(int64_t k) {
    for (int64_t i = 0; i < n_; ++i) {
      if (i == k) continue;
      const double multiple = a_[i * n_ + k] / pivots_[k];
      for (int64_t j = 0; j < n_; ++j) {
        a_[i * n_ + j] -= multiple * a_[k * n_ + j];
        right_[i * n_ + j] -= multiple * right_[k * n_ + j];
      }
    }
  }

  int64_t n_;
  std::vector<double> a_;
  std::vector<double> right_;
  Index unknowns_;
  std::vector<double> pivots_;
  double determinant_ = 1;
};

struct Determinant {
  Determinant(const Call& call, int64_t matrix) {
    const Arithmetic& arithmetic = call.arithmetic;
    const int64_t side = call.input(0).dim(-1);
    const auto a = std::span(call.input(0).reals()).subspan(matrix * side * side, side * side);
    const Elimination elimination(a, side);
    value = {elimination.determinant(), 0, &arithmetic};
    if (!std::ranges::all_of(a, [](double x) { return std::isfinite(x); })) {
      // An elimination may skip zeros, and an infinite pivot gives zeros.
      const bool is_sure =
          std::ranges::none_of(a, [](double x) { return x == 0 || std::isinf(x); });
      value = waive_if(!is_sure, {std::nan(""), 0, &arithmetic}, Waiver::non_finite);
      return;
    }
    inverse = elimination.transposed_inverse();
    if (side > 0) allow_for_elimination(elimination.pivots());
  }

  // The first pivot is the largest entry.
  void allow_for_elimination(const std::vector<double>& pivots) {
    const Arithmetic& arithmetic = *value.arithmetic;
    const auto side = static_cast<double>(pivots.size());
    const double largest = std::abs(pivots[0]);
    const double each = arithmetic.u() * largest + arithmetic.budget(Function::div, largest);
    const double entry_error =
        (side - 1) *
        (4 * each + (largest > 0 ? underflow_step(arithmetic, arithmetic.compute) : 0));
    const double pivot_error = inverse.empty() ? side * entry_error : entry_error;
    double above_one = 1;
    double below_one = 1;
    double moved = 0;  // Π (|pivot| + its error) - Π |pivot|
    double size = 1;
    for (const double pivot : pivots) {
      const double reach = std::abs(pivot) + pivot_error;
      moved = moved * reach + size * pivot_error;
      size *= std::abs(pivot);
      (reach > 1 ? above_one : below_one) *= reach;
    }
    double cofactors = 0;
    for (const double x : inverse) cofactors = std::hypot(cofactors, x * size);
    // Another order of pivots has other partial products.
    const double margin = std::min(side * side, 64.0);
    const double least = arithmetic.compute.min_normal();
    const double lost = below_one < least * margin ? least * above_one : 0;
    value.error = moved + entry_error * cofactors + side * arithmetic.u() * size + lost;
    value = waive_if(!(above_one * margin <= arithmetic.compute.max()), value, Waiver::overflow);
  }

  Bounded value;
  /// Transposed.
  std::vector<double> inverse;
};

// dy · det · the transposed inverse. The inverse has the relative error of the determinant, but
// measured by its largest entry.
void set_cofactors(const Call& call, int64_t matrix, const Bounded& dy, Expected& dx) {
  const Determinant determinant(call, matrix);
  const Bounded scale = dy * stored(determinant.value);
  const double relative = determinant.value.error / std::abs(determinant.value.value);
  double largest = 0;
  for (const double x : determinant.inverse) largest = std::max(largest, std::abs(x));
  const int64_t area = call.input(0).dim(-1) * call.input(0).dim(-1);
  for (int64_t j = 0; j < area; ++j) {
    const int64_t i = matrix * area + j;
    if (std::isnan(determinant.value.value)) {
      dx.waive(i, Waiver::non_finite);  // The cofactor of a NaN may be a number.
    } else if (determinant.inverse.empty() || !(relative < 0.5)) {
      dx.waive(i, determinant.value.waiver().value_or(Waiver::ill_conditioned));
    } else {
      const double error = largest * (relative + 4 * call.arithmetic.u());
      const Bounded entry{determinant.inverse[j], error, &call.arithmetic};
      const Bounded held = widened(entry, call.arithmetic.underflow_error(entry.value));
      dx.set(i, waive_if(call.arithmetic.overflows(4 * largest), scale * held, Waiver::overflow));
    }
  }
}

Violation check_square(const Call& call) {
  const Tensor& x = call.input(0);
  return unless(x.dim(-1) == x.dim(-2), "its shape is {}", to_string(x.shape()));
}

void draw_determinant(Draw& draw) {
  const int64_t side = draw.chance(0.1) ? draw.integer(6, 9) : draw.integer(1, 5);
  const Shape batch = draw.integers(draw.integer(0, 3), draw.chance(0.05) ? 0 : 1, 3);
  draw.input(concatenate(batch, {side, side}), {-1.5, 1.5});
}

}  // namespace

void add_determinant_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "Det",
      .family = "Linear",
      .summary = "The determinant of each matrix in the last two axes.",
      .conventions =
          "A matrix without rows gives 1. NaN is passed on, but is not judged beside a zero, and "
          "nor is an infinity. The gradient of a matrix that is singular within rounding, or not "
          "finite, is not judged.",
      .allowance =
          "That of an elimination with pivoting: each entry of a matrix of side n may be off by "
          "4(n - 1)u of the largest, which the cofactors carry to the result. An expansion by "
          "minors can fail where the rows are nearly parallel. The gradient may be dy·y·X⁻ᵀ from "
          "the stored y.",
      .inputs = {input("X", types::floating).differentiable()},
      .outputs = {{"Y"}},
      .constraints = {rank_at_least(0, "X", 2), {"X", "the matrices are square", check_square}},
      .infer =
          [](const Call& call) {
            const Tensor& x = call.input(0);
            return std::vector{TensorType{x.dtype(), slice(x.shape(), 0, x.rank() - 2)}};
          },
      .forward =
          [](const Call& call, Expectation& y) {
            for (int64_t i = 0; i < y[0].size(); ++i) y[0].set(i, Determinant(call, i).value);
          },
      .backward =
          [](const Call& call, const Operands& dy, Expectation& dx) {
            for (int64_t i = 0; i < dy[0]->size(); ++i)
              set_cofactors(call, i, call.read((*dy[0])[i]), dx[0]);
          },
      .draw = draw_determinant,
  });
}

}  // namespace opconform::linear
