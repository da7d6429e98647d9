// From the times of single runs to the figures of a result.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/bench/workload.hpp"
#include "core/results/result.hpp"

namespace opconform {

/// Of the runs of one call in one round, leaving out the first fifth as warm-up. Not empty.
double warm_median(std::span<const uint64_t> times);

/// Each list has the time of the whole case in each round. `device_ns` may be empty.
Timing summarise(const std::vector<double>& wall_ns, const std::vector<double>& device_ns,
                 const Workload& work);

}  // namespace opconform
