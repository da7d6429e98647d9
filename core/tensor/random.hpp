// Seeded numbers that are the same on every machine. The distributions of <random> are not.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

namespace opconform {

/// SplitMix64, started from the hash of a key.
class RandomStream {
 public:
  RandomStream(uint64_t seed, std::string_view key);

  uint64_t bits() {
    state_ += step;
    uint64_t z = state_;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31U);
  }
  /// As that many calls of `bits` would.
  void skip(uint64_t count) { state_ += count * step; }
  /// In [low, high).
  double uniform(double low, double high) {
    const double fraction = static_cast<double>(static_cast<int64_t>(bits() >> 11U)) * 0x1p-53;
    if (std::isinf(high - low)) return low * (1 - fraction) + high * fraction;
    return low + (high - low) * fraction;
  }
  double normal(double mean, double deviation);
  /// Both ends included. The bounds may be the bit patterns of two uint64.
  int64_t integer(int64_t low, int64_t high);

 private:
  static constexpr uint64_t step = 0x9E3779B97F4A7C15U;

  uint64_t state_;
};

}  // namespace opconform
