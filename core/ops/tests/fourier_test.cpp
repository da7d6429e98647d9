// Honest FFTs in float32 lie within the allowance of DFT, and careless twiddle factors do not.
#include <bit>
#include <complex>
#include <functional>
#include <numbers>

#include <gtest/gtest.h>

#include "core/ops/tests/calls.hpp"
#include "core/tensor/random.hpp"

namespace opconform {
namespace {

using Signal = std::vector<std::complex<float>>;

std::complex<float> unit_root(double turns) {
  return std::complex<float>(std::polar(1.0, -2 * std::numbers::pi * turns));
}

// Decimation in frequency, for a length that is a power of two.
Signal radix_two_fft(const Signal& x) {
  const size_t half = x.size() / 2;
  if (half == 0) return x;
  Signal even(half);
  Signal odd(half);
  for (size_t n = 0; n < half; ++n) {
    even[n] = x[n] + x[n + half];
    odd[n] =
        (x[n] - x[n + half]) * unit_root(0.5 * static_cast<double>(n) / static_cast<double>(half));
  }
  even = radix_two_fft(even);
  odd = radix_two_fft(odd);
  Signal y(x.size());
  for (size_t k = 0; k < y.size(); ++k) y[k] = (k % 2 == 0 ? even : odd)[k / 2];
  return y;
}

using Chirp = std::complex<float> (*)(double n, double length);

std::complex<float> exact_chirp(double n, double length) { return unit_root(n * n / length / 2); }

// The phase grows to π · length, and its rounding with it.
std::complex<float> unreduced_chirp(double n, double length) {
  return std::polar(1.0F, static_cast<float>(-std::numbers::pi * n * n / length));
}

// Bluestein's algorithm: any length, as a circular convolution with a chirp.
Signal chirp_fft(const Signal& x, Chirp chirp) {
  const size_t size = std::bit_ceil(2 * x.size());
  const auto at = [&](size_t n) {
    return chirp(static_cast<double>(n), static_cast<double>(x.size()));
  };
  Signal a(size);
  Signal b(size);
  for (size_t n = 0; n < x.size(); ++n) {
    a[n] = x[n] * at(n);
    b[n] = b[(size - n) % size] = std::conj(at(n));
  }
  a = radix_two_fft(a);
  b = radix_two_fft(b);
  for (size_t k = 0; k < size; ++k) a[k] *= b[k];
  a = radix_two_fft(a);
  Signal y(x.size());
  for (size_t k = 0; k < y.size(); ++k)
    y[k] = a[(size - k) % size] * at(k) / static_cast<float>(size);
  return y;
}

// Noise, a constant, a tone, a sweep and an impulse.
std::vector<Signal> test_signals(int64_t length) {
  RandomStream random(0, "signals");
  std::vector<Signal> signals(5, Signal(length));
  for (int64_t n = 0; n < length; ++n) {
    const double time = static_cast<double>(n) / static_cast<double>(length);
    signals[0][n] = std::complex(random.uniform(-1, 1), random.uniform(-1, 1));
    signals[1][n] = 0.7F;
    signals[2][n] = unit_root(3 * time).real();
    signals[3][n] = unit_root(time * static_cast<double>(n) / 2);
  }
  signals[4][length - 1] = 1;
  return signals;
}

// The largest error as a share of its allowance.
double worst_fft_share(int64_t length, const std::function<Signal(const Signal&)>& transform) {
  double worst = 0;
  for (const Signal& x : test_signals(length)) {
    std::vector<double> parts;
    for (const std::complex<float>& sample : x)
      parts.insert(parts.end(), {sample.real(), sample.imag()});
    Call call = call_of("DFT", {floats({length, 2}, parts)});
    call.arithmetic.sums = SumBound::random;
    const Expected expected = result_of(call);
    const Signal y = transform(x);
    for (int64_t i = 0; i < expected.size(); ++i) {
      EXPECT_FALSE(expected.waiver(i));
      const double got = i % 2 == 0 ? y[i / 2].real() : y[i / 2].imag();
      worst = std::max(worst, std::abs(got - expected.values()[i]) / expected.allowance(i));
    }
  }
  return worst;
}

TEST(Fourier, HonestTransformsUseUnderHalfOfTheAllowance) {
  for (const int64_t length : {2, 8, 64, 1024})
    EXPECT_LT(worst_fft_share(length, radix_two_fft), 0.5) << length;
  const auto bluestein = [](const Signal& x) { return chirp_fft(x, exact_chirp); };
  for (const int64_t length : {3, 15, 97, 400})
    EXPECT_LT(worst_fft_share(length, bluestein), 0.5) << length;
}

TEST(Fourier, AChirpWhosePhaseIsRoundedUnreducedFails) {
  EXPECT_GT(worst_fft_share(400, [](const Signal& x) { return chirp_fft(x, unreduced_chirp); }), 5);
}

}  // namespace
}  // namespace opconform
