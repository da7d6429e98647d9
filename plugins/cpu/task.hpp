// A step of a plan, prepared to run on this CPU.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "plugins/cpu/simd/kernels.hpp"
#include "plugins/cpu/thread_pool.hpp"
#include "plugins/lowering/plan.hpp"

namespace opconform::cpu {

/// What a backend's tasks share. It outlives them.
struct Device {
  Kernels kernels;
  ThreadPool pool;
};

/// The address of each buffer of a plan, during a run.
class Memory {
 public:
  explicit Memory(std::span<void* const> buffers) : buffers_(buffers) {}

  /// Null for lowering::no_buffer.
  template <typename T = float>
  T* at(lowering::BufferId buffer, int64_t offset = 0) const {
    return buffer == lowering::no_buffer ? nullptr : static_cast<T*>(buffers_[buffer]) + offset;
  }

 private:
  std::span<void* const> buffers_;
};

class Task {
 public:
  virtual ~Task() = default;
  virtual void run(const Memory& memory) = 0;
};

// A task may refer to its step and plan, which must outlive it.
std::unique_ptr<Task> make_task(const lowering::Map&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::Reduce&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::Scan&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::Scatter&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::Sort&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::Gemm&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::Conv&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::Softmax&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::LayerNorm&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::Gelu&, const lowering::Plan&, Device&);
std::unique_ptr<Task> make_task(const lowering::NibbleProduct&, const lowering::Plan&, Device&);

/// The task that calls body(memory).
template <typename Body>
std::unique_ptr<Task> task_of(Body body) {
  class Call : public Task {
   public:
    explicit Call(Body&& function) : function_(std::move(function)) {}
    void run(const Memory& memory) override { function_(memory); }

   private:
    Body function_;
  };
  return std::make_unique<Call>(std::move(body));
}

}  // namespace opconform::cpu
