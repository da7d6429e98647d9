// Reductions that add or multiply, and the running sum.
#include <queue>

#include "core/numerics/sum.hpp"
#include "core/ops/common/softmax_row.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/families.hpp"
#include "core/ops/reduction/product_tally.hpp"
#include "core/ops/reduction/reduce_axes.hpp"
#include "core/ops/reduction/scans.hpp"

namespace opconform::reduction {
namespace {

using RealFormula = Bounded (*)(const Call&, const Slice&);
using IntegerFormula = void (*)(const Slice&, int64_t i, Expected& y);

auto by_dtype(RealFormula real, IntegerFormula integer) {
  return [=](const Call& call, const Slice& x, int64_t i, Expected& y) {
    x.tensor().is_floating() ? y.set(i, real(call, x)) : integer(x, i, y);
  };
}

// Σ term(x) in unsigned arithmetic, which wraps.
template <typename Term>
int64_t wrapping_sum(const Slice& x, const Term& term) {
  uint64_t total = 0;
  for (int64_t k = 0; k < x.size(); ++k) total += term(static_cast<uint64_t>(x.integer(k)));
  return static_cast<int64_t>(total);
}

bool fits(DType dtype, double value) {
  return value >= static_cast<double>(lowest_integer(dtype)) &&
         value < static_cast<double>(highest_integer(dtype)) + 1;
}

// The integer types that ONNX lists for the reductions that are not exact on integers.
constexpr TypeSet wide_numeric =
    types::floating | TypeSet{DType::int32, DType::int64, DType::uint32, DType::uint64};

// Integer data is computed on in floating point, and the result truncated. `inner` is a sum that a
// backend may take in the integer type instead, where it could wrap.
auto truncating(RealFormula real, RealFormula inner) {
  return [=](const Call& call, const Slice& x, int64_t i, Expected& y) {
    const Bounded result = real(call, x);
    if (x.tensor().is_floating()) return y.set(i, result);
    const DType dtype = x.tensor().dtype();
    const double low = std::trunc(result.value - result.error);
    const double high = std::trunc(result.value + result.error);
    if (!fits(dtype, low) || !fits(dtype, high) || !fits(DType::int64, high) ||
        !fits(dtype, inner(call, x).value)) {
      return y.waive(i, Waiver::overflow);
    }
    y.set_integer(i, static_cast<int64_t>(result.value));
    if (low != high) y.also_accept(i, low, high);
  };
}

void set_slice(const Slice& x, const Bounded& gradient, Expectation& dx) {
  for (int64_t k = 0; k < x.size(); ++k) dx[0].set(x.index(k), gradient);
}

// ---- ReduceSum, ReduceMean

Bounded total(const Call& call, const Slice& x) {
  return sum(call.arithmetic, x.size(), [&](int64_t k) { return x[k]; });
}

void integer_total(const Slice& x, int64_t i, Expected& y) {
  y.set_integer(i, wrapping_sum(x, std::identity()));
}

void total_gradient(const Call& /*call*/, const Slice& x, const Bounded& dy, Expectation& dx) {
  set_slice(x, dy, dx);
}

Bounded mean(const Call& call, const Slice& x) {
  return waive_if(x.size() == 0, total(call, x) / static_cast<double>(x.size()), Waiver::undefined);
}

void integer_mean(const Slice& x, int64_t i, Expected& y) {
  __extension__ using Wide = __int128;
  const DType dtype = x.tensor().dtype();
  Wide exact = 0;
  for (int64_t k = 0; k < x.size(); ++k) {
    exact += is_unsigned(dtype) ? Wide{static_cast<uint64_t>(x.integer(k))} : Wide{x.integer(k)};
  }
  if (x.size() == 0) return y.waive(i, Waiver::undefined);
  y.set_integer(i, static_cast<int64_t>(exact / x.size()));
  if (exact < lowest_integer(dtype) || exact > highest_integer(dtype)) y.waive(i, Waiver::overflow);
}

void mean_gradient(const Call& /*call*/, const Slice& x, const Bounded& dy, Expectation& dx) {
  set_slice(x, dy / static_cast<double>(x.size()), dx);
}

// ---- ReduceL1, ReduceSumSquare, ReduceL2

Bounded l1_norm(const Call& call, const Slice& x) {
  return sum(call.arithmetic, x.size(), [&](int64_t k) { return std::abs(x[k]); });
}

void integer_l1_norm(const Slice& x, int64_t i, Expected& y) {
  const bool is_signed = !is_unsigned(x.tensor().dtype());
  y.set_integer(i, wrapping_sum(x, [&](uint64_t bits) {
                  return is_signed && static_cast<int64_t>(bits) < 0 ? 0 - bits : bits;
                }));
}

// The gradient of a norm where the norm has its kink.
void set_kink(int64_t i, const Bounded& dy, Expected& dx) {
  if (!std::isfinite(dy.value)) return dx.waive(i, Waiver::non_finite);
  dx.accept_subgradients(i, -dy.value, dy.value);
}

void l1_gradient(const Call& /*call*/, const Slice& x, const Bounded& dy, Expectation& dx) {
  for (int64_t k = 0; k < x.size(); ++k) {
    if (std::isnan(x[k])) {
      dx[0].waive(x.index(k), Waiver::non_finite);
    } else if (x[k] == 0) {
      set_kink(x.index(k), dy, dx[0]);
    } else {
      dx[0].set(x.index(k), x[k] > 0 ? dy : -dy);
    }
  }
}

Bounded squares(const Call& call, const Slice& x) {
  return sum(call.arithmetic, x.size(), [&](int64_t k) { return x[k] * x[k]; });
}

void integer_squares(const Slice& x, int64_t i, Expected& y) {
  y.set_integer(i, wrapping_sum(x, [](uint64_t bits) { return bits * bits; }));
}

void squares_gradient(const Call& call, const Slice& x, const Bounded& dy, Expectation& dx) {
  for (int64_t k = 0; k < x.size(); ++k) dx[0].set(x.index(k), 2 * call.read(x[k]) * dy);
}

Bounded l2_norm(const Call& call, const Slice& x) { return sqrt(squares(call, x)); }

void l2_gradient(const Call& call, const Slice& x, const Bounded& dy, Expectation& dx) {
  const Bounded norm = stored(l2_norm(call, x));
  for (int64_t k = 0; k < x.size(); ++k) {
    if (norm.value == 0) {
      set_kink(x.index(k), dy, dx[0]);
    } else {
      dx[0].set(x.index(k), dy * stored(call.read(x[k]) / norm));
    }
  }
}

// ---- ReduceLogSum, ReduceLogSumExp

Bounded log_sum(const Call& call, const Slice& x) { return log(total(call, x)); }

void log_sum_gradient(const Call& call, const Slice& x, const Bounded& dy, Expectation& dx) {
  Bounded divisor = stored(total(call, x));
  // A backend that kept only y has the sum as exp(y).
  if (divisor.value > 0) divisor = widened(divisor, exp(stored(log_sum(call, x))).error);
  set_slice(x, dy / divisor, dx);
}

Bounded log_sum_exp(const Call& call, const Slice& x) {
  return SoftmaxRow(call.arithmetic, x.read(call)).log_sum_exp();
}

void log_sum_exp_gradient(const Call& call, const Slice& x, const Bounded& dy, Expectation& dx) {
  Bounded y = stored(log_sum_exp(call, x));
  // exp(x - y) gives zeros beside an infinity, and a softmax gives NaN.
  y = waive_if(std::isinf(y.value), y, Waiver::non_finite);
  for (int64_t k = 0; k < x.size(); ++k) {
    dx[0].set(x.index(k), dy * stored(exp_of_stored(call.read(x[k]) - y)));
  }
}

// ---- ReduceProd

Bounded product_of(const Call& call, const Slice& x, bool skip_zeros) {
  ProductTally tally;
  for (int64_t k = 0; k < x.size(); ++k) tally.add(skip_zeros && x[k] == 0 ? 1 : x[k]);
  // A gradient may store the products of each start and each end of the row.
  return tally.result(call.arithmetic, skip_zeros);
}

Bounded product(const Call& call, const Slice& x) { return product_of(call, x, false); }

void integer_product(const Slice& x, int64_t i, Expected& y) {
  uint64_t bits = 1;
  for (int64_t k = 0; k < x.size(); ++k) bits *= static_cast<uint64_t>(x.integer(k));
  y.set_integer(i, static_cast<int64_t>(bits));
}

void product_gradient(const Call& call, const Slice& x, const Bounded& dy, Expectation& dx) {
  int64_t zeros = 0;
  for (int64_t k = 0; k < x.size(); ++k) zeros += x[k] == 0 ? 1 : 0;
  const Bounded rest = stored(product_of(call, x, true));
  for (int64_t k = 0; k < x.size(); ++k) {
    const bool zero_among_others = zeros > (x[k] == 0 ? 1 : 0);
    const Bounded others = zero_among_others ? rest * 0 : x[k] == 0 ? rest : rest / call.read(x[k]);
    // Dividing y by a non-finite x gives NaN, where the product of the others may be finite.
    dx[0].set(x.index(k), waive_if(!std::isfinite(x[k]), dy * stored(others), Waiver::non_finite));
  }
}

// ---- CumSum

// Sums whose terms are only ever added to. A grows, so a term that it swallows stays swallowed.
class RunningSum {
 public:
  /// Of the terms of `x`, in any order.
  RunningSum(const Arithmetic& arithmetic, const Slice& x) : arithmetic_(arithmetic) {
    if (!has_coarse_sums(arithmetic)) return;
    SumTally whole;
    for (int64_t k = 0; k < x.size(); ++k) whole.add(std::isfinite(x[k]) ? x[k] : 0);
    partials_ = whole.partial_sums(arithmetic);
  }

