#include "plugins/opencl/schedule.hpp"

#include <array>
#include <cstdlib>
#include <stdexcept>

#include "plugins/opencl/kernels/parameters.h"
#include "plugins/opencl/loops.hpp"
#include "plugins/opencl/products.hpp"

namespace opconform::opencl {
namespace {

void add_sort(Schedule& schedule, Programs& programs, const lowering::Sort& sort) {
  const CompiledKernel kernel = programs.kernel(Source::sort, "merge_runs");
  const int64_t count = sort.rows * sort.length;
  const int64_t groups = narrow(divide_up(count, kernel.geometry.group()));
  BufferId from = lowering::no_buffer;
  BufferId spare = lowering::no_buffer;
  for (int64_t run = 1; from != sort.order; run *= 2) {
    BufferId to = 2 * run >= sort.length ? sort.order : spare;
    if (to == lowering::no_buffer) to = schedule.add_temporary(OC_INT64, count);
    schedule.add_launch(kernel, groups, kernels::Merge{sort.rows, sort.length, sort.keep, run},
                        {sort.keys, from, to});
    spare = from;
    from = to;
  }
}

}  // namespace

BufferId Schedule::add_temporary(oc_dtype dtype, int64_t count) {
  buffers.push_back({.storage = lowering::Storage::temporary, .dtype = dtype, .count = count});
  return static_cast<BufferId>(buffers.size() - 1);
}

int narrow(int64_t count) {
  // Kernels round counts up to whole tiles and step past their ends, which must not overflow.
  constexpr int64_t limit = int64_t{1} << 30;
  if (std::abs(count) > limit) {
    throw sdk::Unsupported("an extent of " + std::to_string(count) +
                           " is beyond the kernels' 32-bit counters");
  }
  return static_cast<int>(count);
}

Schedule make_schedule(lowering::Plan plan, Programs& programs, Source products) {
  Schedule schedule{.buffers = std::move(plan.buffers), .found = std::move(plan.found)};
  for (const lowering::Step& step : plan.steps) {
    if (const auto* map = std::get_if<lowering::Map>(&step)) {
      add_map(schedule, programs, *map);
    } else if (const auto* reduce = std::get_if<lowering::Reduce>(&step)) {
      add_reduce(schedule, programs, *reduce);
    } else if (const auto* scan = std::get_if<lowering::Scan>(&step)) {
      add_scan(schedule, programs, *scan);
    } else if (const auto* scatter = std::get_if<lowering::Scatter>(&step)) {
      add_scatter(schedule, programs, *scatter);
    } else if (const auto* sort = std::get_if<lowering::Sort>(&step)) {
      add_sort(schedule, programs, *sort);
    } else if (const auto* gemm = std::get_if<lowering::Gemm>(&step)) {
      add_gemm(schedule, programs, products, *gemm);
    } else if (const auto* conv = std::get_if<lowering::Conv>(&step)) {
      add_conv(schedule, programs, products, *conv);
    } else {
      throw std::logic_error("the plan has a fused step that was not asked for");
    }
  }
  return schedule;
}

}  // namespace opconform::opencl
