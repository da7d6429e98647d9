// What Cast and QuantizeLinear share in making a small float.
#pragma once

#include <algorithm>

#include "core/tensor/float_format.hpp"

namespace opconform {

/// x, ready to be rounded to a signed format: saturated if asked, and with no zero that it lacks.
inline double within_range(const FloatFormat& format, double x, bool saturates) {
  if (format.zeros == FloatFormat::Zeros::positive && format.round(x) == 0) return 0;
  return saturates || !format.has_nan() ? std::clamp(x, -format.max(), format.max()) : x;
}

}  // namespace opconform
