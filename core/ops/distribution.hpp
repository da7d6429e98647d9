// The law of an output that is drawn at random.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace opconform {

/// Think of each element as made from a number that is uniform on [0, 1], by the inverse of its
/// cumulative distribution. These are the numbers that give one value.
struct Quantiles {
  double width() const { return high - low; }

  double low = 0;
  double high = 1;
};

/// The elements are independent, and each may have a law of its own.
struct Distribution {
  enum class Kind {
    /// Values are rounded, so the quantiles of neighbouring ones may overlap.
    continuous,
    /// The quantiles of an element's values divide [0, 1] among them.
    discrete,
    /// The same, but all that is drawn is whether an element is zero. Its value is judged as usual.
    zero_or_not,
  };

  Kind kind = Kind::continuous;
  /// For messages: "a normal distribution with mean 0 and scale 2".
  std::string name;
  /// Of the value x in element i. Nothing if it cannot be drawn there.
  std::function<std::optional<Quantiles>(int64_t i, double x)> quantiles;
  /// How far an honest generator's own numbers may be from truly uniform ones.
  double resolution = 0;
};

}  // namespace opconform
