// The discrete Fourier transform of one line, with the error of any honest way to compute it.
#pragma once

#include <array>
#include <complex>
#include <vector>

#include "core/numerics/bounded.hpp"

namespace opconform::signal {

using Samples = std::vector<std::complex<double>>;
/// The real and the imaginary part of each bin.
using Spectrum = std::vector<std::array<Bounded, 2>>;

class FourierTransform {
 public:
  /// `sign` is that of the exponent.
  FourierTransform(const Arithmetic& arithmetic, int64_t length, int sign);

  /// Σ x[n] · exp(sign · 2πi · k · n / length), for each k below `bins`. There are at most `length`
  /// samples, and the others are 0.
  Spectrum operator()(const Samples& x, int64_t bins) const;

 private:
  Spectrum direct_sums(const Samples& x, int64_t bins, bool is_real) const;
  Spectrum beside_non_finite(const Samples& x, int64_t bins) const;

  const Arithmetic* arithmetic_;
  Samples roots_;
};

}  // namespace opconform::signal
