#include "core/numerics/product_sums.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/numerics/panel_kernels.hpp"
#include "core/numerics/parallel.hpp"
#include "core/numerics/sum.hpp"

namespace opconform {
namespace {

constexpr int64_t rows_per_task = 516;
// A round of tasks is long enough to share out, and its results stay in the cache.
constexpr int64_t sums_per_round = int64_t{1} << 16;
constexpr int64_t least_shared_terms = int64_t{1} << 22;

// Sizes of this many factors can be multiplied and added without reaching an infinity.
bool is_moderate(const MatrixRef& matrix) {
  const MatrixRef by_rows = matrix.column_stride == 1 ? matrix : matrix.transposed();
  bool all = true;
  for (int64_t row = 0; row < by_rows.rows; ++row) {
    for (int64_t column = 0; column < by_rows.columns; ++column)
      all &= std::abs(by_rows(row, column)) < 0x1p400;
  }
  return all;
}

double unless_zero(double x) { return x == 0 ? infinity : std::abs(x); }

// The left factor, with neighbouring elements in each row.
class LeftRows {
 public:
  explicit LeftRows(const MatrixRef& left) : matrix_(left), least_at_(left.rows) {
    if (left.column_stride != 1) {
      copy_.resize(left.rows * left.columns);
      for (int64_t i = 0; i < std::ssize(copy_); ++i)
        copy_[i] = left(i / left.columns, i % left.columns);
      matrix_ = {copy_.data(), left.rows, left.columns};
    }
    for (int64_t i = 0; i < left.rows; ++i) {
      const std::span<const double> values(row(i), left.columns);
      least_at_[i] = std::ranges::min_element(values, {}, unless_zero) - values.begin();
    }
  }

  const double* row(int64_t i) const { return matrix_.data + i * matrix_.row_stride; }
  int64_t stride() const { return matrix_.row_stride; }
  /// Where the row has its smallest size other than 0.
  int64_t least_at(int64_t i) const { return least_at_[i]; }

 private:
  MatrixRef matrix_;
  std::vector<double> copy_;
  std::vector<int64_t> least_at_;
};

// Columns of the right factor from `first` on, filled up with zeros.
struct Panel {
  Panel(const MatrixRef& right, int64_t first)
      : width(std::min(panel_width, right.columns - first)),
        values(right.rows * panel_width),
        least_sizes(right.rows) {
    for (int64_t k = 0; k < right.rows; ++k) {
      double least_here = infinity;
      for (int64_t j = 0; j < width; ++j) {
        const double value = values[k * panel_width + j] = right(k, first + j);
        least_here = std::min(least_here, unless_zero(value));
      }
      least = std::min(least, least_sizes[k] = least_here);
    }
  }

  int64_t width;
  std::vector<double> values;
  /// The smallest size other than 0 in each row, and in all.
  std::vector<double> least_sizes;
  double least = infinity;
};

// Some rows by one panel.
class PanelTask {
 public:
  PanelTask(const Arithmetic& arithmetic, const Product& product, const LeftRows& left,
            int64_t first_column)
      : arithmetic_(arithmetic),
        product_(product),
        left_(left),
        first_column_(first_column),
        panel_(product.right, first_column) {}

  /// Row-major.
  std::vector<Bounded> sums(int64_t first_row, int64_t rows) const {
    std::vector<double> totals(rows * panel_width);
    std::vector<double> magnitudes(rows * panel_width);
    add_panel_product(part(first_row, rows), totals.data(), magnitudes.data());
    std::vector<Bounded> results;
    results.reserve(rows * panel_.width);
    for (int64_t i = 0; i < rows; ++i)
      finish_row(first_row + i, &totals[i * panel_width], &magnitudes[i * panel_width], results);
    return results;
  }

 private:
  PanelProduct part(int64_t first_row, int64_t rows) const {
    return {left_.row(first_row), rows, left_.stride(), panel_.values.data(),
            product_.left.columns};
  }

  void finish_row(int64_t row, const double* totals, const double* magnitudes,
                  std::vector<Bounded>& results) const {
    const double u = fine_roundoff(arithmetic_);
    std::array<double, panel_width> addends{};
    std::array<double, panel_width> limits{};
    std::array<double, panel_width> swallowed{};
    for (int64_t j = 0; j < panel_.width; ++j) {
      if (product_.addend) addends[j] = product_.addend(row, first_column_ + j);
      limits[j] = u * (magnitudes[j] + std::abs(addends[j]));
    }
    add_small_terms(part(row, 1), panel_.least_sizes.data(), limits.data(), swallowed.data());
    for (int64_t j = 0; j < panel_.width; ++j) {
      const int64_t padding = product_.padding.empty() ? 0 : product_.padding[first_column_ + j];
      const int64_t count = product_.left.columns - padding;
      SumTally tally(totals[j], magnitudes[j], count, smallest_term(row, j, magnitudes[j]),
                     swallowed[j], product_.term_error * magnitudes[j]);
      if (product_.addend) {
        tally.add(addends[j]);
        tally.add_again(addends[j], u);
      }
      results.push_back(tally.result(arithmetic_));
    }
  }

