// Running products and the running log-sum-exp.
#include "core/ops/reduction/scans.hpp"

#include <algorithm>

#include "core/ops/common/slices.hpp"
#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/families.hpp"
#include "core/ops/reduction/product_tally.hpp"

namespace opconform::reduction {
namespace {

// Calls visit(the flat indices of one line along the axis).
template <typename Visit>
void for_each_line(const Tensor& x, int64_t axis, bool reverse, const Visit& visit) {
  if (x.size() == 0) return;
  const Slices lines(x.shape(), axis);
  Index places(x.dim(axis));
  for (int64_t i = 0; i < lines.count(); ++i) {
    const Slice line = lines.of(x, i);
    for (int64_t k = 0; k < line.size(); ++k)
      places[k] = line.index(reverse ? line.size() - 1 - k : k);
    visit(places);
  }
}

// ---- CumProd

void running_products(const Call& call, const Index& line, Expected& y) {
  const Tensor& x = call.input(0);
  const bool exclusive = call.flag("exclusive");
  ProductTally real;
  uint64_t integer = 1;
  const auto give = [&](int64_t i) {
    x.is_floating() ? y.set(i, real.result(call.arithmetic))
                    : y.set_integer(i, static_cast<int64_t>(integer));
  };
  for (const int64_t i : line) {
    if (exclusive) give(i);
    real.add(x[i]);
    if (!x.is_floating()) integer *= static_cast<uint64_t>(x.integer(i));
    if (!exclusive) give(i);
  }
}

// dx[k] = Σ dy[j] · Π x[i], over j ≥ k and the i ≤ j other than k.
class RunningProductGradient {
 public:
  RunningProductGradient(const Arithmetic& arithmetic, std::vector<double> x,
                         std::vector<double> dy)
      : arithmetic_(arithmetic), x_(std::move(x)), dy_(std::move(dy)), before_{1} {
    for (size_t k = 0; k < x_.size(); ++k) {
      factors_.add(x_[k]);
      before_.push_back(before_.back() * x_[k]);
      if (std::isfinite(dy_[k])) incoming_ += std::abs(dy_[k]);
      largest_output_ = std::max(largest_output_, std::abs(before_.back()));
      is_finite_ = is_finite_ && std::isfinite(x_[k]) && std::isfinite(dy_[k]);
      passes_nan_ = passes_nan_ && x_[k] != 0 && !std::isinf(x_[k]) && !std::isinf(dy_[k]);
    }
  }

  std::vector<Bounded> results() const {
    // A parallel scan of several kernels stores a product for each element.
    const double stored_steps =
        arithmetic_.evaluation ? 3 * std::sqrt(static_cast<double>(x_.size())) : 0;
    const double relative = 2 * factors_.relative_error(arithmetic_) +
                            (8 + stored_steps) * arithmetic_.u() +
                            (reads_output() ? arithmetic_.storage.unit_roundoff() : 0);
    std::vector<Bounded> dx(x_.size());
    double rest = 0;
    double rest_size = 0;
    for (size_t k = x_.size(); k-- > 0;) {
      const double next = k + 1 < x_.size() ? x_[k + 1] : 0;
      rest = dy_[k] + next * rest;
      rest_size = std::abs(dy_[k]) + std::abs(next) * rest_size;
      const double value = before_[k] * rest;
      const double error = relative * std::abs(before_[k]) * rest_size + lost_to_underflow(x_[k]);
      dx[k] = waive({value, is_finite_ ? error : 0, &arithmetic_}, doubt(value));
    }
    return dx;
  }

 private:
  bool reads_output() const { return arithmetic_.leniencies.has(Leniency::product_from_output); }

  std::optional<Waiver> doubt(double value) const {
    if (std::isnan(value) && passes_nan_) return std::nullopt;
    if (!is_finite_) return Waiver::non_finite;
    const double reach = factors_.highest(arithmetic_.sums) * std::max(incoming_, 1.0);
    const bool output_overflows = reads_output() && largest_output_ > arithmetic_.storage.max();
    if (reach > arithmetic_.compute.max() || output_overflows) return Waiver::overflow;
    return std::nullopt;
  }

  // In a partial product, or in the stored y of a kernel that divides Σ dy · y by x.
  double lost_to_underflow(double x) const {
    const double lowest = factors_.lowest(arithmetic_.sums);
    const double least = arithmetic_.compute.min_normal();
    const FloatFormat& storage = arithmetic_.storage;
    const bool stores_subnormals = reads_output() && x != 0 && lowest < storage.min_normal();
    return incoming_ * ((lowest < least ? least * factors_.highest(arithmetic_.sums) : 0) +
                        (stores_subnormals ? storage.min_subnormal() / std::abs(x) : 0));
  }

