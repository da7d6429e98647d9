// Reductions, and the ops that select by order.
#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/running.hpp"

namespace opconform::lowering {
namespace {

using X = const Expr&;

Dims reduced_axes(const CallView& call) {
  const int64_t rank = call.input(0).rank();
  if (call.has("axis")) return {axis_of(call)};
  const Dims axes = wrap_axes(host_integers(call.input(1)), rank);
  return axes.empty() && !flag(call, "noop_with_empty_axes") ? sequence(0, rank) : axes;
}

/// The input's shape with 1 for each reduced axis.
Dims kept_shape(const CallView& call) {
  Dims shape = call.input(0).shape();
  for (const int64_t axis : reduced_axes(call)) shape[axis] = 1;
  return shape;
}

OutputTypes reduction_type(const CallView& call) {
  if (flag(call, "keepdims")) return shaped(call, kept_shape(call));
  const sdk::TensorView x = call.input(0);
  Dims shape;
  for (const int64_t axis : other_axes(x.rank(), reduced_axes(call))) shape.push_back(x.dim(axis));
  return shaped(call, shape);
}

/// The input of a reduction, and folds over its reduced axes.
struct Reduction {
  explicit Reduction(Context& context)
      : c(context), x(context.input(0)), kept(kept_shape(context.call())) {}

  Tensor folded(X term, Fold fold = Fold::sum) const {
    return c.reduced(kept, x.shape, term, fold);
  }
  int64_t term_count() const { return x.count() / product(kept); }

