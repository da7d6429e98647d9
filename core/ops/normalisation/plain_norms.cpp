// The normalisations that have no scale and no bias.
#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/common/powers.hpp"
#include "core/ops/common/slices.hpp"
#include "core/ops/common/source_map.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::normalisation {
namespace {

using Line = std::vector<Bounded>;

// An op that maps each slice of its one input to the same slice of its output.
struct LineFormulas {
  Slices (*lines)(const Call&);
  Line (*forward)(const Call&, const Line& x);
  Line (*backward)(const Call&, const Line& x, const Line& dy);
};

void set_lines(const Call& call, const LineFormulas& formulas, const Tensor* dy, Expected& out) {
  if (out.size() == 0) return;
  const Slices lines = formulas.lines(call);
  for (int64_t i = 0; i < lines.count(); ++i) {
    const Slice x = lines.of(call.input(0), i);
    const Line results = dy == nullptr
                             ? formulas.forward(call, x.read(call))
                             : formulas.backward(call, x.read(call), lines.of(*dy, i).read(call));
    for (int64_t k = 0; k < x.size(); ++k) out.set(x.index(k), results[k]);
  }
}

Op line_op(Op op, const LineFormulas& formulas) {
  op.family = "Normalisation";
  op.infer = same_shape;
  op.forward = [=](const Call& call, Expectation& y) { set_lines(call, formulas, nullptr, y[0]); };
  op.backward = [=](const Call& call, const Operands& dy, Expectation& dx) {
    set_lines(call, formulas, dy[0].get(), dx[0]);
  };
  return op;
}

Bounded statistic(const Bounded& x) { return x.arithmetic->stores_statistics ? stored(x) : x; }

// Σ dy · y, from the stored y.
Bounded projection(const Call& call, const Line& y, const Line& dy) {
  return sum(call.arithmetic, std::ssize(y), [&](int64_t k) { return dy[k] * stored(y[k]); });
}

// (dy - rest) / divisor, where each of the two terms may be divided on its own.
Bounded divided_difference(const Bounded& dy, const Bounded& rest, const Bounded& divisor) {
  const Bounded terms = (abs(dy) + abs(rest)) / divisor;
  const Bounded dx = widened((dy - rest) / divisor, 4 * dy.arithmetic->u() * terms.value);
  if (std::isinf(terms.value) || std::isinf(divisor.value)) return waive(dx, Waiver::non_finite);
  return waive(dx, waiver_after(terms));
}

// ---- LpNormalization

Line lp_normalised(const Call& call, const Line& x) {
  const Bounded norm = statistic(lp_norm(call.arithmetic, x, call.integer("p")));
  const bool is_zero = std::ranges::all_of(x, [](const Bounded& one) { return one.value == 0; });
  Line y;
  for (const Bounded& one : x) y.push_back(is_zero ? one : one / norm);
  return y;
}

Line lp_normalised_gradient(const Call& call, const Line& x, const Line& dy) {
  const int64_t p = call.integer("p");
  const Bounded norm = stored(lp_norm(call.arithmetic, x, p));
  if (norm.value == 0) return Line(x.size(), waive(call.read(0), Waiver::undefined));
  const Bounded along = projection(call, lp_normalised(call, x), dy);
  Line dx;
  for (size_t k = 0; k < x.size(); ++k)
    dx.push_back(divided_difference(dy[k], lp_norm_slope(x[k], norm, p) * along, norm));
  return dx;
}

Op lp_normalisation() {
  const auto check_order = [](const Call& call) {
    const int64_t p = call.integer("p");
    return unless(p == 1 || p == 2, "it is {}", p);
  };
  return line_op(
      {.name = "LpNormalization",
       .summary = "x divided by its L1 or L2 norm along axis.",
       .conventions = "A line of zeros stays so, and its gradient is not judged. With p = 1, any "
                      "subgradient passes at 0.",
       .allowance = "A sum, a root and a quotient. The gradient may use the stored y and norm.",
       .inputs = {input("input", types::floating).differentiable()},
       .outputs = {{"output"}},
       .attributes = {attribute("axis", -1), attribute("p", 2)},
       .constraints = {axis_in_range(), {"p", "p is 1 or 2", check_order}},
       .draw =
           [](Draw& draw) {
             Shape shape = draw.shape(1, 5);
             const int64_t axis = draw.axis(std::ssize(shape));
             // A line of one element is ±1 whatever it holds, and has no gradient to show.
             shape[from_end(axis, std::ssize(shape))] += 2;
             draw.attribute("axis", axis);
             if (draw.chance(0.7)) draw.attribute("p", draw.integer(1, 2));
             draw.input(shape);
           }},
      {[](const Call& call) { return Slices(call.input(0).shape(), call.axis()); }, lp_normalised,
       lp_normalised_gradient});
}

// ---- MeanVarianceNormalization

Slices groups_over_axes(const Call& call) {
  const Tensor& x = call.input(0);
  std::vector<bool> along(x.rank(), call.integers("axes").empty());
  for (const int64_t axis : call.integers("axes")) along[from_end(axis, x.rank())] = true;
  return {x.shape(), along};
}

struct Moments {
  Moments(const Call& call, const Line& x) : count(static_cast<double>(x.size())) {
    const auto mean_of = [&](const auto& term) {
      return sum(call.arithmetic, std::ssize(x), term) / count;
    };
    const Bounded mean = statistic(mean_of([&](int64_t k) { return x[k]; }));
    for (const Bounded& one : x) centred.push_back(one - mean);
    // The error of the mean is the same in each term, so that only its square reaches the variance.
    const Bounded squares = mean_of([&](int64_t k) {
      const Bounded own = x[k] - call.read(mean.value);
      return own * own;
    });
    sd = statistic(sqrt(widened(squares, mean.error * mean.error)));
    const Bounded epsilon = constant(call.arithmetic, call.real("epsilon"));
    divisor = sd + widened(epsilon, call.arithmetic.underflow_error(epsilon.value));
  }

