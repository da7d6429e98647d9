#include "core/ops/signal/transform.hpp"

#include <algorithm>
#include <numbers>

#include "core/numerics/sum.hpp"

namespace opconform::signal {

FourierTransform::FourierTransform(const Arithmetic& arithmetic, int64_t length, int sign)
    : arithmetic_(&arithmetic) {
  for (int64_t k = 0; k < length; ++k) {
    const double turns = static_cast<double>(k) / static_cast<double>(length);
    const std::complex<double> root = std::polar(1.0, sign * 2 * std::numbers::pi * turns);
    const bool is_on_an_axis = 4 * k % length == 0;
    roots_.push_back(is_on_an_axis ? std::complex(std::round(root.real()), std::round(root.imag()))
                                   : root);
  }
}

Spectrum FourierTransform::direct_sums(const Samples& x, int64_t bins, bool is_real) const {
  const int64_t length = std::ssize(roots_);
  const int64_t parts = is_real ? 1 : 2;
  Spectrum y(bins);
  std::array<std::vector<double>, 2> terms;
  for (std::vector<double>& list : terms) list.resize(x.size() * parts);
  for (int64_t k = 0; k < bins; ++k) {
    for (int64_t n = 0, turn = 0; n < std::ssize(x); ++n) {
      const std::complex<double> root = roots_[turn];
      terms[0][n * parts] = x[n].real() * root.real();
      terms[1][n * parts] = x[n].real() * root.imag();
      if (!is_real) {
        terms[0][n * parts + 1] = -x[n].imag() * root.imag();
        terms[1][n * parts + 1] = x[n].imag() * root.real();
      }
      turn += turn + k < length ? k : k - length;
    }
    for (const size_t part : {0, 1}) {
      const std::vector<double>& own = terms.at(part);
      y[k].at(part) = sum(*arithmetic_, std::ssize(own), [&](int64_t n) { return own[n]; });
    }
  }
  return y;
}

// A NaN must reach each part that depends on it. Butterflies skip or multiply the factors of 0, and
// turn infinities into NaN.
Spectrum FourierTransform::beside_non_finite(const Samples& x, int64_t bins) const {
  const Bounded nan{std::nan(""), 0, arithmetic_};
  const Bounded open = waive(nan, Waiver::non_finite);
  Spectrum y(bins, {open, open});
  for (int64_t n = 0; n < std::ssize(x); ++n) {
    const bool in_real = std::isnan(x[n].real());
    const bool in_imaginary = std::isnan(x[n].imag());
    if (!in_real && !in_imaginary) continue;
    note_work(bins);
    for (int64_t k = 0; k < bins; ++k) {
      const std::complex<double> root = roots_[k * n % std::ssize(roots_)];
      if ((in_real && root.real() != 0) || (in_imaginary && root.imag() != 0)) y[k][0] = nan;
      if ((in_real && root.imag() != 0) || (in_imaginary && root.real() != 0)) y[k][1] = nan;
    }
  }
  return y;
}

Spectrum FourierTransform::operator()(const Samples& x, int64_t bins) const {
  double norm = 0;
  double magnitude = 0;
  bool is_real = true;
  for (const std::complex<double>& sample : x) {
    if (!std::isfinite(sample.real()) || !std::isfinite(sample.imag()))
      return beside_non_finite(x, bins);
    norm = std::hypot(norm, sample.real(), sample.imag());
    magnitude += std::abs(sample.real()) + std::abs(sample.imag());
    is_real = is_real && sample.imag() == 0;
  }
  // The peak may lie in a bin that is not asked for.
  const int64_t length = std::ssize(roots_);
  Spectrum y = direct_sums(x, std::max(bins, is_real ? length / 2 + 1 : length), is_real);
  double peak = 0;
  for (const auto& [real, imaginary] : y)
    peak = std::max(peak, std::hypot(real.value, imaginary.value));
  y.resize(bins);

  // Each pass of an FFT rounds values of the size of the norm, or for a pure tone of the peak, and
  // leaves that error in bins whose own terms may all be small. Two more passes stand for a window
  // and for the unpacking of a real transform.
  const Arithmetic& arithmetic = *arithmetic_;
  const double passes = 2 + std::log2(static_cast<double>(length));
  const double rounding = 3 * std::sqrt(passes) * arithmetic.function_error(2) * (norm + peak);
  const double underflow = passes * std::sqrt(static_cast<double>(length)) *
                           std::min(underflow_step(arithmetic, arithmetic.compute), magnitude);
  for (auto& bin : y) {
    for (Bounded& part : bin) {
      part = waive_if(arithmetic.overflows(2 * magnitude), widened(part, rounding + underflow),
                      Waiver::overflow);
      part.noise = 0;  // The bins of an FFT share their errors.
    }
  }
  return y;
}

}  // namespace opconform::signal
