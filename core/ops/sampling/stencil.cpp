#include "core/ops/sampling/stencil.hpp"

#include <algorithm>

#include "core/numerics/sum.hpp"
#include "core/ops/constraints.hpp"

namespace opconform::sampling {
namespace {

// Keys' cubic, as a function of the distance d >= 0, in Horner's form as libraries have it.
struct Cubic {
  Bounded value(double d) const {
    if (d <= 1) return as_stored(((a + 2) * d - (a + 3)) * d * d + 1, 0.5);
    d = std::min(d, 2.0);
    return as_stored(((a * d - 5 * a) * d + 8 * a) * d - 4 * a, 0.5);
  }
  Bounded slope(double d) const {
    if (d <= 1) return as_stored((3 * (a + 2) * d - 2 * (a + 3)) * d, 2);
    d = std::min(d, 2.0);
    return as_stored((3 * a * d - 10 * a) * d + 8 * a, 2);
  }
  /// In 16 bits Horner's form loses most digits. A factored one, or one that is stored only at the
  /// end, is off by a few roundings of the result and `floor` more.
  static Bounded as_stored(const Bounded& horner, double floor) {
    const Arithmetic& arithmetic = *horner.arithmetic;
    if (!arithmetic.evaluation) return horner;
    const double error = arithmetic.u() * (4 * std::abs(horner.value) + floor);
    return lenient(Leniency::cubic_horner,
                   {horner.value, std::min(error, horner.error), &arithmetic}, horner);
  }
  /// A bound on the second derivative.
  double curvature() const { return 6 + 4 * std::abs(a.value); }