  void add(double term) {
    tally_.add(term);
    if (partials_) partials_->add(term);
    if (arithmetic_.sums != SumBound::random || !std::isfinite(term)) return;
    magnitude_ += std::abs(term);
    sizes_.push(std::abs(term));
    const double u = fine_roundoff(arithmetic_);
    for (; !sizes_.empty() && sizes_.top() < u * magnitude_; sizes_.pop()) {
      tally_.add_again(sizes_.top(), u);
    }
  }
  Bounded result() const {
    Bounded total = tally_.result(arithmetic_, partials_ ? &*partials_ : nullptr);
    total.noise = 0;  // It holds the errors of all before it, so a row is one sample and not many.
    return total;
  }

 private:
  const Arithmetic& arithmetic_;
  SumTally tally_;
  std::optional<PartialSums> partials_;
  double magnitude_ = 0;
  std::priority_queue<double, std::vector<double>, std::greater<>> sizes_;
};

void scan_row(const Call& call, const Slice& x, bool exclusive, bool reverse, Expected& y) {
  RunningSum real(call.arithmetic, x);
  uint64_t integer = 0;
  for (int64_t step = 0; step < x.size(); ++step) {
    const int64_t k = reverse ? x.size() - 1 - step : step;
    if (x.tensor().is_floating()) {
      if (exclusive) y.set(x.index(k), real.result());
      real.add(x[k]);
      if (!exclusive) y.set(x.index(k), real.result());
    } else {
      const uint64_t before = integer;
      integer += static_cast<uint64_t>(x.integer(k));
      y.set_integer(x.index(k), static_cast<int64_t>(exclusive ? before : integer));
    }
  }
}

void scan(const Call& call, const Tensor& x, bool reverse, Expected& y) {
  if (x.size() == 0) return;
  const Slices rows(x.shape(), scan_axis(call));
  const bool exclusive = call.flag("exclusive");
  for (int64_t i = 0; i < rows.count(); ++i) scan_row(call, rows.of(x, i), exclusive, reverse, y);
}

Op cumsum() {
  return scanning_op(
      {.name = "CumSum",
       .summary =
           "Running sums along axis: from the end if reverse is set, and without the element "
           "itself if exclusive is set.",
       .conventions = "Integers wrap. NaN and infinities reach only the sums that hold them.",
       .allowance = "Each element is a sum of its own terms, and so is each of the gradient.",
       .forward = [](const Call& call,
                     Expectation& y) { scan(call, call.input(0), call.flag("reverse"), y[0]); },
       .backward =
           [](const Call& call, const Operands& dy, Expectation& dx) {
             if (dx.has(0)) scan(call, *dy[0], !call.flag("reverse"), dx[0]);
           }},
      {});
}

void add_sums(std::vector<Op>& ops) {
  ops.push_back(
      reducing_op({.name = "ReduceSum",
                   .summary = "Σ x over axes.",
                   .conventions = "An empty set gives 0. Integers wrap.",
                   .allowance = "A sum. The gradient is dy itself."},
                  {.forward = by_dtype(total, integer_total), .backward = total_gradient}));
  ops.push_back(reducing_op(
      {.name = "ReduceMean",
       .summary = "Σ x / n over axes.",
       .conventions = "An empty set is not judged. An integer mean is truncated, and is not "
                      "judged if the sum does not fit the type.",
       .allowance = "A sum and a quotient. The gradient is a quotient."},
      {.forward = by_dtype(mean, integer_mean), .backward = mean_gradient}));
  ops.push_back(reducing_op(
      {.name = "ReduceProd",
       .summary = "Π x over axes.",
       .conventions = "An empty set gives 1. Integers wrap. The gradient is the product of the "
                      "other elements, also where some are 0. At a non-finite x it is not judged.",
       .allowance = "One rounding for each factor, and what an underflow loses. Not judged if a "
                    "partial product can overflow. The gradient may be dy·(y / x) from the "
                    "stored y, with the quotient stored too."},
      {.range = {-2.5, 2.5},  // The geometric mean is near 1, so that long products stay in range.
       .forward = by_dtype(product, integer_product),
       .backward = product_gradient}));
}

void add_norms(std::vector<Op>& ops) {
  ops.push_back(reducing_op(
      {.name = "ReduceL1",
       .summary = "Σ |x| over axes.",
       .conventions = "An empty set gives 0. Integers wrap. The gradient at 0 is 0, and at NaN it "
                      "is not judged.",
       .allowance = "A sum. The gradient is dy or -dy."},
      {.forward = by_dtype(l1_norm, integer_l1_norm), .backward = l1_gradient}));
  ops.push_back(
      reducing_op({.name = "ReduceSumSquare",
                   .summary = "Σ x² over axes.",
                   .conventions = "An empty set gives 0. Integers wrap.",
                   .allowance = "A sum of products. The gradient is a product."},
                  {.forward = by_dtype(squares, integer_squares), .backward = squares_gradient}));
  ops.push_back(reducing_op(
      {.name = "ReduceL2",
       .summary = "√Σ x² over axes.",
       .conventions = "An empty set gives 0. The gradient of an all-zero set is 0. An integer "
                      "result is truncated, and is not judged if the sum does not fit the type.",
       .allowance = "A sum of products and a root. The gradient may be dy·(x / y) from the stored "
                    "y, with the quotient stored too."},
      {.types = wide_numeric, .forward = truncating(l2_norm, squares), .backward = l2_gradient}));
}

void add_logarithms(std::vector<Op>& ops) {
  ops.push_back(reducing_op(
      {.name = "ReduceLogSum",
       .summary = "log Σ x over axes.",
       .conventions = "An empty set gives -inf, and a negative sum NaN. An integer result is "
                      "truncated, and is not judged if it or the sum does not fit the type.",
       .allowance = "A sum and a logarithm. The gradient dy / Σ x may use the stored sum or y."},
      {.types = wide_numeric,
       .range = {0.25, 4},
       .forward = truncating(log_sum, total),
       .backward = log_sum_gradient}));
  ops.push_back(reducing_op(
      {.name = "ReduceLogSumExp",
       .summary = "log Σ exp(x) over axes.",
       .conventions = "Data of any size must work. An empty set, or one of only -inf, gives -inf, "
                      "and +inf gives +inf: their gradients are not judged. An integer result is "
                      "truncated.",
       .allowance = "As for LogSoftmax. The gradient may be dy·exp(x - y) from the stored y, with "
                    "each step stored too."},
      {.types = wide_numeric,
       .forward = truncating(log_sum_exp, log_sum_exp),
       .backward = log_sum_exp_gradient}));
}

}  // namespace

void add_sum_and_product_ops(std::vector<Op>& ops) {
  add_sums(ops);
  add_norms(ops);
  add_logarithms(ops);
  ops.push_back(cumsum());
}

}  // namespace opconform::reduction
