// A plan's steps as kernel launches. Everything that depends on a shape is decided here, once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "plugins/lowering/plan.hpp"
#include "plugins/opencl/programs.hpp"

namespace opconform::opencl {

using lowering::BufferId;

/// A kernel's arguments are its parameters and then its operands.
struct Launch {
  CompiledKernel kernel;
  int64_t groups = 0;
  size_t parameter_offset = 0;
  std::vector<BufferId> operands;  ///< no_buffer stands for a null pointer.
};

struct Schedule {
  std::vector<lowering::Buffer> buffers;  ///< The plan's, and then temporaries of our own.
  std::vector<std::byte> parameters;      ///< Of all launches: structs of kernels/parameters.h.
  std::vector<Launch> launches;
  lowering::FoundCount found;

  BufferId add_temporary(oc_dtype dtype, int64_t count);

  template <typename Parameters>
  void add_launch(const CompiledKernel& kernel, int64_t groups, const Parameters& values,
                  std::vector<BufferId> operands) {
    launches.push_back({kernel, groups, parameters.size(), std::move(operands)});
    append_parameters(values);
  }

  template <typename Parameters>
  void append_parameters(const Parameters& values) {
    static_assert(sizeof(Parameters) % sizeof(int64_t) == 0, "the next struct must stay aligned");
    const auto bytes = std::as_bytes(std::span(&values, 1));
    parameters.insert(parameters.end(), bytes.begin(), bytes.end());
  }
};

/// `products` is Source::products or Source::half_products.
Schedule make_schedule(lowering::Plan plan, Programs& programs, Source products);

inline int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

/// Kernels count in 32 bits, since GPUs divide 64-bit integers slowly; only offsets have 64. Throws
/// sdk::Unsupported for a count that is too large.
int narrow(int64_t count);

}  // namespace opconform::opencl
