// The sum of a residual connection, and its RMS normalisation.
#include "core/numerics/sum.hpp"
#include "core/ops/common/exact_shape.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"

namespace opconform::serving {
namespace {

// In any order. Unfused, each partial sum is stored.
Bounded residual_sum(const Call& call, int64_t i, int64_t column) {
  const double x = call.input(0)[i];
  const double skip = call.input(1)[i % call.input(1).size()];
  if (!call.has_input(3)) return call.read(x) + call.read(skip);
  const double bias = call.input(3)[column];
  const Bounded total = call.read(x) + call.read(skip) + call.read(bias);
  const double partial = std::max({std::abs(x + skip), std::abs(x + bias), std::abs(skip + bias)});
  if (!std::isfinite(partial)) return total;
  const double u = std::max(call.arithmetic.u(), call.arithmetic.storage.unit_roundoff());
  return waive_if(partial > call.arithmetic.storage.max(), widened(total, u * partial),
                  Waiver::overflow);
}

void skip_norm_forward(const Call& call, Expectation& y) {
  const int64_t width = call.input(0).dim(-1);
  std::vector<Bounded> sums(width);
  for (int64_t row = 0; row < y[1].size(); ++row) {
    for (int64_t k = 0; k < width; ++k) {
      const Bounded total = residual_sum(call, row * width + k, k);
      y[3].set(row * width + k, total);
      sums[k] = stored(total);
    }
    const Bounded squares =
        sum(call.arithmetic, width, [&](int64_t k) { return sums[k] * sums[k]; });
    const Bounded factor =
        1 / sqrt(squares / constant(call.arithmetic, static_cast<double>(width)) +
                 call.read(call.real("epsilon")));
    y[1].set_exact(row, 0);
    y[2].set(row, factor);
    for (int64_t k = 0; k < width; ++k) {
      const double gamma = call.input(2)[k];
      y[0].set(row * width + k,
               waive_if(std::isinf(gamma), stored(sums[k] * factor) * call.read(gamma),
                        Waiver::non_finite));
    }
  }
}

Violation check_skip(const Call& call) {
  const Shape& shape = call.input(0).shape();
  const Shape& skip = call.input(1).shape();
  const Shape one = slice(shape, std::ssize(shape) - 2, std::ssize(shape));
  const bool fits =
      skip == shape || skip == one || (shape.size() == 3 && skip == concatenate({1}, one));
  return unless(fits && shape.back() > 0, "they are {} and {}", to_string(shape), to_string(skip));
}

}  // namespace

void add_skip_norm_ops(std::vector<Op>& ops) {
  const auto one_row = [](const Call& call) { return Shape{call.input(0).dim(-1)}; };
  ops.push_back({
      .name = "com.microsoft.SkipSimplifiedLayerNormalization",
      .family = "Serving",
      .summary =
          "gamma · s / √(mean(s²) + epsilon) along the last axis, where s is input + skip + bias.",
      .conventions = "mean is 0, and inv_std_var the factor of s. Both are float32.",
      .allowance = "s, and s times its factor, may each be rounded to the stored type, as they are "
                   "when the op is not fused.",
      .inputs = {input("input", types::floating), input("skip", types::floating).like(0),
                 input("gamma", types::floating).like(0),
                 input("bias", types::floating).like(0).optional()},
      .outputs = {{"output"},
                  {.name = "mean", .is_optional = true},
                  {.name = "inv_std_var", .is_optional = true},
                  {.name = "input_skip_bias_sum", .is_optional = true}},
      .attributes = {attribute("epsilon", 1e-12F)},
      .constraints =
          {rank_between(0, "input", 2, 3),
           {"skip", "skip has the shape of input or of one of its samples, and rows are not empty",
            check_skip},
           has_exact_shape(2, "gamma", "one row", one_row),
           has_exact_shape(3, "bias", "one row", one_row)},
      .infer =
          [](const Call& call) {
            const TensorType whole{call.input(0).dtype(), call.input(0).shape()};
            TensorType statistic{DType::float32, whole.shape};
            statistic.shape.back() = 1;
            return std::vector{whole, statistic, statistic, whole};
          },
      .forward = skip_norm_forward,
      .draw =
          [](Draw& draw) {
            const Shape shape = draw.shape(2, 3, 1);
            if (draw.chance(0.7)) draw.attribute("epsilon", draw.pick({1e-5F, 1e-6F, 0.1F}));
            draw.input(shape);
            draw.input(draw.chance(0.8) ? shape
                                        : slice(shape, std::ssize(shape) - 2, std::ssize(shape)));
            draw.input({shape.back()});
            if (draw.chance(0.4)) draw.input({shape.back()});
            draw.outputs(draw.pick({1, 1, 4}));
          },
  });
}

}  // namespace opconform::serving