  Context& c;
  Tensor x;
  Dims kept;
};

using ReductionGradient = Expr (*)(const Reduction&, X dy);

Op reduction(const std::function<void(const Reduction&, const Tensor& y)>& write,
             ReductionGradient gradient) {
  return {reduction_type,
          [write](Context& c) {
            const Reduction r(c);
            write(r, c.output(0).reshaped(r.kept));
          },
          [gradient](Context& c) {
            const Reduction r(c);
            c.map(c.input_gradient(0), gradient(r, c.output_gradient(0).reshaped(r.kept)));
          }};
}

/// The result is a fold of one term for each element.
Op plain_fold(Fold fold, Expr (*term)(X), ReductionGradient gradient) {
  return reduction(
      [=](const Reduction& r, const Tensor& y) {
        r.c.reduce(r.x.shape, {{y, term(r.x), fold}});
      },
      gradient);
}

/// The result is a function of folds.
Op finished_fold(Expr (*value)(const Reduction&), ReductionGradient gradient) {
  return reduction([=](const Reduction& r, const Tensor& y) { r.c.map(y, value(r)); }, gradient);
}

Expr itself(X x) { return x; }

Expr norm(const Reduction& r) { return sqrt(r.folded(square(to_real(r.x)))); }

Expr norm_gradient(const Reduction& r, X dy) {
  const Expr length = norm(r);
  return where(length == 0, 0, dy * (r.x / length));
}

/// The maximum, which keeps exp from overflowing, or 0 where it is not finite.
Expr exp_shift(const Reduction& r) {
  const Tensor largest = r.folded(to_real(r.x), Fold::maximum);
  return where(abs(largest) < infinity, largest, 0);
}

Expr log_sum_exp(const Reduction& r) {
  const Expr shift = exp_shift(r);
  return shift + log(r.folded(exp(r.x - shift)));
}

Expr log_sum_exp_gradient(const Reduction& r, X dy) {
  const Expr weight = exp(r.x - exp_shift(r));
  return dy * (weight / r.folded(weight));
}

/// Tied elements share the gradient equally.
Expr extreme_gradient(const Reduction& r, X dy) {
  const Expr wins = same(r.x, r.c.output(0).reshaped(r.kept));
  return where(wins, dy / r.folded(wins), 0);
}

/// The product of the other elements is that of those before times that of those after. Dividing
/// the whole product instead would fail on zeros, infinities and underflow.
Expr product_gradient(const Reduction& r, X dy) {
  const Dims axes = reduced_axes(r.c.call());
  const Dims order = join({other_axes(r.x.rank(), axes), axes});
  Dims inverse(order.size());
  for (int64_t i = 0; i < r.x.rank(); ++i) inverse[order[i]] = i;

  const Tensor gathered = r.c.dense(r.x.permuted(order));
  const Dims lines{product(r.kept), r.term_count()};
  const auto side = [&](bool after) {
    const Tensor products = r.c.temporary(lines);
    running_fold(r.c, products, gathered.reshaped(lines), {1, Fold::product, true, after});
    return products.reshaped(gathered.shape).permuted(inverse);
  };
  const Tensor before = side(false);
  return dy * (before * side(true));
}

// ---- Selection by order

Op arg_extreme(Fold fold) {
  return {[](const CallView& call) {
            return OutputTypes{{OC_INT64, reduction_type(call)[0].shape, {}}};
          },
          [fold](Context& c) {
            const Reduction r(c);
            const bool last = flag(c.call(), "select_last_index");
            const Fold pick = last ? Fold::maximum : Fold::minimum;
            const Expr candidate =
                where(same(r.x, r.folded(r.x, fold)), coordinate(axis_of(c.call()), r.x.rank()),
                      identity_of(pick, OC_INT64));
            c.reduce(r.x.shape, {{c.output(0).reshaped(r.kept), candidate, pick}});
          }};
}

void hardmax(Context& c) {
  const Reduction r(c);
  const Expr place = coordinate(axis_of(c.call()), r.x.rank());
  const Expr candidate =
      where(same(r.x, r.folded(r.x, Fold::maximum)), place, identity_of(Fold::minimum, OC_INT64));
  c.map(c.output(0), place == r.folded(candidate, Fold::minimum));
}

OutputTypes top_k_type(const CallView& call) {
  const Dims shape = with(call.input(0).shape(), axis_of(call), host_integers(call.input(1))[0]);
  return {{call.input(0).dtype(), shape, {}}, {OC_INT64, shape, {}}};
}

/// As [before, after, axis], so that the lines are last.
Tensor as_lines(const Context& c, const Tensor& tensor) {
  return tensor ? tensor.reshaped(around(tensor.shape, axis_of(c.call()))).transposed() : tensor;
}

Tensor top_positions(Context& c) {
  const Tensor x = as_lines(c, c.input(0));
  const Expr key = flag(c.call(), "largest") ? -1 - ordinal(x) : ordinal(x);
  return c.sort(x.shape, key, host_integers(c.call().input(1))[0]);
}

Expr element_of_line(const Context& c, X place) {
  const Tensor x = as_lines(c, c.input(0));
  return position(x.sliced(2, 0, 1)) + place * x.stride(2);
}

void top_k(Context& c) {
  const Tensor places = top_positions(c);
  c.map({{as_lines(c, c.output(0)), gather(c.input(0), element_of_line(c, places))},
         {as_lines(c, c.output(1)), places}});
}

void top_k_backward(Context& c) {
  const Tensor places = c.output(1) ? as_lines(c, c.output(1)) : top_positions(c);
  c.scatter(c.input_gradient(0), 0, {places.shape, element_of_line(c, places), {0, 1, 2}},
            as_lines(c, c.output_gradient(0)), Fold::replace);
}

}  // namespace

void add_reduction_ops(Catalogue& ops) {
  using R = const Reduction&;
  ops["ReduceSum"] = plain_fold(Fold::sum, itself, [](R, X dy) { return dy; });
  ops["ReduceL1"] = plain_fold(Fold::sum, abs, [](R r, X dy) { return dy * sign(r.x); });
  ops["ReduceSumSquare"] = plain_fold(Fold::sum, square, [](R r, X dy) { return dy * r.x * 2; });
  ops["ReduceProd"] = plain_fold(Fold::product, itself, product_gradient);
  ops["ReduceMax"] = plain_fold(Fold::maximum, itself, extreme_gradient);
  ops["ReduceMin"] = plain_fold(Fold::minimum, itself, extreme_gradient);
  ops["ReduceMean"] = finished_fold([](R r) { return r.folded(r.x) / r.term_count(); },
                                    [](R r, X dy) { return dy / r.term_count(); });
  ops["ReduceLogSum"] = finished_fold([](R r) { return log(r.folded(r.x)); },
                                      [](R r, X dy) { return dy / r.folded(r.x); });
  ops["ReduceL2"] = finished_fold(norm, norm_gradient);
  ops["ReduceLogSumExp"] = finished_fold(log_sum_exp, log_sum_exp_gradient);
  ops["ArgMax"] = arg_extreme(Fold::maximum);
  ops["ArgMin"] = arg_extreme(Fold::minimum);
  ops["Hardmax"] = {same_shape, hardmax};
  ops["TopK"] = {top_k_type, top_k, top_k_backward};
}

}  // namespace opconform::lowering