  Bounded a;
};

// The distance to a pixel, in widths of the filter.
struct Distance {
  double value;  ///< Negative for a pixel that lies after the coordinate.
  double rounding;
  double drift;
};

Weight linear_weight(const Arithmetic& arithmetic, const Distance& d) {
  // An absolute error, since a + t · (b - a) rounds a even where its weight is near 0.
  return {.value = std::max(1 - std::abs(d.value), 0.0),
          .error = d.rounding + arithmetic.u(),
          .drift = std::clamp(1 + d.drift - std::abs(d.value), 0.0, d.drift)};
}

Weight cubic_weight(const Cubic& cubic, const Distance& d) {
  const Bounded weight = cubic.value(std::abs(d.value));
  const double slope = std::abs(cubic.slope(std::abs(d.value)).value);
  return {.value = std::abs(d.value) < 2 ? weight.value : 0,
          .error = weight.error + slope * d.rounding,
          .drift = (slope + cubic.curvature() * d.drift) * d.drift};
}

// Backends that clamp the coordinate, and not the pixels, multiply more of them by 0. PyTorch's
// linear filter does so after mirroring too, in the cell between an end pixel and its image.
double clamped_position(double x, const PixelAxis& axis, const Filter& filter) {
  if (axis.edge == Edge::repeat) return std::clamp(x, 0.0, static_cast<double>(axis.length - 1));
  if (axis.edge != Edge::mirror_sides || filter.is_cubic) return x;
  const auto cell = static_cast<int64_t>(std::floor(x));
  return axis.pixel(cell) == axis.pixel(cell + 1) ? static_cast<double>(cell) : x;
}

// weigh(distance) for each position that the filter can reach from x.
template <typename Weigh>
Stencil weigh_around(const Arithmetic& arithmetic, const Bounded& at, const PixelAxis& axis,
                     const Filter& filter, const Weigh& weigh) {
  const double support = (filter.is_cubic ? 2 : 1) / filter.scale;
  const Bounded x = axis.bring_near(at, support);
  if (is_lost(x)) return {};
  const double reach = support + x.error;
  const double clamped = clamped_position(x.value, axis, filter);
  const auto first = static_cast<int64_t>(std::ceil(std::min(x.value, clamped) - reach));
  const auto last = static_cast<int64_t>(std::floor(std::max(x.value, clamped) + reach));
  Stencil stencil;
  stencil.reserve(last - first + 1);
  for (int64_t i = first; i <= last; ++i) {
    const int64_t pixel = axis.pixel(i);
    if (pixel == no_source && axis.edge == Edge::nothing) continue;
    const double d = (x.value - static_cast<double>(i)) * filter.scale;
    const double roundings = std::max(std::abs(d), 1.0) + (filter.scale < 1 ? 4 * std::abs(d) : 0);
    const Distance distance{d, roundings * std::max(arithmetic.u(), x.arithmetic->u()),
                            x.error * filter.scale};
    const bool reached = std::abs(x.value - static_cast<double>(i)) <= reach;
    stencil.push_back(reached ? weigh(distance) : Weight{});
    stencil.back().pixel = pixel;
  }
  return stencil;
}

Stencil renormalised(const Arithmetic& arithmetic, Stencil stencil) {
  const Bounded total = sum(arithmetic, std::ssize(stencil), [&](int64_t k) {
    return Bounded(stencil[k].value, stencil[k].error, nullptr);
  });
  double total_drift = 0;
  for (const Weight& weight : stencil) total_drift += weight.drift;
  const double least = std::abs(total.value) - total.error - total_drift;
  if (!(least > 0)) return {};
  for (Weight& weight : stencil) {
    const Bounded share = Bounded(weight.value, weight.error, &arithmetic) / total;
    weight = {weight.pixel, share.value, share.error,
              (weight.drift + std::abs(share.value) * total_drift) / least};
  }
  return stencil;
}

// weight · x, where the weight may be off by `doubt`.
Bounded term(const Weight& weight, double doubt, const Bounded& x) {
  const double size = std::abs(weight.value);
  const double value = size == 0 ? 0 : weight.value * x.value;
  if (x.is_waived()) return waive(value, x.reason);
  if (std::isfinite(x.value)) {
    return {value, size * x.error + doubt * (std::abs(x.value) + x.error), nullptr};
  }
  // A backend may skip a weight near 0, or merge a negative one with another on the same pixel.
  const bool certain =
      size > weight.error + weight.drift && (std::isnan(x.value) || weight.value > 0);
  return waive_if(!certain, value, Waiver::non_finite);
}

Bounded integer_pixel(const Arithmetic& arithmetic, double x) {
  const bool is_exact = arithmetic.compute.round(x) == x && fp32_format.round(x) == x;
  return is_exact ? Bounded(x, 0, &arithmetic) : constant(arithmetic, x);
}

}  // namespace

Stencil stencil_at(const Arithmetic& arithmetic, const Bounded& x, const PixelAxis& axis,
                   const Filter& filter) {
  const Cubic cubic{operand(arithmetic, filter.cubic_a)};
  Stencil stencil = weigh_around(arithmetic, x, axis, filter, [&](const Distance& d) {
    return filter.is_cubic ? cubic_weight(cubic, d) : linear_weight(arithmetic, d);
  });
  const bool adds_up = filter.scale == 1 && axis.edge != Edge::nothing;
  return adds_up ? stencil : renormalised(arithmetic, std::move(stencil));
}

Stencil cubic_slope_at(const Arithmetic& arithmetic, const Bounded& x, const PixelAxis& axis,
                       const Filter& filter) {
  const Cubic cubic{operand(arithmetic, filter.cubic_a)};
  return weigh_around(arithmetic, x, axis, filter, [&](const Distance& d) {
    const Bounded slope = cubic.slope(std::abs(d.value));
    return Weight{.value = d.value < 0 ? -slope.value : slope.value,
                  .error = slope.error + cubic.curvature() * d.rounding,
                  .drift = cubic.curvature() * d.drift};
  });
}

Stencil combine(const Arithmetic& arithmetic, const Stencil& front, const Stencil& back,
                int64_t length) {
  const double u = arithmetic.u();
  Stencil both;
  both.reserve(front.size() * back.size());
  for (const Weight& a : front) {
    for (const Weight& b : back) {
      const auto spread = [&](double Weight::*kind) {
        return std::abs(a.value) * b.*kind + (std::abs(b.value) + b.*kind) * a.*kind;
      };
      const bool outside = a.pixel == no_source || b.pixel == no_source;
      const double value = a.value * b.value;
      both.push_back({outside ? no_source : a.pixel * length + b.pixel, value,
                      spread(&Weight::error) + u * std::abs(value), spread(&Weight::drift)});
    }
  }
  return both;
}

std::vector<Bounded> read_all(const Call& call, const Tensor& tensor) {
  std::vector<Bounded> values;
  values.reserve(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    values.push_back(tensor.is_floating() ? call.read(tensor[i])
                                          : integer_pixel(call.arithmetic, tensor[i]));
  }
  return values;
}

Bounded interpolate(const Arithmetic& arithmetic, const Stencil& stencil, const Bounded* pixels,
                    int64_t stride) {
  if (stencil.empty()) return waive({std::nan(""), 0, &arithmetic}, Waiver::ill_conditioned);
  const auto pixel = [&](const Weight& weight) {
    return weight.pixel == no_source ? Bounded() : pixels[weight.pixel * stride];
  };
  const Bounded total = sum(arithmetic, std::ssize(stencil), [&](int64_t k) {
    return term(stencil[k], stencil[k].error, pixel(stencil[k]));
  });
  // The drifts add up to 0, so they act on the pixels' distances from any one value, and a large
  // mean does not widen the allowance.
  double drift = 0;
  for (const Weight& weight : stencil) {
    const Bounded x = pixel(weight);
    // An infinity stays one in a weighted sum, but becomes NaN in a + t · (b - a).
    // Near the end of the range b - a may be one, and so may a cubic's weights above 1.
    const bool is_huge = std::abs(x.value) > arithmetic.compute.max() / 2;
    if (x.is_waived()) return waive(total, x.reason);
    if (is_huge) return waive(total, std::isinf(x.value) ? Waiver::non_finite : Waiver::overflow);
    if (weight.drift > 0) drift += weight.drift * (std::abs(x.value - total.value) + x.error);
  }
  return total.is_waived() ? total : widened(total, drift);
}

Bounded weighted(const Weight& weight, const Bounded& x) {
  return term(weight, weight.error + weight.drift, x);
}

Constraint image_not_empty() {
  return {"X", "no spatial axis of X is empty", [](const Call& call) {
            const Shape& shape = call.input(0).shape();
            return unless(std::count(shape.begin() + 2, shape.end(), 0) == 0, "its shape is {}",
                          to_string(shape));
          }};
}

void accept_result(Expected& y, int64_t i, const Bounded& other) {
  if (std::isnan(other.value) || other.is_waived()) {
    y.waive(i, other.waiver().value_or(Waiver::non_finite));
  } else {
    y.also_accept(i, other.value - other.error, other.value + other.error);
  }
}

void accept_slopes(Expected& gradient, int64_t i, const Bounded& left, const Bounded& right,
                   bool is_uncertain) {
  if (!std::isfinite(left.value + left.error + right.value + right.error))
    return gradient.waive(i, Waiver::non_finite);
  gradient.accept_subgradients(i, std::min(left.value - left.error, right.value - right.error),
                               std::max(left.value + left.error, right.value + right.error));
  if (!is_uncertain) return;
  accept_result(gradient, i, left);
  accept_result(gradient, i, right);
}

void leave_image_undefined(Expected& dx, int64_t image) {
  const int64_t size = dx.size() / dx.shape()[0];
  for (int64_t j = 0; j < size; ++j) dx.waive(image * size + j, Waiver::ill_conditioned);
}

}  // namespace opconform::sampling