  const Arithmetic& arithmetic_;
  std::vector<double> x_;
  std::vector<double> dy_;
  std::vector<double> before_;
  ProductTally factors_;
  double incoming_ = 0;
  double largest_output_ = 0;
  bool is_finite_ = true;
  // Kernels have paths of their own for zeros, which leave terms out.
  bool passes_nan_ = true;
};

void cumprod_backward(const Call& call, const Operands& dy, Expectation& dx) {
  if (!dx.has(0)) return;
  // An exclusive result is the inclusive one of the element before it.
  const size_t shift = call.flag("exclusive") ? 1 : 0;
  for_each_line(call.input(0), scan_axis(call), call.flag("reverse"), [&](const Index& line) {
    std::vector<double> x;
    std::vector<double> incoming;
    for (size_t k = 0; k + shift < line.size(); ++k) {
      x.push_back(call.input(0)[line[k]]);
      incoming.push_back((*dy[0])[line[k + shift]]);
    }
    const std::vector<Bounded> gradient =
        RunningProductGradient(call.arithmetic, std::move(x), std::move(incoming)).results();
    for (size_t k = 0; k < gradient.size(); ++k) dx[0].set(line[k], gradient[k]);
  });
}

Op cumprod() {
  return scanning_op(
      {.name = "CumProd",
       .summary = "Running products along axis: from the end if reverse is set, and without the "
                  "element itself if exclusive is set.",
       .conventions = "Integers wrap. NaN and infinities reach only the products that hold them. "
                      "The gradient holds where factors are 0 too. In a line that is not finite, "
                      "only its NaNs are judged.",
       .allowance = "Each element is a ReduceProd of its own factors. The gradient is a sum of "
                    "such products.",
       .leniencies = {Leniency::product_from_output},
       .forward =
           [](const Call& call, Expectation& y) {
             for_each_line(call.input(0), scan_axis(call), call.flag("reverse"),
                           [&](const Index& line) { running_products(call, line, y[0]); });
           },
       .backward = cumprod_backward},
      {-2.5, 2.5});
}

// ---- LogCumSumExp

// The relative error of a running sum of `count` exponentials. A kernel may carry its logarithm
// instead, which is of the size `logarithm` and is rounded at each step.
double running_exp_error(const Arithmetic& arithmetic, double count, double logarithm) {
  const double steps =
      arithmetic.sums == SumBound::random ? std::min(count, 3 * std::sqrt(count)) : count;
  const Accumulator held = arithmetic.sum_format();
  const double each = std::max(arithmetic.wide_u(), roundoff(held.format, held.rounding));
  // A parallel scan rescales its sums once on each level.
  const double levels = 1 + std::log2(count);
  const double functions =
      levels * (arithmetic.function_error(8) + arithmetic.budget(Function::exp, 1)) +
      count * arithmetic.budgets[Function::exp].abs;
  const double stored_steps = arithmetic.evaluation ? arithmetic.u() * (logarithm + 2 * levels) : 0;
  return steps * each * (logarithm + levels) + functions + stored_steps;
}

std::vector<Bounded> running_log_sum_exps(const Call& call, const Index& line) {
  const Arithmetic& arithmetic = call.arithmetic;
  std::vector<Bounded> y;
  double total = -infinity;
  for (const int64_t i : line) {
    const double x = call.input(0)[i];
    const double high = std::max(total, x);
    const double gap = std::isfinite(high) ? std::min(total, x) - high : -infinity;
    total = std::isnan(x) ? x : high + std::log1p(std::exp(gap));
    const auto count = static_cast<double>(y.size() + 1);
    const double error = running_exp_error(arithmetic, count, std::abs(total)) +
                         arithmetic.budget(Function::log, 1 + std::log(count));
    y.push_back(widened(call.read(total), std::isfinite(total) ? error : 0));
  }
  return y;
}

// dx[k] = Σ dy[j] · exp(x[k] - y[j]) over j ≥ k. The sums are carried in units of exp(-y[k]).
void running_log_sum_exp_gradient(const Call& call, const Index& line, const Tensor& dy,
                                  Expected& dx) {
  const Arithmetic& arithmetic = call.arithmetic;
  const std::vector<Bounded> y = running_log_sum_exps(call, line);
  double total = 0;
  double size = 0;
  double carried = 0;
  double incoming = 0;
  bool meets_infinity = false;
  for (size_t k = line.size(); k-- > 0;) {
    const double x = call.input(0)[line[k]];
    const double g = dy[line[k]];
    const double decay = k + 1 < line.size() ? std::exp(y[k].value - y[k + 1].value) : 0;
    const auto add = [&](double& sum, double term) { sum = term + (decay == 0 ? 0 : decay * sum); };
    total = g + decay * total;
    add(size, std::abs(g));
    add(carried, g == 0 ? 0 : std::abs(g) * std::expm1(std::min(stored(y[k]).error, 1.0)));
    incoming += std::abs(g);
    meets_infinity = meets_infinity || std::isinf(y[k].value) || std::isinf(g);

    const double share = std::exp(x - y[k].value);
    const auto count = static_cast<double>(line.size() - k);
    const double reach = std::abs(y[k].value) + (share > 0 ? 4 * (y[k].value - x) : 0);
    const double error = share * (carried + size * running_exp_error(arithmetic, count, reach)) +
                         incoming * (arithmetic.flush_limit() + arithmetic.compute.min_subnormal() +
                                     arithmetic.budgets[Function::exp].abs);
    Bounded result = widened({share * total, 0, &arithmetic}, std::isnan(error) ? 0 : error);
    result = waive_if(meets_infinity, result, Waiver::non_finite);
    result = waive_if(arithmetic.overflows(incoming), result, Waiver::overflow);
    const bool is_lost = std::isfinite(y[k].value) && !(stored(y[k]).error < 1);
    dx.set(line[k], waive_if(is_lost, result, Waiver::ill_conditioned));
  }
}

Op log_cum_sum_exp() {
  return {
      .name = "LogCumSumExp",
      .family = "Reduction",
      .summary = "log Σ exp(x) over each element and those before it along axis.",
      .conventions =
          "Data of any size must work, also where later elements dwarf earlier ones. From a NaN on "
          "the result is NaN, and else from +inf on it is +inf. While there is only -inf it is "
          "-inf. A gradient that meets an infinite result is not judged.",
      .allowance =
          "A rounding of the result for each element so far, since a kernel may carry the "
          "logarithm, and an exp for each level of a parallel scan. The gradient Σ dy·exp(x - y) "
          "may use the stored y.",
      .inputs = {input("X", types::floating).differentiable()},
      .outputs = {{"Y"}},
      .attributes = {attribute("axis", 0)},
      .constraints = {axis_in_range()},
      .infer = same_shape,
      .forward =
          [](const Call& call, Expectation& y) {
            for_each_line(call.input(0), call.axis(), false, [&](const Index& line) {
              const std::vector<Bounded> totals = running_log_sum_exps(call, line);
              for (size_t k = 0; k < line.size(); ++k) y[0].set(line[k], totals[k]);
            });
          },
      .backward =
          [](const Call& call, const Operands& dy, Expectation& dx) {
            for_each_line(call.input(0), call.axis(), false, [&](const Index& line) {
              running_log_sum_exp_gradient(call, line, *dy[0], dx[0]);
            });
          },
      .draw =
          [](Draw& draw) {
            const Shape shape = draw.shape(1);
            if (draw.chance(0.8)) draw.attribute("axis", draw.axis(std::ssize(shape)));
            draw.input(shape, draw.pick<Range>({{-3, 3}, {-3, 3}, {-12, 12}, {97, 103}}));
          },
  };
}

Violation check_scan_axis(const Call& call) {
  const int64_t axis = call.input(1).integer(0);
  const int64_t rank = call.input(0).rank();
  return unless(is_axis(axis, rank), "it is {}, and the rank is {}", axis, rank);
}

}  // namespace

int64_t scan_axis(const Call& call) {
  return from_end(call.input(1).integer(0), call.input(0).rank());
}

Op scanning_op(Op op, Range range) {
  op.family = "Reduction";
  op.inputs = {input("x", types::numeric).differentiable(), input("axis", types::index).geometry()};
  op.outputs = {{"y"}};
  op.attributes = {flag_attribute("exclusive", false), flag_attribute("reverse", false)};
  op.constraints = {one_element(1, "axis"), {"axis", "axis is in [-rank, rank)", check_scan_axis}};
  op.infer = same_shape;
  op.draw = [range](Draw& draw) {
    const Shape shape = draw.shape(1);
    draw.flags_and_choices();
    draw.input(shape, range);
    draw.input_of({}, {draw.axis(std::ssize(shape))});
  };
  return op;
}

void add_scan_ops(std::vector<Op>& ops) { ops.insert(ops.end(), {cumprod(), log_cum_sum_exp()}); }

}  // namespace opconform::reduction
