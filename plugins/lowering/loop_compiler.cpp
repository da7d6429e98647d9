#include "plugins/lowering/loop_compiler.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <unordered_map>

namespace opconform::lowering {
namespace {

/// Flattens expressions into a loop's program and views.
class Emitter {
 public:
  Emitter(Loop& loop, size_t rank) : loop_(&loop), rank_(rank) {}

  int emit(const Expr::Node& node) {
    if (const auto known = emitted_.find(&node); known != emitted_.end()) return known->second;
    // The deepest operand goes first, so that no value waits in a slot through a long chain.
    for (const auto& operand : node.operands) {
      if (operand && operand->depth + 1 == node.depth) emit(*operand);
    }
    Instruction instruction = node.instruction;
    for (int i = 0; i < operand_count(instruction.opcode); ++i) {
      instruction.operands[i] = emit(*node.operands[i]);
    }
    if (instruction.opcode == Opcode::gather) instruction.source = node.view.buffer;
    const bool has_view =
        instruction.opcode == Opcode::load || instruction.opcode == Opcode::position;
    return emitted_[&node] = has_view ? emit_source(instruction, node.view) : append(instruction);
  }

 private:
  int append(const Instruction& instruction) {
    loop_->program.push_back(instruction);
    return static_cast<int>(loop_->program.size()) - 1;
  }

  /// A tensor that a formula names twice is loaded once.
  int emit_source(Instruction instruction, View view) {
    if (view.strides.size() > rank_) {
      throw std::logic_error("lowering: a tensor has more axes than its loop");
    }
    view.strides.insert(view.strides.begin(), rank_ - view.strides.size(), 0);
    for (size_t i = 0; i < loop_->views.size(); ++i) {
      const View& other = loop_->views[i];
      if (view.buffer != no_buffer && other.buffer == view.buffer && other.offset == view.offset &&
          other.strides == view.strides) {
        return reader_of_view_[i];
      }
    }
    instruction.source = static_cast<int>(loop_->views.size());
    loop_->views.push_back(std::move(view));
    return reader_of_view_.emplace_back(append(instruction));
  }

  Loop* loop_;
  size_t rank_;
  std::unordered_map<const Expr::Node*, int> emitted_;
  std::vector<int> reader_of_view_;
};

void assign_slots(Program& program, const std::vector<int>& results) {
  const int end = static_cast<int>(program.size());
  std::vector<int> last_use(end);
  for (int i = 0; i < end; ++i) {
    for (const int operand : program[i].operands) {
      if (operand >= 0) last_use[operand] = i;
    }
  }
  for (const int result : results) last_use[result] = end;

  std::array<uint64_t, 2> taken{};
  for (int i = 0; i < end; ++i) {
    uint64_t& slots = taken[static_cast<size_t>(program[i].lane)];
    program[i].slot = std::countr_one(slots);
    if (program[i].slot >= max_slots) throw std::logic_error("lowering: a formula is too wide");
    slots |= uint64_t{1} << program[i].slot;
    for (const int operand : program[i].operands) {
      if (operand < 0 || last_use[operand] != i) continue;
      const Instruction& dead = program[operand];
      taken[static_cast<size_t>(dead.lane)] &= ~(uint64_t{1} << dead.slot);
    }
  }
}

/// Consecutive axes that every view walks as one.
struct AxisRun {
  int64_t extent = 1;
  int64_t last_axis = -1;  ///< Whose stride the run has; none for a stand-in of extent 1.
};

/// Never empty.
std::vector<AxisRun> merge_axes(const Dims& shape, const Dims& axes,
                                const std::vector<View*>& views) {
  std::vector<AxisRun> runs;
  for (const int64_t axis : axes) {
    if (shape[axis] == 1) continue;
    const auto continues = [&](const View* view) {
      return view->strides[runs.back().last_axis] == view->strides[axis] * shape[axis];
    };
    if (!runs.empty() && std::all_of(views.begin(), views.end(), continues)) {
      runs.back() = {runs.back().extent * shape[axis], axis};
    } else {
      runs.push_back({shape[axis], axis});
    }
  }
  if (runs.empty()) runs.emplace_back();
  return runs;
}

void arrange_axes(CompiledLoop& compiled, const Dims& shape, const Dims& inner_axes) {
  std::vector<View*> views;
  for (View& view : compiled.loop.views) views.push_back(&view);
  for (View& view : compiled.targets) views.push_back(&view);

  std::vector<AxisRun> runs = merge_axes(shape, other_axes(std::ssize(shape), inner_axes), views);
  if (!inner_axes.empty()) {
    const std::vector<AxisRun> inner = merge_axes(shape, inner_axes, views);
    compiled.loop.inner_rank = static_cast<int>(inner.size());
    runs.insert(runs.end(), inner.begin(), inner.end());
  }
  for (const AxisRun& run : runs) compiled.loop.shape.push_back(run.extent);
  for (View* view : views) {
    Dims strides;
    for (const AxisRun& run : runs) {
      strides.push_back(run.last_axis < 0 ? 0 : view->strides[run.last_axis]);
    }
    view->strides = std::move(strides);
  }
}

}  // namespace

CompiledLoop compile_loop(const Dims& shape, const Dims& inner_axes,
                          const std::vector<Expr>& values, const std::vector<Tensor>& targets) {
  CompiledLoop compiled;
  Loop& loop = compiled.loop;
  Emitter emitter(loop, shape.size());
  for (const Expr& value : values) compiled.values.push_back(emitter.emit(*value.node()));
  for (const Tensor& target : targets) compiled.targets.push_back(target.view(std::ssize(shape)));
  assign_slots(loop.program, compiled.values);
  arrange_axes(compiled, shape, inner_axes);
  if (std::ssize(loop.shape) > max_axes || std::ssize(loop.views) > max_views ||
      std::ssize(buffers_read(loop)) > max_read_buffers || std::ssize(targets) > max_writes) {
    throw std::logic_error("lowering: a loop has too many axes, views, buffers or results");
  }
  return compiled;
}

std::vector<BufferId> buffers_read(const Loop& loop) {
  std::vector<BufferId> buffers;
  for (const Instruction& instruction : loop.program) {
    if (instruction.opcode != Opcode::load && instruction.opcode != Opcode::gather) continue;
    const BufferId buffer = instruction.opcode == Opcode::load
                                ? loop.views[instruction.source].buffer
                                : instruction.source;
    if (std::find(buffers.begin(), buffers.end(), buffer) == buffers.end()) {
      buffers.push_back(buffer);
    }
  }
  return buffers;
}

}  // namespace opconform::lowering
