#include "core/probe/ladder.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace opconform::probe {

std::vector<double> ulp_ladder(const Arithmetic& arithmetic) {
  // In float32 the top step holds a table with fp16 entries. A format with fewer digits gets 2^-6
  // of the value, or the few ulps that a handful of roundings take.
  const FloatFormat& format =
      arithmetic.narrows_operands() ? arithmetic.wide() : arithmetic.storage;
  const double relative =
      format.digits > fp16_format.digits ? 0x1p-9 : std::max(0x1p-6, 8 * format.ulp(1));
  std::vector<double> steps{1};
  while (2 * steps.back() * arithmetic.storage.ulp(1) <= relative)
    steps.push_back(2 * steps.back());
  return steps;
}

std::string to_string(const Budget& budget) {
  std::string ulp = fmt::format("{:g} ulp", budget.ulp);
  if (budget.abs == 0) return ulp;
  return (budget.ulp > 0 ? ulp + " + " : "") + fmt::format("2^{}", std::ilogb(budget.abs));
}

}  // namespace opconform::probe
