// RandomNormal and RandomUniform, and their forms that take the shape of an input.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/ops/constraints.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/stochastic/drawing.hpp"

namespace opconform::stochastic {
namespace {

/// A law over the real numbers, before any rounding.
struct RealLaw {
  std::string name;
  /// No draw lies outside these.
  double lowest = 0;
  double highest = 0;
  /// The size of the terms that a kernel adds up, which its rounding errors grow with.
  double term_size = 0;
  std::function<double(double)> cumulative;
  std::function<double(RandomStream&)> sample;
};

RealLaw normal_law(const Call& call) {
  // Even among 2^28 elements, one lies further out with a chance of 5e-15.
  constexpr double furthest = 10;
  const double mean = call.real("mean");
  const double scale = call.real("scale");
  return {fmt::format("a normal distribution with mean {:g} and scale {:g}", mean, scale),
          mean - furthest * scale,
          mean + furthest * scale,
          std::abs(mean) + scale,
          [=](double x) { return std::erfc((mean - x) / scale / std::numbers::sqrt2) / 2; },
          [=](RandomStream& random) { return random.normal(mean, scale); }};
}

RealLaw uniform_law(const Call& call) {
  const double low = call.real("low");
  const double high = call.real("high");
  return {fmt::format("a uniform distribution from {:g} to {:g}", low, high),
          low,
          high,
          std::max(std::abs(low), std::abs(high)),
          [=](double x) { return (x - low) / (high - low); },
          [=](RandomStream& random) { return random.uniform(low, high); }};
}

// A stored value stands for all the reals within an ulp and the arithmetic's error of it. At an end
// of the type's range it stands for all beyond that too.
std::optional<Quantiles> rounded_quantiles(const RealLaw& law, const FloatFormat& format,
                                           double error, double x) {
  if (std::isnan(x)) return std::nullopt;
  const double held = std::clamp(x, -format.max(), format.max());
  const double slack = format.ulp(held) + error + format.min_normal();
  const double from = held == -format.max() ? -infinity : held - slack;
  const double to = held == format.max() ? infinity : held + slack;
  if (to < law.lowest || from > law.highest) return std::nullopt;
  return Quantiles{from <= law.lowest ? 0 : law.cumulative(from),
                   to >= law.highest ? 1 : law.cumulative(to)};
}

void draw_noise(const Call& call, const RealLaw& law, Expected& y) {
  RandomStream random = stream_of(call);
  for (int64_t i = 0; i < y.size(); ++i) y.set_exact(i, law.sample(random));
  const DType dtype = y.values().dtype();
  const double error = 4 * call.arithmetic.u() * law.term_size;
  y.set_distribution(
      {Distribution::Kind::continuous, law.name,
       [=](int64_t /*i*/, double x) { return rounded_quantiles(law, format_of(dtype), error, x); },
       resolution_in(call, dtype)});
}

/// All that sets the normal ops apart from the uniform ones.
struct NoiseKind {
  std::string name;
  std::string summary;
  std::vector<AttributeSpec> attributes;
  Constraint constraint;
  RealLaw (*law)(const Call&);
  void (*draw_parameters)(Draw&);
};

NoiseKind normal_kind() {
  const auto check = [](const Call& call) {
    const double mean = call.real("mean");
    const double scale = call.real("scale");
    return unless(std::isfinite(mean + scale) && scale >= 0, "they are {} and {}", mean, scale);
  };
  return {"RandomNormal",
          "Independent draws from a normal distribution, whose standard deviation is `scale`",
          {attribute("mean", 0.0F), attribute("scale", 1.0F)},
          {"scale", "mean and scale are finite, and scale is not negative", check},
          normal_law,
          [](Draw& draw) {
            if (draw.chance(0.7)) draw.attribute("mean", draw.real(-1, 1));
            if (draw.chance(0.7)) draw.attribute("scale", draw.real(1, 8));
          }};
}

NoiseKind uniform_kind() {
  const auto check = [](const Call& call) {
    const double low = call.real("low");
    const double high = call.real("high");
    return unless(std::isfinite(high - low) && low <= high, "they are {} and {}", low, high);
  };
  return {"RandomUniform",
          "Independent draws from a uniform distribution between `low` and `high`",
          {attribute("low", 0.0F), attribute("high", 1.0F)},
          {"high", "low and high are finite, and low is not above high", check},
          uniform_law,
          [](Draw& draw) {
            if (draw.chance(0.7)) draw.attribute("low", draw.real(-8, 0.25));
            if (draw.chance(0.7)) draw.attribute("high", draw.real(1, 8));
          }};
}

Op noise_op(const NoiseKind& kind) {
  return random_op({.name = kind.name,
                    .conventions = "A seed binds nothing: any sample is right.",
                    .allowance = "Each value may be off by an ulp, and by four roundings of the "
                                 "parameters. So either end of a range may be drawn.",
                    .outputs = {{"output"}},
                    .attributes = kind.attributes,
                    .constraints = {kind.constraint, result_dtype_in(types::floating)},
                    .forward = [law = kind.law](const Call& call, Expectation& y) {
                      draw_noise(call, law(call), y[0]);
                    }});
}

void draw_floating_dtype(Draw& draw) {
  draw.attribute("dtype", draw.pick({DType::float32, DType::float16, DType::bfloat16}));
}

Op with_shape_attribute(const NoiseKind& kind) {
  Op op = noise_op(kind);
  op.summary = kind.summary + ".";
  op.attributes.push_back(required_attribute("shape", AttributeKind::integers));
  op.attributes.push_back(attribute("dtype", DType::float32));
  op.constraints.push_back(at_least("shape", 0));
  op.infer = [](const Call& call) {
    return std::vector<TensorType>{{result_dtype(call), call.integers("shape")}};
  };
  op.draw = [parameters = kind.draw_parameters](Draw& draw) {
    parameters(draw);
    draw_seed(draw);
    draw.attribute("shape", draw_sample_shape(draw));
    if (draw.chance(0.7)) draw_floating_dtype(draw);
  };
  return op;
}

Op with_shape_of_input(const NoiseKind& kind) {
  Op op = noise_op(kind);
  op.name += "Like";
  op.summary = kind.summary + ", in the input's shape, and by default in its dtype.";
  op.inputs = {input("input", types::any)};
  op.attributes.push_back(optional_attribute("dtype", AttributeKind::dtype));
  op.infer = [](const Call& call) {
    return std::vector<TensorType>{{result_dtype(call), call.input(0).shape()}};
  };
  op.draw = [parameters = kind.draw_parameters](Draw& draw) {
    parameters(draw);
    draw_seed(draw);
    if (!is_floating(draw.next_dtype()) || draw.chance(0.3)) draw_floating_dtype(draw);
    const Shape shape = draw_sample_shape(draw);
    draw.input_of(shape, draw.integers(element_count(shape), 0, 1));
  };
  return op;
}

}  // namespace

void add_noise_ops(std::vector<Op>& ops) {
  for (const NoiseKind& kind : {normal_kind(), uniform_kind()}) {
    ops.push_back(with_shape_attribute(kind));
    ops.push_back(with_shape_of_input(kind));
  }
}

}  // namespace opconform::stochastic
