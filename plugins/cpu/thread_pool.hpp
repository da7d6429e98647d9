// Parallel loops on TBB, for work that is large enough to repay them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace opconform::cpu {

class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return threads_; }

  /// Whether work of about this many cycles is shared out.
  bool shares(double cycles) const { return threads_ > 1 && cycles >= 2 * min_chunk_cycles; }

  /// Calls body(begin, end) on ranges that cover [0, count). `cycles` estimates one item.
  template <typename Body>
  void run(int64_t count, double cycles, const Body& body) {
    const double total = cycles * static_cast<double>(count);
    if (count > 1 && shares(total)) return run_chunks(count, total, std::cref(body));
    body(int64_t{0}, count);
  }

 private:
  static constexpr double min_chunk_cycles = 12000;

  void run_chunks(int64_t count, double cycles, const std::function<void(int64_t, int64_t)>& body);

  struct Arena;

  int threads_;
  std::unique_ptr<Arena> arena_;  // Made on first use: a run of small cases starts no thread.
};

}  // namespace opconform::cpu
