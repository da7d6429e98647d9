#include "core/ops/recurrent/noisy.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/numerics/sum.hpp"

namespace opconform::recurrent {
namespace {

// One rounding has an rms of under half of its bound, and its noise has all of it. So this is
// thirteen standard deviations, which also covers the chance that the runs give a low estimate.
constexpr double rms_allowed = 6;

// The finaliser of SplitMix64.
uint64_t scrambled(uint64_t key) {
  key += 0x9E37'79B9'7F4A'7C15U;
  key = (key ^ (key >> 30U)) * 0xBF58'476D'1CE4'E5B9U;
  key = (key ^ (key >> 27U)) * 0x94D0'49BB'1331'11EBU;
  return key ^ (key >> 31U);
}

// To eight runs, from `first` on. Each byte of the key's hash is a uniform number.
void add_noise(Noisy::Deviations& deviations, size_t first, uint64_t key, double rms) {
  constexpr double byte_mean = 127.5;
  constexpr double byte_rms = 73.9;
  const auto bytes = std::bit_cast<std::array<uint8_t, 8>>(scrambled(key));
  const double step = rms / byte_rms;
  for (size_t k = 0; k < bytes.size(); ++k) deviations[first + k] += (bytes[k] - byte_mean) * step;
}

double rms_of(const Noisy::Deviations& deviations) {
  return std::sqrt(
      std::inner_product(deviations.begin(), deviations.end(), deviations.begin(), 0.0) /
      Noisy::runs);
}

}  // namespace

Noisy::Noisy(Source source, const Bounded& worst, const Deviations& carried, double fresh)
    : bounded_(waive(waive_if(std::isnan(worst.error), worst, Waiver::non_finite),
                     waiver_after(worst))) {
  bounded_.noise = 0;
  if (bounded_.error == 0 || bounded_.is_waived() || !std::isfinite(value())) return;
  deviations_ = carried;
  // The noise follows from the value, as a rounding does: on constant data it does not average out.
  const auto bits = std::bit_cast<uint64_t>(value());
  const auto kind = static_cast<uint64_t>(source);
  constexpr unsigned significand_bits = 52;
  add_noise(deviations_, 0, scrambled(bits + kind) ^ std::bit_cast<uint64_t>(carried[0]), fresh);
  add_noise(deviations_, runs / 2, (bits >> significand_bits << 8U) + kind, fresh);

  const double rms = rms_of(deviations_);
  if (!std::isfinite(rms)) {
    bounded_ = waive(bounded_, Waiver::overflow);
  } else if (rms > 2 * bounded_.error) {
    // No run is further off than the bound, which a saturating function keeps small.
    for (double& deviation : deviations_) deviation *= 2 * bounded_.error / rms;
  } else if (rms > 0) {
    bounded_.error = std::min(bounded_.error, rms_allowed * rms);
  }
}

Noisy Noisy::combined(Source source, const Bounded& worst, double a_gain, const Noisy& a,
                      double b_gain, const Noisy& b) {
  Deviations carried{};
  for (size_t k = 0; k < runs; ++k)
    carried[k] = a_gain * a.deviations_[k] + b_gain * b.deviations_[k];
  // What the gains do not explain is the operation's own rounding, and its curvature.
  const double linear = std::abs(a_gain) * a.bounded_.error + std::abs(b_gain) * b.bounded_.error;
  return {source, worst, carried, std::max(worst.error - linear, 0.0)};
}

Noisy operator+(const Noisy& a, const Noisy& b) {
  return Noisy::combined(Noisy::Source::addition, a.bounded_ + b.bounded_, 1, a, 1, b);
}

Noisy operator-(const Noisy& a, const Noisy& b) {
  return Noisy::combined(Noisy::Source::addition, a.bounded_ - b.bounded_, 1, a, -1, b);
}

Noisy operator*(const Noisy& a, const Noisy& b) {
  return Noisy::combined(Noisy::Source::product, a.bounded_ * b.bounded_, b.value(), a, a.value(),
                         b);
}

Noisy Noisy::widened_to(const Bounded& wider) const {
  if (wider.error == bounded_.error) return *this;
  return {Source::store, wider, deviations_, wider.error - bounded_.error};
}

Noisy Noisy::mapped(const std::function<Bounded(const Bounded&)>& f) const {
  const auto at = [&](double x) { return f({x, 0, bounded_.arithmetic}); };
  const Bounded centre = waive(at(value()), bounded_.waiver());
  if (centre.is_waived() || !std::isfinite(value()))
    return {Source::function, centre, {}, centre.error};
  // Even an exact argument looks to both sides, since at a jump either answer is right.
  const double reach = std::max(bounded_.error, fp64_format.ulp(value()));
  const double below = at(value() - reach).value;
  const double above = at(value() + reach).value;
  const double peak = std::abs(value()) < reach ? at(0).value : centre.value;
  const double carried = std::max({std::abs(below - centre.value), std::abs(above - centre.value),
                                   std::abs(peak - centre.value)});
  const double gain = bounded_.error < reach ? 0 : (above - below) / (2 * reach);
  const Bounded worst = widened(centre, carried);
  return combined(Source::function, waive_if(!std::isfinite(gain), worst, Waiver::ill_conditioned),
                  gain, *this, 0, *this);
}

void NoisySum::carry(const Noisy& a, double factor) {
  const Bounded& x = a.bounded_;
  if (x.error == 0) return;
  if (x.is_waived()) {
    errors_.waiver = errors_.waiver.value_or(x.reason);
  } else if (std::isfinite(factor)) {
    errors_.carried += std::abs(factor) * x.error;
    for (size_t k = 0; k < Noisy::runs; ++k) errors_.deviations[k] += factor * a.deviations_[k];
  } else if (std::isinf(factor) && x.error >= std::abs(x.value)) {
    errors_.waiver = errors_.waiver.value_or(Waiver::non_finite);
  }
}

void NoisySum::add(const Noisy& a, double factor) {
  add(a.value() * factor);
  carry(a, factor);
}

void NoisySum::add(const Noisy& a, const Noisy& b) {
  add(a, b.value());
  carry(b, a.value());
  if (!errors_.waiver) errors_.own += a.bounded_.error * b.bounded_.error;
}

void NoisySum::end_part() {
  if (!arithmetic_->evaluation) return;
  const auto first = terms_.begin() + static_cast<ptrdiff_t>(errors_.part_start);
  const double part = std::accumulate(first, terms_.end(), 0.0);
  if (arithmetic_->overflows(part)) errors_.waiver = errors_.waiver.value_or(Waiver::overflow);
  errors_.own += arithmetic_->u() * std::abs(part);
  errors_.part_start = terms_.size();
}

Noisy NoisySum::take() {
  const Bounded total = sum(*arithmetic_, std::ssize(terms_), [&](int64_t k) { return terms_[k]; });
  // The bound on a long sum is itself many standard deviations.
  constexpr size_t short_sum = 9;
  const double fresh = total.error / (terms_.size() > short_sum ? 3 : 1) + errors_.own;
  const Bounded worst = waive(widened(total, errors_.carried + errors_.own), errors_.waiver);
  Noisy result(Noisy::Source::sum, worst, errors_.deviations, fresh);
  terms_.clear();
  errors_ = {};
  return result;
}

}  // namespace opconform::recurrent
