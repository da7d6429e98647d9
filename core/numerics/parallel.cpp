#include "core/numerics/parallel.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

namespace opconform {

void in_parallel(int64_t count, const std::function<void(int64_t)>& body) {
  if (count == 1) return body(0);
  // An arena of its own, or a thread that waits here might take up another case in the meantime.
  static tbb::task_arena arena;
  arena.execute([&] {
    tbb::this_task_arena::isolate(
        [&] { tbb::parallel_for(int64_t{0}, count, body, tbb::simple_partitioner()); });
  });
}

}  // namespace opconform