  double count;
  Line centred;
  Bounded sd;
  Bounded divisor;
};

Line mean_variance_normalised(const Call& call, const Line& x) {
  const Moments moments(call, x);
  Line y;
  for (const Bounded& centred : moments.centred) y.push_back(centred / moments.divisor);
  return y;
}

Line mean_variance_gradient(const Call& call, const Line& x, const Line& dy) {
  const Moments moments(call, x);
  if (moments.sd.value == 0) return Line(x.size(), waive(call.read(0), Waiver::undefined));
  const Bounded mean =
      sum(call.arithmetic, std::ssize(dy), [&](int64_t k) { return dy[k]; }) / moments.count;
  const Bounded along = projection(call, mean_variance_normalised(call, x), dy) / moments.count;
  Line dx;
  for (size_t k = 0; k < x.size(); ++k) {
    const Bounded rest = mean + stored(moments.centred[k] / moments.sd) * along;
    dx.push_back(divided_difference(dy[k], rest, stored(moments.divisor)));
  }
  return dx;
}

void draw_mean_variance(Draw& draw) {
  const bool is_image = draw.chance(0.3);
  Shape shape = is_image ? draw.shape(4, 4, 1) : draw.shape(1, 5, 1);
  const int64_t rank = std::ssize(shape);
  const Shape axes = is_image ? Shape{0, 2, 3} : draw_axes(draw, draw.integer(0, rank), rank);
  if (!is_image) draw.attribute("axes", axes);
  // In a group of two, y is ±1 whatever the data.
  shape[axes.empty() ? 0 : from_end(axes.back(), rank)] += 3;
  if (draw.chance(0.3)) draw.attribute("epsilon", draw.pick({0.0F, 1e-3F, 0.25F}));
  draw.input(shape, draw.pick<Range>({{-2, 2}, {0, 3}, {-0.05, 0.05}}));
}

Op mean_variance_normalisation() {
  const auto distinct_axes = [](const Call& call) {
    return check_axes(call.integers("axes"), call.input(0).rank());
  };
  const auto usable_epsilon = [](const Call& call) {
    const double epsilon = call.real("epsilon");
    return unless(std::isfinite(epsilon) && epsilon >= 0, "it is {}", static_cast<float>(epsilon));
  };
  return line_op(
      {.name = "MeanVarianceNormalization",
       .summary = "(x - mean) / (sd + epsilon), with the statistics taken over axes, or over all "
                  "of them if that list is empty. epsilon is added after the root.",
       .conventions = "A group that holds NaN or an infinity is all NaN. A constant group is "
                      "judged only if epsilon outweighs the rounding of its mean, and its "
                      "gradient never.",
       .allowance = "The errors of a two-pass mean and variance, carried through the quotient. A "
                    "one-pass variance fails on a large mean. The gradient may use the stored y "
                    "and deviation.",
       .inputs = {input("X", types::floating).differentiable()},
       .outputs = {{"Y"}},
       .attributes = {attribute("axes", Shape{0, 2, 3}), attribute("epsilon", 1e-9F)},
       .constraints = {{"axes", "the axes are distinct and in [-rank, rank)", distinct_axes},
                       {"epsilon", "epsilon is finite and not negative", usable_epsilon}},
       .draw = draw_mean_variance},
      {groups_over_axes, mean_variance_normalised, mean_variance_gradient});
}

// ---- LRN

// Σ term(i) over the channels from `before` below c to `after` above it.
template <typename Term>
Bounded sum_around(const Call& call, int64_t c, int64_t before, int64_t after, const Term& term) {
  const int64_t first = std::max<int64_t>(c - before, 0);
  const int64_t last = std::min(c + after, call.input(0).dim(1) - 1);
  return sum(call.arithmetic, last - first + 1, [&](int64_t k) { return term(first + k); });
}

Bounded alpha_per_channel(const Call& call) {
  const Bounded alpha = constant(call.arithmetic, call.real("alpha"));
  return widened(alpha, call.arithmetic.underflow_error(alpha.value)) /
         static_cast<double>(call.integer("size"));
}

// bias + alpha / size · Σ x²
Line responses(const Call& call, const Line& x) {
  const int64_t size = call.integer("size");
  const Bounded alpha = alpha_per_channel(call);
  const Bounded bias = constant(call.arithmetic, call.real("bias"));
  Line totals;
  for (int64_t c = 0; c < std::ssize(x); ++c) {
    const auto square = [&](int64_t i) { return x[i].value * x[i].value; };
    totals.push_back(bias + alpha * sum_around(call, c, (size - 1) / 2, size / 2, square));
  }
  return totals;
}

// Kernels divide by the power, or multiply by that of the negated exponent.
Bounded damped(const Call& call, const Bounded& x, const Bounded& response) {
  const Bounded power = fixed_power(response, call.real("beta"));
  return widened(x / power, std::abs(x.value) * call.arithmetic.underflow_error(1 / power.value));
}

Line local_responses(const Call& call, const Line& x) {
  Line y = responses(call, x);
  for (size_t c = 0; c < x.size(); ++c) y[c] = damped(call, x[c], y[c]);
  return y;
}

Line local_response_gradient(const Call& call, const Line& x, const Line& dy) {
  const int64_t size = call.integer("size");
  const Line totals = responses(call, x);
  Line ratios;
  for (size_t c = 0; c < x.size(); ++c) {
    const Bounded ratio = dy[c] * stored(damped(call, x[c], totals[c])) / stored(totals[c]);
    ratios.push_back(waive_if(std::isinf(totals[c].value), ratio, Waiver::non_finite));
  }
  const Bounded factor = 2 * alpha_per_channel(call) * constant(call.arithmetic, call.real("beta"));
  Line dx;
  for (int64_t c = 0; c < std::ssize(x); ++c) {
    const auto ratio = [&](int64_t i) { return ratios[i]; };
    const Bounded pull = x[c] * sum_around(call, c, size / 2, (size - 1) / 2, ratio);
    dx.push_back(damped(call, dy[c], stored(totals[c])) - factor * pull);
  }
  return dx;
}

void draw_local_response(Draw& draw) {
  draw.attribute("size", draw.pick<int64_t>({1, 2, 3, 3, 4, 5, 5, 9}));
  // With the default alpha, the neighbours hardly show.
  if (draw.chance(0.85)) draw.attribute("alpha", draw.real(0.05, 2));
  if (draw.chance(0.6)) draw.attribute("beta", draw.pick({0.5F, 1.0F, draw.real(0.2, 1.5)}));
  if (draw.chance(0.5)) draw.attribute("bias", draw.real(0.5, 3));
  draw.input(draw.chance(0.6) ? draw.shape(4, 4) : draw.shape(2, 5));
}

Op local_response_normalisation() {
  return line_op(
      {.name = "LRN",
       .summary = "x / (bias + alpha / size · Σ x²)^beta, with the sum over size neighbouring "
                  "channels of X [N, C, ...].",
       .conventions = "An even size reaches one channel further up than down. Channels past the "
                      "ends count as 0. A negative base is not judged.",
       .allowance =
           "A sum of squares, a power and a quotient. A sum that slides along the channels "
           "by subtraction keeps the rounding of those it has left, and can fail. The "
           "gradient may use the stored y and base.",
       .inputs = {input("X", types::floating).differentiable()},
       .outputs = {{"Y"}},
       .attributes = {attribute("alpha", 1e-4F), attribute("beta", 0.75F), attribute("bias", 1.0F),
                      required_attribute("size", AttributeKind::integer)},
       .constraints = {rank_at_least(0, "X", 2), at_least("size", 1)},
       .draw = draw_local_response},
      {[](const Call& call) { return Slices(call.input(0).shape(), 1); }, local_responses,
       local_response_gradient});
}

}  // namespace

void add_plain_norm_ops(std::vector<Op>& ops) {
  ops.insert(ops.end(),
             {lp_normalisation(), mean_variance_normalisation(), local_response_normalisation()});
}

}  // namespace opconform::normalisation
