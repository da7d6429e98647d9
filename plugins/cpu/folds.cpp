// The steps that fold values together: Reduce, Scan and Scatter.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "plugins/cpu/interpreter.hpp"

namespace opconform::cpu {
namespace {

using lowering::Fold;
using lowering::Lane;
using lowering::Loop;
using lowering::Opcode;
using lowering::Plan;

int rank_of(const Loop& loop) { return static_cast<int>(loop.shape.size()); }
int outer_rank(const Loop& loop) { return rank_of(loop) - loop.inner_rank; }

template <typename T>
T fold(Fold how, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (how == Fold::sum) return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
  if (how == Fold::product) {
    return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
  }
  if (how == Fold::replace || std::isnan(b)) return b;
  return how == Fold::minimum ? std::min(a, b) : std::max(a, b);
}

Opcode opcode_of(Fold how) {
  if (how == Fold::sum) return Opcode::add;
  if (how == Fold::product) return Opcode::multiply;
  return how == Fold::minimum ? Opcode::minimum : Opcode::maximum;
}

/// Folds whole tiles into arrays of running results. If the tiles are of outer points, each element
/// is then a result; if of inner points, the array is folded in halves down to one.
class ReduceTask : public Task {
 public:
  ReduceTask(const lowering::Reduce& step, bool tiles_inner, const Plan& plan, Device& device)
      : pool_(device.pool),
        tiles_inner_(tiles_inner),
        views_(all_views(step.loop, step.writes)),
        outer_(step.loop.shape, 0, outer_rank(step.loop), views_, tiles_inner ? 1 : max_tile),
        inner_(step.loop.shape, outer_rank(step.loop), rank_of(step.loop), views_,
               tiles_inner ? max_tile : 1),
        interpreter_(step.loop, tiles_inner ? inner_ : outer_, step.writes, plan,
                     device.kernels.element) {
    for (const lowering::Write& write : step.writes) {
      const Lane lane = step.loop.program[write.value].lane;
      folds_.push_back({write.value, lane == Lane::real ? sizeof(float) : sizeof(int64_t),
                        device.kernels.element.find_operator(opcode_of(write.fold), lane)});
    }
  }

  double cycles() const { return static_cast<double>(outer_.tiles()) * outer_tile_cycles(); }

  void run(const Memory& memory) override {
    pool_.run(outer_.tiles(), outer_tile_cycles(), [&](int64_t begin, int64_t end) {
      Registers& registers = Registers::of_this_thread();
      Walk::Cursor outer(outer_, start_of(views_), begin);
      for (int64_t tile = begin; tile < end; ++tile, outer.advance()) {
        accumulate(memory, outer, registers);
        for (size_t write = 0; write < folds_.size(); ++write) {
          auto* results = static_cast<std::byte*>(registers.accumulator(write));
          if (tiles_inner_) fold_in_halves(folds_[write], results);
          interpreter_.store(memory, outer.offsets(), write, results, outer.count());
        }
      }
    });
  }

 private:
  struct Folding {
    int value = 0;
    size_t element_size = 0;
    Operator apply = nullptr;
  };

  double outer_tile_cycles() const {
    const double halving = tiles_inner_ ? 20 * std::log2(inner_.tile_size()) : 0;
    return static_cast<double>(inner_.tiles()) * (interpreter_.cycles() + 30) + halving + 60;
  }

  void accumulate(const Memory& memory, const Walk::Cursor& outer, Registers& registers) const {
    Walk::Cursor inner(inner_, outer.offsets());
    for (int64_t tile = 0; tile < inner_.tiles(); ++tile, inner.advance()) {
      const int64_t count = outer.count() * inner.count();
      interpreter_.run(memory, inner.offsets(), count, registers);
      for (size_t write = 0; write < folds_.size(); ++write) {
        const Folding& folding = folds_[write];
        void* results = registers.accumulator(write);
        const void* values = registers.value(folding.value);
        if (tile == 0) {  // No later tile is longer than the first.
          std::memcpy(results, values, count * folding.element_size);
        } else {
          folding.apply(results, values, nullptr, results, count);
        }
      }
    }
  }

  void fold_in_halves(const Folding& folding, std::byte* results) const {
    for (int64_t count = inner_.tile_size(); count > 1;) {
      const int64_t kept = ceil_div(count, 2);
      folding.apply(results, results + kept * folding.element_size, nullptr, results, count - kept);
      count = kept;
    }
  }

