#include "core/ops/families/standardise.hpp"

#include "core/ops/sum.hpp"

namespace opconform {
namespace {

double working_roundoff(const NormRules& rules) {
  return std::max(rules.arithmetic.u(), rules.working.unit_roundoff());
}

}  // namespace

Standardiser::Standardiser(const NormRules& rules, double mean, double variance)
    : arithmetic_(&rules.arithmetic),
      centred_(true),
      measured_(false),
      u_(working_roundoff(rules)),
      largest_(rules.arithmetic.compute.max()),
      mean_(mean),
      variance_(variance),
      sd_(std::sqrt(variance + rules.epsilon)),
      offset_(std::abs(mean) / sd_),
      mean_error_(2 * u_ * offset_),
      // With sd = 0, a kernel that folds the mean into the bias gets NaN for an infinity.
      sd_error_(sd_ == 0 ? unbounded : 8 * u_) {}

Standardiser::Standardiser(const NormRules& rules, const Slice& x)
    : arithmetic_(&rules.arithmetic),
      centred_(rules.centred),
      measured_(true),
      u_(working_roundoff(rules)),
      largest_(rules.arithmetic.compute.max()) {
  const Arithmetic& arithmetic = rules.arithmetic;
  const auto count = static_cast<double>(x.size());
  const Bounded total = centred_ ? sum(arithmetic, x.size(), [&](int64_t k) { return x[k]; }) : 0;
  const double mean = total.value / count;
  const Bounded squares =
      sum(arithmetic, x.size(), [&](int64_t k) { return (x[k] - mean) * (x[k] - mean); });
  const double variance = squares.value / count;
  const double v = variance + rules.epsilon;
  sd_ = std::sqrt(v);
  offset_ = std::abs(mean) / sd_;
  mean_ = {mean, std::isnan(mean) ? 0 : unbounded, arithmetic_};
  variance_ = {variance, 0, arithmetic_};
  if (x.size() == 0) mean_.error = variance_.error = sd_error_ = unbounded;
  // Only an element that is not finite does this, short of an overflow. A running mean of
  // infinities is NaN and a summed one infinite, so that mean stays unjudged.
  if (!std::isfinite(v) && total.error != unbounded && squares.error != unbounded) return;

  mean_.error = total.error / count + 2 * u_ * std::abs(mean);
  const bool stashed = u_ > arithmetic.u();
  if (stashed && centred_) mean_.error += u_ * (std::abs(mean) + std::sqrt(variance));
  mean_error_ = mean_.error / sd_;
  const double v_error = squares.error / (count * v) + mean_error_ * mean_error_ +
                         2 * u_ * offset_ + 8 * u_ + rules.working.min_subnormal() / v;
  const bool overflows = stashed && std::max(squares.value, std::abs(mean)) > rules.working.max();
  const bool flushed = arithmetic.flushes_subnormals && v < rules.working.min_normal();
  const bool known = v_error < 0.5 && !overflows && !flushed;
  sd_error_ = known ? v_error / (2 * (1 - v_error)) + 4 * u_ : unbounded;
  variance_.error = known ? v_error * v : unbounded;
}

Bounded Standardiser::checked(double value, double error) const {
  if (sd_error_ == unbounded) return {value, unbounded, arithmetic_};
  if (!std::isfinite(value)) return {value, 0, arithmetic_};
  return {value, std::isnan(error) ? unbounded : error, arithmetic_};
}

Bounded Standardiser::inverse_sd() const { return checked(1 / sd_, sd_error_ / sd_); }

Bounded Standardiser::standardised(double x) const {
  const double z = z_of(x);
  return checked(z, centring_error(x) + std::abs(z) * sd_error_);
}

Bounded Standardiser::scaled(const Bounded& z, double scale, double bias) const {
  const double product = scale * z.value;
  if (z.error == unbounded) return {product + bias, unbounded, arithmetic_};
  Bounded y = checked(product + bias,
                      std::abs(scale) * z.error + 2 * u_ * (std::abs(product) + std::abs(bias)));
  // Many kernels compute x · a + (bias - mean · a) with a = scale / sd, which overflows sooner.
  const double reach = std::abs(scale) * (std::abs(z.value) + offset_);
  if (std::isinf(scale) || (std::isfinite(z.value) && reach > largest_)) y.error = unbounded;
  return y;
}

std::vector<Bounded> Standardiser::input_gradient(const Slice& x,
                                                  const std::vector<double>& h) const {
  const Arithmetic& arithmetic = *arithmetic_;
  const double sd_error = shared_factor();
  std::vector<Bounded> dx(x.size());
  if (!measured_) {
    for (int64_t k = 0; k < x.size(); ++k) {
      dx[k] = checked(h[k] / sd_, std::abs(h[k] / sd_) * (sd_error + 2 * u_));
    }
    return dx;
  }

  const auto count = static_cast<double>(x.size());
  const auto total = [&](const auto& term) { return sum(arithmetic, x.size(), term); };
  const auto z_error = [&](int64_t k) {
    return centring_error(x[k]) + std::abs(z_of(x[k])) * sd_error + shared_offset();
  };
  const Bounded h_sum = centred_ ? total([&](int64_t k) { return h[k]; }) : 0;
  const Bounded hz_sum = total([&](int64_t k) { return h[k] * z_of(x[k]); });
  // Kernels also find Σ h·z as (Σ h·x - mean · Σ h) / sd.
  double b_error = hz_sum.error + total([&](int64_t k) { return h[k] * x[k] / sd_; }).error +
                   offset_ * h_sum.error;
  bool holds_nan = false;
  for (int64_t k = 0; k < x.size(); ++k) {
    b_error += std::abs(h[k]) * z_error(k);
    holds_nan = holds_nan || std::isnan(h[k]) || std::isnan(z_of(x[k]));
  }
  b_error /= count;
  const double a = h_sum.value / count;
  const double b = hz_sum.value / count;
  for (int64_t k = 0; k < x.size(); ++k) {
    const double z = z_of(x[k]);
    const double r = (h[k] - a - z * b) / sd_;
    const double inner = h_sum.error / count + (std::abs(z) + z_error(k)) * b_error +
                         z_error(k) * std::abs(b) +
                         4 * u_ * (std::abs(h[k]) + std::abs(a) + std::abs(z * b));
    dx[k] = checked(r, inner / sd_ + std::abs(r) * sd_error);
    // An infinite h gives infinities or NaN, by the order of the operations.
    if (!std::isfinite(r) && !holds_nan) dx[k].error = unbounded;
  }
  return dx;
}

Bounded Standardiser::scale_gradient_term(double x, double dy) const {
  const double z = z_of(x);
  Bounded term = checked(dy * z, std::abs(dy) * (centring_error(x) + 2 * u_ * std::abs(z)));
  if (std::isinf(dy)) term.error = unbounded;
  return term;
}

}  // namespace opconform
