// Powers with a fixed exponent, and the Lp norms that are made of them.
#pragma once

#include <vector>

#include "core/numerics/bounded.hpp"

namespace opconform {

/// For a base that is not negative. A backend may take it as exp(exponent · log(base)).
Bounded fixed_power(const Bounded& base, double exponent);

/// (Σ |x|^p)^(1/p), for p of 1 or more.
Bounded lp_norm(const Arithmetic& arithmetic, const std::vector<Bounded>& x, int64_t p);

/// The derivative of that norm by x. At a kink it is 0, with an error that holds each subgradient.
Bounded lp_norm_slope(const Bounded& x, const Bounded& norm, int64_t p);

}  // namespace opconform
