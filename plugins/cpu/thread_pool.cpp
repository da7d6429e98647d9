#include "plugins/cpu/thread_pool.hpp"

#include <algorithm>

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

namespace opconform::cpu {

struct ThreadPool::Arena {
  explicit Arena(int threads)
      : limit(tbb::global_control::max_allowed_parallelism, threads), arena(threads) {}

  tbb::global_control limit;  // Without it, TBB stops at the number of cores.
  tbb::task_arena arena;
};

ThreadPool::ThreadPool(int threads) : threads_(threads) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::run_chunks(int64_t count, double cycles,
                            const std::function<void(int64_t, int64_t)>& body) {
  if (!arena_) arena_ = std::make_unique<Arena>(threads_);
  // Several chunks for each thread let the others make up for one that starts late.
  auto chunks = static_cast<int64_t>(std::min(cycles / min_chunk_cycles, 8.0 * threads_));
  if (chunks > threads_) chunks -= chunks % threads_;
  chunks = std::min(chunks, count);
  arena_->arena.execute([&] {
    tbb::parallel_for(
        int64_t{0}, chunks,
        [&](int64_t chunk) { body(count * chunk / chunks, count * (chunk + 1) / chunks); },
        tbb::simple_partitioner());
  });
}

}  // namespace opconform::cpu
