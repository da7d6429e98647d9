// The launches of kernels/loops.cl.
#pragma once

#include "plugins/opencl/schedule.hpp"

namespace opconform::opencl {

void add_map(Schedule& schedule, Programs& programs, const lowering::Map& map);
void add_reduce(Schedule& schedule, Programs& programs, const lowering::Reduce& reduce);
void add_scan(Schedule& schedule, Programs& programs, const lowering::Scan& scan);
void add_scatter(Schedule& schedule, Programs& programs, const lowering::Scatter& scatter);

}  // namespace opconform::opencl
