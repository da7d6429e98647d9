// The Map step.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "plugins/cpu/interpreter.hpp"

namespace opconform::cpu {
namespace {

using lowering::Map;
using lowering::View;

/// The same step with its axes in another order.
Map permuted(Map map, const std::vector<int>& order) {
  const auto permute = [&](lowering::Dims& dims) {
    const lowering::Dims old = dims;
    std::ranges::transform(order, dims.begin(), [&](int axis) { return old[axis]; });
  };
  permute(map.loop.shape);
  for (View& view : map.loop.views) permute(view.strides);
  for (lowering::Write& write : map.writes) permute(write.to.strides);
  return map;
}

/// The axes, from the widest stride of the first write to the narrowest.
std::vector<int> order_of_output(const Map& map) {
  std::vector<int> order(map.loop.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](int axis) { return std::abs(map.writes[0].to.strides[axis]); });
  return order;
}

int rank_of(const Map& map) { return static_cast<int>(map.loop.shape.size()); }

class MapTask : public Task {
 public:
  MapTask(Map map, const lowering::Plan& plan, Device& device)
      : map_(std::move(map)),
        pool_(device.pool),
        views_(all_views(map_.loop, map_.writes)),
        walk_(map_.loop.shape, 0, rank_of(map_), views_),
        interpreter_(map_.loop, walk_, map_.writes, plan, device.kernels.element) {}

  void run(const Memory& memory) override {
    pool_.run(walk_.tiles(), interpreter_.cycles(), [&](int64_t begin, int64_t end) {
      Registers& registers = Registers::of_this_thread();
      Walk::Cursor cursor(walk_, start_of(views_), begin);
      for (int64_t tile = begin; tile < end; ++tile, cursor.advance()) {
        interpreter_.run_and_store(memory, cursor.offsets(), cursor.count(), registers);
      }
    });
  }

 private:
  Map map_;
  ThreadPool& pool_;
  std::vector<View> views_;
  Walk walk_;
  Interpreter interpreter_;
};

/// A copy of floats that is contiguous along its last axis but one in the source, and along its
/// last in the target. Tile by tile, it would use one element of each cache line that it reads.
class TransposeTask : public Task {
 public:
  /// The axis along which the source is contiguous, if `map` is such a copy but for its order.
  static std::optional<int> source_axis(const Map& map, const lowering::Plan& plan) {
    const lowering::Loop& loop = map.loop;
    if (loop.program.size() != 1 || loop.program[0].opcode != lowering::Opcode::load ||
        map.writes.size() != 1) {
      return std::nullopt;
    }
    const View& from = loop.views[loop.program[0].source];
    const View& to = map.writes[0].to;
    if (plan.buffers[from.buffer].dtype != OC_FLOAT32 ||
        plan.buffers[to.buffer].dtype != OC_FLOAT32 || to.strides.back() != 1 ||
        loop.shape.back() < 8) {
      return std::nullopt;
    }
    for (int axis = 0; axis + 1 < rank_of(map); ++axis) {
      if (from.strides[axis] == 1 && loop.shape[axis] >= 4) return axis;
    }
    return std::nullopt;
  }

  TransposeTask(const Map& map, Device& device)
      : device_(device),
        shape_(map.loop.shape),
        views_{map.loop.views[map.loop.program[0].source], map.writes[0].to} {
    // The walk needs an axis even if there is only one matrix.
    shape_.insert(shape_.begin(), 1);
    for (View& view : views_) view.strides.insert(view.strides.begin(), 0);
  }

  void run(const Memory& memory) override {
    constexpr int64_t band = 64;
    const int last = static_cast<int>(shape_.size()) - 1;
    const Walk matrices(shape_, 0, last - 1, views_, 1);
    const int64_t rows = shape_[last];
    const int64_t columns = shape_[last - 1];
    const int64_t bands = ceil_div(columns, band);
    const auto cycles = static_cast<double>(rows * std::min(band, columns));
    device_.pool.run(matrices.tiles() * bands, cycles, [&](int64_t begin, int64_t end) {
      const View& from = views_[0];
      const View& to = views_[1];
      Walk::Cursor cursor(matrices, start_of(views_), begin / bands);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t column = task % bands * band;
        if (column == 0 && task > begin) cursor.advance();
        device_.kernels.matrix.transpose(
            memory.at(from.buffer, cursor.offsets()[0] + column), from.strides[last],
            memory.at(to.buffer, cursor.offsets()[1] + column * to.strides[last - 1]),
            to.strides[last - 1], rows, std::min(band, columns - column));
      }
    });
  }

 private:
  Device& device_;
  lowering::Dims shape_;
  std::array<View, 2> views_;
};

}  // namespace

std::unique_ptr<Task> make_task(const Map& step, const lowering::Plan& plan, Device& device) {
  Map map = permuted(step, order_of_output(step));
  const std::optional<int> axis = TransposeTask::source_axis(map, plan);
  if (!axis) return std::make_unique<MapTask>(std::move(map), plan, device);
  std::vector<int> order(map.loop.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + *axis, order.begin() + *axis + 1, order.end() - 1);
  return std::make_unique<TransposeTask>(permuted(map, order), device);
}

}  // namespace opconform::cpu