  // It matters only where it is near the mean, or underflows. Otherwise a lower bound will do,
  // which errs toward a tighter allowance.
  double smallest_term(int64_t row, int64_t j, double magnitude) const {
    const int64_t depth = product_.left.columns;
    const double* a = left_.row(row);
    const double bound = unless_zero(a[left_.least_at(row)]) * panel_.least;
    const bool may_underflow = bound < arithmetic_.compute.min_normal();
    if (!may_underflow && depth + 1 < least_clustered_terms) return bound;
    const double negligible = may_underflow ? 0 : magnitude / static_cast<double>(64 * depth);
    double smallest = infinity;
    for (int64_t n = 0, k = left_.least_at(row); n < depth; ++n, k = k + 1 < depth ? k + 1 : 0) {
      smallest = std::min(smallest, unless_zero(a[k] * panel_.values[k * panel_width + j]));
      if (smallest < negligible) return bound;
    }
    return smallest;
  }

  const Arithmetic& arithmetic_;
  const Product& product_;
  const LeftRows& left_;
  int64_t first_column_;
  Panel panel_;
};

struct TaskResult {
  int64_t first_row = 0;
  int64_t first_column = 0;
  std::vector<Bounded> sums;
};

std::vector<TaskResult> tasks_of(const Product& product) {
  std::vector<TaskResult> tasks;
  for (int64_t row = 0; row < product.left.rows; row += rows_per_task) {
    for (int64_t column = 0; column < product.right.columns; column += panel_width)
      tasks.push_back({row, column});
  }
  return tasks;
}

}  // namespace

bool suits_blocks(const Arithmetic& arithmetic, int64_t rows, int64_t depth, int64_t columns) {
  return !has_coarse_sums(arithmetic) && depth >= 16 && columns >= 8 &&
         rows * depth * columns >= 1 << 15;
}

bool sum_in_blocks(const Arithmetic& arithmetic, const Product& product,
                   const std::function<void(int64_t, int64_t, const Bounded&)>& take) {
  const int64_t depth = product.left.columns;
  if (!suits_blocks(arithmetic, product.left.rows, depth, product.right.columns) ||
      !is_moderate(product.left) || !is_moderate(product.right))
    return false;
  const LeftRows left(product.left);
  std::vector<TaskResult> tasks = tasks_of(product);
  const int64_t sums_per_task = std::min(rows_per_task, product.left.rows) * panel_width;
  const bool is_shared = product.left.rows * depth * product.right.columns >= least_shared_terms;
  const int64_t round = is_shared ? std::max<int64_t>(sums_per_round / sums_per_task, 1) : 1;
  for (std::span rest(tasks); !rest.empty();) {
    const std::span these = rest.first(std::min(round, std::ssize(rest)));
    rest = rest.subspan(these.size());
    note_work(std::ssize(these) * sums_per_task * depth);
    in_parallel(std::ssize(these), [&](int64_t t) {
      TaskResult& task = these[t];
      task.sums =
          PanelTask(arithmetic, product, left, task.first_column)
              .sums(task.first_row, std::min(rows_per_task, product.left.rows - task.first_row));
    });
    for (TaskResult& task : these) {
      const std::vector<Bounded> sums = std::move(task.sums);
      const int64_t width = std::min(panel_width, product.right.columns - task.first_column);
      for (int64_t row = 0; row * width < std::ssize(sums); ++row) {
        for (int64_t j = 0; j < width; ++j)
          take(task.first_row + row, task.first_column + j, sums[row * width + j]);
      }
    }
  }
  return true;
}

PlainSums plain_sums(const MatrixRef& left, const MatrixRef& right) {
  const std::vector<double> zeros(left.rows * right.columns);
  PlainSums sums{zeros, zeros};
  for (int64_t first = 0; first < right.columns; first += panel_width) {
    const Panel panel(right, first);
    std::vector<double> totals(left.rows * panel_width);
    std::vector<double> magnitudes(left.rows * panel_width);
    add_panel_product({left.data, left.rows, left.row_stride, panel.values.data(), left.columns},
                      totals.data(), magnitudes.data());
    for (int64_t row = 0; row < left.rows; ++row) {
      const int64_t to = row * right.columns + first;
      std::copy_n(&totals[row * panel_width], panel.width, &sums.totals[to]);
      std::copy_n(&magnitudes[row * panel_width], panel.width, &sums.magnitudes[to]);
    }
  }
  return sums;
}

}  // namespace opconform
