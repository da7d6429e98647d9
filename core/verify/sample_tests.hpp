// Tests that a sample comes from independent uniform numbers. Every bound holds at any sample size,
// and together they blame a right sample with a chance below 1e-13. docs/random.md has the sums.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "core/tensor/shape.hpp"

namespace opconform {

/// What one element shows of the uniform number that it was made from.
struct DrawnElement {
  /// The number lies between these.
  double low = 0;
  double high = 1;
  /// What was drawn, and an upper bound on the chance of that.
  double outcome = 0;
  double chance = 1;
};

using Draws = std::span<const DrawnElement>;

/// Says where too many or too few of the numbers lie, if anywhere.
std::optional<std::string> find_misfit(Draws draws);

struct Repeat {
  int64_t first = 0;
  int64_t second = 0;
  int64_t length = 0;
};

/// A run of outcomes that comes twice, and is too long for that to be chance.
std::optional<Repeat> find_repeat(Draws draws);

/// Says at which distance the numbers depend on each other, if at any. It tries the strides of the
/// shape and the powers of two.
std::optional<std::string> find_dependence(Draws draws, const Shape& shape);

}  // namespace opconform
