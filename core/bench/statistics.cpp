#include "core/bench/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace opconform {
namespace {

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double position = share * static_cast<double>(values.size() - 1);
  return std::lerp(values[static_cast<size_t>(position)],
                   values[static_cast<size_t>(std::ceil(position))],
                   position - std::floor(position));
}

}  // namespace

double warm_median(std::span<const uint64_t> times) {
  const std::span<const uint64_t> warm = times.subspan(times.size() / 5);
  return quantile({warm.begin(), warm.end()}, 0.5);
}

Timing summarise(const std::vector<double>& wall_ns, const std::vector<double>& device_ns,
                 const Workload& work) {
  const double median = std::max(quantile(wall_ns, 0.5), 1.0);  // A coarse clock may show 0.
  Timing timing{.median_ns = std::llround(median),
                .spread = (quantile(wall_ns, 0.75) - quantile(wall_ns, 0.25)) / median,
                .gb_per_s = work.bytes / median};
  if (!device_ns.empty()) timing.device_ns = std::llround(quantile(device_ns, 0.5));
  if (work.flops > 0) timing.gflop_per_s = work.flops / median;
  return timing;
}

}  // namespace opconform
