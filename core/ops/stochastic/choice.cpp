// Bernoulli and Multinomial.
#include <algorithm>
#include <cmath>
#include <memory>
#include <span>

#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/stochastic/drawing.hpp"

namespace opconform::stochastic {
namespace {

void bernoulli_forward(const Call& call, Expectation& y) {
  const TensorPtr probabilities = call.inputs[0];
  RandomStream random = stream_of(call);
  for (int64_t i = 0; i < y[0].size(); ++i) {
    const int bit = random.uniform(0, 1) < (*probabilities)[i] ? 1 : 0;
    y[0].values().is_floating() ? y[0].set_exact(i, bit) : y[0].set_integer(i, bit);
  }
  y[0].set_distribution(
      {Distribution::Kind::discrete, "the probabilities of the input",
       [=](int64_t i, double x) { return coin_quantiles((*probabilities)[i], x); },
       resolution_in(call, probabilities->dtype())});
}

Violation check_probabilities(const Call& call) {
  for (const double p : call.input(0).reals()) {
    if (!(p >= 0 && p <= 1)) return fmt::format("it has {}", p);
  }
  return std::nullopt;
}

void draw_bernoulli(Draw& draw) {
  draw_seed(draw);
  if (draw.chance(0.5)) {
    draw.attribute("dtype", draw.pick({DType::boolean, DType::uint8, DType::int32, DType::int64,
                                       DType::float16, DType::float32}));
  }
  draw.input(draw_sample_shape(draw), draw.pick<Range>({{0, 1}, {0.2, 0.4}, {0.5, 0.9}}));
}

Op bernoulli() {
  return random_op(
      {.name = "Bernoulli",
       .summary = "1 with the probability that the input gives, and else 0.",
       .conventions = "A probability of 0 or 1 leaves no choice.",
       .allowance = "A probability may be off by a rounding of 1 to the input's type.",
       .inputs = {input("input", types::floating)},
       .outputs = {{"output"}},
       .attributes = {optional_attribute("dtype", AttributeKind::dtype)},
       .constraints = {{"input", "each probability is in [0, 1]", check_probabilities}},
       .infer =
           [](const Call& call) {
             return std::vector<TensorType>{{result_dtype(call), call.input(0).shape()}};
           },
       .forward = bernoulli_forward,
       .draw = draw_bernoulli});
}

std::span<const double> logits_of(const Tensor& x, int64_t row) {
  return std::span(x.reals()).subspan(row * x.dim(1), x.dim(1));
}

/// The probabilities of the classes of each row.
class ClassTable {
 public:
  explicit ClassTable(const Tensor& x) : classes_(x.dim(1)) {
    for (int64_t row = 0; row < x.dim(0); ++row) {
      const double top = std::ranges::max(logits_of(x, row));
      double total = 0;
      for (const double logit : logits_of(x, row)) {
        is_possible_.push_back(std::exp(logit - top) > 0);
        cumulative_.push_back(total += std::exp(logit - top));
      }
      for (double& share : std::span(cumulative_).last(classes_)) share /= total;
    }
  }

  int64_t class_at(int64_t row, double quantile) const {
    const std::span<const double> shares = shares_of(row);
    return std::ranges::upper_bound(shares, quantile) - shares.begin();
  }

  std::optional<Quantiles> quantiles(int64_t row, double x) const {
    if (x < 0 || x >= static_cast<double>(classes_)) return std::nullopt;
    const auto k = static_cast<int64_t>(x);
    if (!is_possible_[row * classes_ + k]) return std::nullopt;
    return Quantiles{k == 0 ? 0 : shares_of(row)[k - 1], shares_of(row)[k]};
  }

 private:
  std::span<const double> shares_of(int64_t row) const {
    return std::span(cumulative_).subspan(row * classes_, classes_);
  }

  int64_t classes_;
  std::vector<double> cumulative_;
  std::vector<bool> is_possible_;
};

void multinomial_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const auto table = std::make_shared<const ClassTable>(x);
  const int64_t samples = call.integer("sample_size");
  RandomStream random = stream_of(call);
  for (int64_t i = 0; i < y[0].size(); ++i)
    y[0].set_integer(i, table->class_at(i / samples, random.uniform(0, 1)));
  const double summing = static_cast<double>(x.dim(1)) * call.arithmetic.wide_u();
  y[0].set_distribution({Distribution::Kind::discrete, "the softmax of the input",
                         [=](int64_t i, double k) { return table->quantiles(i / samples, k); },
                         resolution_in(call, x.dtype()) + summing});
}

Violation check_logits(const Call& call) {
  const Tensor& x = call.input(0);
  for (int64_t row = 0; row < x.dim(0); ++row) {
    const std::span<const double> logits = logits_of(x, row);
    if (!std::ranges::all_of(logits, [](double logit) { return logit < infinity; }))
      return fmt::format("row {} has NaN or +inf", row);
    if (std::ranges::count(logits, -infinity) == x.dim(1))
      return fmt::format("row {} has none", row);
  }
  return std::nullopt;
}

void draw_multinomial(Draw& draw) {
  draw_seed(draw);
  if (draw.chance(0.5)) draw.attribute("dtype", DType::int64);
  const int64_t rows = draw.extent(1);
  draw.attribute("sample_size", 7000 / rows + draw.integer(1, 4));
  draw.input({rows, 2 + draw.extent()}, {-1.5, 1.5});
}

Op multinomial() {
  return random_op(
      {.name = "Multinomial",
       .summary = "For each row of logits, `sample_size` classes, drawn independently with the "
                  "probabilities of its softmax.",
       .conventions = "A class whose logit is -∞ is never drawn.",
       .allowance = "A cumulative probability may be off by a rounding of 1 to the input's type, "
                    "and by one rounding for each class.",
       .inputs = {input("input", types::floating)},
       .outputs = {{"output"}},
       .attributes = {attribute("sample_size", int64_t{1}), attribute("dtype", DType::int32)},
       .constraints = {rank_is(0, "input", 2),
                       at_least("sample_size", 0),
                       result_dtype_in(types::index),
                       {"input", "each row has a finite logit, and no NaN or +inf", check_logits}},
       .infer =
           [](const Call& call) {
             return std::vector<TensorType>{
                 {result_dtype(call), {call.input(0).dim(0), call.integer("sample_size")}}};
           },
       .forward = multinomial_forward,
       .draw = draw_multinomial});
}

}  // namespace

void add_choice_ops(std::vector<Op>& ops) {
  ops.push_back(bernoulli());
  ops.push_back(multinomial());
}

}  // namespace opconform::stochastic
