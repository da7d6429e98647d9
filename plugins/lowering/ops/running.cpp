// CumSum, CumProd and LogCumSumExp.
#include "plugins/lowering/ops/running.hpp"

#include <utility>

#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

Tensor flipped(const Tensor& tensor, int64_t axis) {
  return tensor.sliced(axis, tensor.dim(axis) - 1, tensor.dim(axis), -1);
}

Running cumulative(const CallView& call, Fold fold) {
  return {wrap_axis(host_integers(call.input(1))[0], call.input(0).rank()), fold,
          flag(call, "exclusive"), flag(call, "reverse")};
}

/// The parts of each line whose elements are `distance` apart, for a scan that doubles that.
struct Stride {
  Tensor start(const Tensor& lines) const { return lines.sliced(axis, 0, distance); }
  Tensor later(const Tensor& lines) const { return lines.sliced(axis, distance, rest(lines)); }
  Tensor earlier(const Tensor& lines) const { return lines.sliced(axis, 0, rest(lines)); }
  int64_t rest(const Tensor& lines) const { return lines.dim(axis) - distance; }

  int64_t axis;
  int64_t distance;
};

/// s[k] = terms[k] + factor[k] · s[k - 1], which no Scan can fold, in log2(length) steps. `carry`
/// gives the product of the factors over one stride. It is called once for each, shortest first.
Tensor discounted_sums(Context& c, const Dims& shape, int64_t axis, const Expr& terms,
                       const std::function<Expr(const Stride&)>& carry) {
  Tensor sums = c.evaluate(shape, terms);
  Tensor next = c.temporary(shape);
  for (Stride by{axis, 1}; by.distance < shape[axis]; by.distance *= 2) {
    const Expr factor = carry(by);
    c.map(by.start(next), by.start(sums));
    c.map(by.later(next), by.later(sums) + factor * by.earlier(sums));
    std::swap(sums, next);
  }
  return sums;
}

/// dx[k] = the product before k, times s[k] = dy[k] + x[k + 1] · s[k + 1]. Nothing is divided, so
/// zeros need no care. The tensors here run from the end of the op's own direction.
void cumulative_product_gradient(Context& c) {
  const Running how = cumulative(c.call(), Fold::product);
  const int64_t axis = how.axis;
  const auto backwards = [&](const Tensor& t) { return how.reverse ? t : flipped(t, axis); };
  Tensor x = backwards(c.input(0));
  Tensor dx = backwards(c.input_gradient(0));
  Tensor dy = backwards(c.output_gradient(0));
  if (how.exclusive) {
    const Stride one{axis, 1};
    c.map(one.start(dx), 0);
    x = one.later(x);
    dx = one.later(dx);
    dy = one.earlier(dy);
    if (x.count() == 0) return;
  }
  Tensor factors = x;  // From each element on, over one stride.
  const Tensor sums = discounted_sums(c, x.shape, axis, dy, [&](const Stride& by) {
    const int64_t count = by.rest(x);
    if (by.distance > 1) {
      factors =
          c.evaluate(with(x.shape, axis, count),
                     factors.sliced(axis, 0, count) * factors.sliced(axis, by.distance / 2, count));
    }
    return Expr(factors.sliced(axis, 0, count));
  });
  const Tensor before = c.temporary(x.shape);
  running_fold(c, before, x, {axis, Fold::product, true, true});
  c.map(dx, before * sums);
}

/// Each running sum of exponentials is held in units of its own largest term.
struct RunningExp {
  explicit RunningExp(Context& c)
      : x(c.input(0)), axis(axis_of(c.call())), shifts(finite_maxima(c, x, axis)) {
    sums = discounted_sums(c, x.shape, axis, exp(x - shifts), [&](const Stride& by) {
      return rescaling(by.earlier(shifts), by.later(shifts));
    });
  }

  static Tensor finite_maxima(Context& c, const Tensor& lines, int64_t along) {
    const Tensor maxima = c.temporary(lines.shape);
    c.scan(maxima, along, lines, Fold::maximum);
    return c.evaluate(lines.shape, where(abs(maxima) < infinity, maxima, 0));
  }
  /// The maxima ascend, except where 0 stands for one that is not finite.
  static Expr rescaling(const Expr& from, const Expr& to) { return exp(min(from - to, 0)); }

  Tensor x;
  int64_t axis;
  Tensor shifts;
  Tensor sums;
};

void running_log_sum_exp(Context& c) {
  const RunningExp running(c);
  c.map(c.output(0), running.shifts + log(running.sums));
}

void running_log_sum_exp_gradient(Context& c) {
  const RunningExp running(c);
  const auto backwards = [&](const Tensor& lines) { return flipped(lines, running.axis); };
  const Tensor shifts = backwards(running.shifts);
  const Tensor pulls = discounted_sums(
      c, shifts.shape, running.axis, backwards(c.output_gradient(0)) / backwards(running.sums),
      [&](const Stride& by) {
        return RunningExp::rescaling(by.later(shifts), by.earlier(shifts));
      });
  c.map(c.input_gradient(0), exp(running.x - running.shifts) * backwards(pulls));
}

}  // namespace

void running_fold(Context& c, Tensor y, Tensor x, const Running& how) {
  const int64_t length = x.dim(how.axis);
  if (how.reverse) {
    x = x.sliced(how.axis, length - 1, length, -1);
    y = y.sliced(how.axis, length - 1, length, -1);
  }
  if (how.exclusive) {
    c.map(y.sliced(how.axis, 0, 1), identity_of(how.fold, y.dtype));
    x = x.sliced(how.axis, 0, length - 1);
    y = y.sliced(how.axis, 1, length - 1);
  }
  c.scan(y, how.axis, x, how.fold);
}

void add_running_ops(Catalogue& ops) {
  const auto folding = [](Fold fold) {
    return [fold](Context& c) {
      running_fold(c, c.output(0), c.input(0), cumulative(c.call(), fold));
    };
  };
  ops["CumSum"] = {same_shape, folding(Fold::sum), [](Context& c) {
                     Running how = cumulative(c.call(), Fold::sum);
                     how.reverse = !how.reverse;
                     running_fold(c, c.input_gradient(0), c.output_gradient(0), how);
                   }};
  ops["CumProd"] = {same_shape, folding(Fold::product), cumulative_product_gradient};
  ops["LogCumSumExp"] = {same_shape, running_log_sum_exp, running_log_sum_exp_gradient};
}

}  // namespace opconform::lowering