  ThreadPool& pool_;
  bool tiles_inner_;
  std::vector<lowering::View> views_;
  Walk outer_;
  Walk inner_;
  Interpreter interpreter_;
  std::vector<Folding> folds_;
};

/// A loop whose inner points are visited in order, by one thread for each outer point.
class OrderedLoop {
 public:
  OrderedLoop(const Loop& loop, std::span<const lowering::Write> writes, const Plan& plan,
              Device& device)
      : pool_(device.pool),
        views_(all_views(loop, writes)),
        walk_(loop.shape, 0, rank_of(loop), views_),
        interpreter_(loop, walk_, writes, plan, device.kernels.element),
        group_(walk_.tiles_from(outer_rank(loop))) {}

  const Interpreter& interpreter() const { return interpreter_; }

  /// Each thread calls its own copy of visit(cursor, registers), from the start of an outer point.
  template <typename Visit>
  void run(const Memory& memory, const Visit& visit) const {
    const double cycles = interpreter_.cycles() + 3 * static_cast<double>(walk_.tile_size());
    pool_.run(walk_.tiles() / group_, cycles * static_cast<double>(group_),
              [&](int64_t begin, int64_t end) {
                Visit own = visit;
                Registers& registers = Registers::of_this_thread();
                Walk::Cursor cursor(walk_, start_of(views_), begin * group_);
                for (int64_t tile = begin * group_; tile < end * group_; ++tile, cursor.advance()) {
                  interpreter_.run(memory, cursor.offsets(), cursor.count(), registers);
                  own(cursor, registers);
                }
              });
  }

 private:
  ThreadPool& pool_;
  std::vector<lowering::View> views_;
  Walk walk_;
  Interpreter interpreter_;
  int64_t group_;
};

template <typename T>
void scan(const lowering::Scan& step, const OrderedLoop& loop, const Memory& memory) {
  const int64_t length = step.loop.shape.back();
  loop.run(memory, [&, position = int64_t{0}, total = T{}](const Walk::Cursor& cursor,
                                                           Registers& registers) mutable {
    const auto* values = static_cast<const T*>(registers.value(step.write.value));
    auto* totals = static_cast<T*>(registers.accumulator(0));
    const int64_t count = cursor.count();
    for (int64_t i = 0; i < count; ++i) {
      total = position == 0 ? values[i] : fold(step.write.fold, total, values[i]);
      totals[i] = total;
      if (++position == length) position = 0;
    }
    loop.interpreter().store(memory, cursor.offsets(), 0, totals, count);
  });
}

template <typename T>
void scatter(const lowering::Scatter& step, int64_t size, const OrderedLoop& loop,
             const Memory& memory) {
  T* target = memory.at<T>(step.target);
  loop.run(memory, [&](const Walk::Cursor& cursor, Registers& registers) {
    const auto* indices = static_cast<const int64_t*>(registers.value(step.index));
    const auto* values = static_cast<const T*>(registers.value(step.value));
    const int64_t count = cursor.count();
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = indices[i];
      if (index >= 0 && index < size) target[index] = fold(step.fold, target[index], values[i]);
    }
  });
}

}  // namespace

std::unique_ptr<Task> make_task(const lowering::Reduce& step, const Plan& plan, Device& device) {
  auto inner = std::make_unique<ReduceTask>(step, true, plan, device);
  auto outer = std::make_unique<ReduceTask>(step, false, plan, device);
  return inner->cycles() < outer->cycles() ? std::move(inner) : std::move(outer);
}

std::unique_ptr<Task> make_task(const lowering::Scan& step, const Plan& plan, Device& device) {
  auto loop = std::make_unique<OrderedLoop>(step.loop, std::span(&step.write, 1), plan, device);
  return task_of([&step, loop = std::move(loop)](const Memory& memory) {
    const bool real = step.loop.program[step.write.value].lane == Lane::real;
    (real ? scan<float> : scan<int64_t>)(step, *loop, memory);
  });
}

std::unique_ptr<Task> make_task(const lowering::Scatter& step, const Plan& plan, Device& device) {
  // These two only ask for the values: they name no buffer, and nothing is stored through them.
  const lowering::View nowhere{.strides = lowering::Dims(step.loop.shape.size())};
  const std::array<lowering::Write, 2> values{{{step.index, nowhere}, {step.value, nowhere}}};
  auto loop = std::make_unique<OrderedLoop>(step.loop, values, plan, device);
  const lowering::Buffer& target = plan.buffers[step.target];
  return task_of([&step, &target, loop = std::move(loop)](const Memory& memory) {
    const bool real = target.dtype == OC_FLOAT32;
    (real ? scatter<float> : scatter<int64_t>)(step, target.count, *loop, memory);
  });
}

}  // namespace opconform::cpu
