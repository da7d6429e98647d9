// Seeded numbers that are the same on every machine. The distributions of <random> are not.
#pragma once

#include <cstdint>
#include <string_view>

namespace opconform {

/// SplitMix64, started from the hash of a key.
class RandomStream {
 public:
  RandomStream(uint64_t seed, std::string_view key);

  uint64_t bits();
  /// In [low, high).
  double uniform(double low, double high);
  double normal(double mean, double deviation);
  /// Both ends included. The bounds may be the bit patterns of two uint64.
  int64_t integer(int64_t low, int64_t high);

 private:
  uint64_t state_;
};

}  // namespace opconform
