#include "core/tensor/random.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "core/tensor/hash.hpp"

namespace opconform {
namespace {

// The last bit of std::log differs between C libraries. This uses only correctly rounded
// operations: log m = 2 atanh((m - 1) / (m + 1)), as a series.
double portable_log(double x) {
  int exponent = 0;
  const double m = std::frexp(x, &exponent);
  const double t = (m - 1) / (m + 1);
  double series = 0;
  for (int k = 33; k >= 1; k -= 2) series = series * (t * t) + 1.0 / k;
  return 2 * t * series + exponent * std::numbers::ln2;
}

}  // namespace

RandomStream::RandomStream(uint64_t seed, std::string_view key) : state_(hash_bytes(key, seed)) {}

// Marsaglia's polar method.
double RandomStream::normal(double mean, double deviation) {
  while (true) {
    const double a = uniform(-1, 1);
    const double b = uniform(-1, 1);
    const double s = a * a + b * b;
    if (s > 0 && s < 1) return mean + deviation * a * std::sqrt(-2 * portable_log(s) / s);
  }
}

int64_t RandomStream::integer(int64_t low, int64_t high) {
  const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  uint64_t value = bits();
  if (span != std::numeric_limits<uint64_t>::max()) {
    const uint64_t count = span + 1;
    if ((count & span) == 0)
      return static_cast<int64_t>(static_cast<uint64_t>(low) + (value & span));
    const uint64_t uneven = (0 - count) % count;  // Draws below this would favour small values.
    while (value < uneven) value = bits();
    value %= count;
  }
  return static_cast<int64_t>(static_cast<uint64_t>(low) + value);
}

}  // namespace opconform
