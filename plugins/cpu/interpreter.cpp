#include "plugins/cpu/interpreter.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace opconform::cpu {
namespace {

using lowering::Instruction;
using lowering::Lane;
using lowering::Opcode;

/// The extra cache line keeps a load from seeming to depend on a store to another array.
constexpr int64_t array_bytes = max_tile * sizeof(int64_t) + 64;

/// A rough count for reading one point.
double access_cycles(const Axis& pattern) {
  if (pattern.is_contiguous() || pattern.is_uniform()) return 0.25;
  const bool new_cache_line_each = std::abs(pattern[1]) >= 16;
  return new_cache_line_each ? 3 : 1;
}

}  // namespace

Registers::Registers() : arrays_((2 * lowering::max_slots + lowering::max_writes) * array_bytes) {}

Registers& Registers::of_this_thread() {
  thread_local Registers registers;
  return registers;
}

void* Registers::slot(Lane lane, int number) const {
  return arrays_.data() + (2 * number + (lane == Lane::real ? 0 : 1)) * array_bytes;
}

void* Registers::accumulator(size_t write) const {
  return arrays_.data() + (2 * lowering::max_slots + write) * array_bytes;
}

Interpreter::Interpreter(const lowering::Loop& loop, const Walk& walk,
                         std::span<const lowering::Write> writes, const lowering::Plan& plan,
                         const ElementKernels& kernels) {
  const auto need_as_array = [&](int value) {
    if (value < 0 || !operations_[value].uniform) return;
    operations_[value].spread = kernels.find_operator(Opcode::constant, loop.program[value].lane);
  };
  operations_.reserve(loop.program.size());
  for (const Instruction& instruction : loop.program) {
    Operation operation{.instruction = &instruction};
    operation.uniform = std::ranges::all_of(
        instruction.operands, [&](int value) { return value < 0 || operations_[value].uniform; });
    double point_cycles = instruction.lane == Lane::real ? 0.3 : 0.6;
    if (instruction.opcode == Opcode::load || instruction.opcode == Opcode::position) {
      operation.pattern = &walk.pattern(instruction.source);
      operation.uniform = operation.pattern->is_uniform();
      if (instruction.opcode == Opcode::load) {
        operation.buffer = loop.views[instruction.source].buffer;
        point_cycles = access_cycles(*operation.pattern);
      }
    } else if (instruction.opcode == Opcode::gather) {
      operation.buffer = instruction.source;
      point_cycles = 2;
    } else {
      operation.apply = kernels.find_operator(instruction.opcode, instruction.lane);
      if (operation.apply == nullptr) throw std::logic_error("an opcode has no kernel in its lane");
    }
    if (operation.buffer != lowering::no_buffer) {
      operation.elements.emplace(plan.buffers[operation.buffer], kernels);
    }
    if (!operation.uniform) std::ranges::for_each(instruction.operands, need_as_array);
    cycles_ += 20 + (operation.uniform ? 0 : point_cycles * static_cast<double>(walk.tile_size()));
    operations_.push_back(operation);
  }
  size_t view = loop.views.size();
  for (const lowering::Write& write : writes) {
    need_as_array(write.value);
    if (write.to.buffer == lowering::no_buffer) continue;
    targets_.push_back({write.value, write.to.buffer, view, &walk.pattern(view),
                        Elements(plan.buffers[write.to.buffer], kernels)});
    ++view;
  }
}

/// Returns where the values are: at `out`, unless they were somewhere already.
const void* Interpreter::compute(const Operation& operation, const Memory& memory,
                                 const Offsets& offsets, const Registers& registers, void* out,
                                 int64_t count) {
  const Instruction& instruction = *operation.instruction;
  const auto operand = [&](int which) {
    return instruction.operands[which] < 0 ? nullptr : registers.value(instruction.operands[which]);
  };
  void* buffer = memory.at<std::byte>(operation.buffer);
  switch (instruction.opcode) {
    case Opcode::constant:
      if (instruction.lane == Lane::real) return &instruction.real;
      return &instruction.integer;
    case Opcode::load: {
      const int64_t offset = offsets[instruction.source];
      const void* in_place = operation.elements->in_place(buffer, offset, *operation.pattern);
      if (in_place != nullptr) return in_place;
      operation.elements->load(buffer, offset, *operation.pattern, out, count);
      return out;
    }
    case Opcode::position: {
      auto* positions = static_cast<int64_t*>(out);
      const int64_t offset = offsets[instruction.source];
      const int64_t* relative = operation.pattern->offsets(0, count, positions);
      for (int64_t i = 0; i < count; ++i) positions[i] = offset + relative[i];
      return out;
    }
    case Opcode::gather:
      operation.elements->gather(buffer, static_cast<const int64_t*>(operand(0)), out, count);
      return out;
    default:
      operation.apply(operand(0), operand(1), operand(2), out, count);
      return out;
  }
}

void Interpreter::run(const Memory& memory, const Offsets& offsets, int64_t count,
                      Registers& registers, void* last) const {
  if (registers.values_.size() < operations_.size()) registers.values_.resize(operations_.size());
  for (size_t i = 0; i < operations_.size(); ++i) {
    const Operation& operation = operations_[i];
    void* out = last != nullptr && i + 1 == operations_.size()
                    ? last
                    : registers.slot(operation.instruction->lane, operation.instruction->slot);
    const void* value =
        compute(operation, memory, offsets, registers, out, operation.uniform ? 1 : count);
    if (operation.spread != nullptr) {
      operation.spread(value, nullptr, nullptr, out, count);
      value = out;
    }
    registers.values_[i] = value;
  }
}

void Interpreter::store(const Memory& memory, const Offsets& offsets, size_t write,
                        const void* values, int64_t count) const {
  const Target& target = targets_[write];
  target.elements.store(memory.at<std::byte>(target.buffer), offsets[target.view], *target.pattern,
                        values, count);
}

void Interpreter::run_and_store(const Memory& memory, const Offsets& offsets, int64_t count,
                                Registers& registers) const {
  // A lone write is the last instruction, which can often compute straight into the buffer.
  const Target& first = targets_.front();
  void* in_place = targets_.size() == 1
                       ? first.elements.in_place(memory.at<std::byte>(first.buffer),
                                                 offsets[first.view], *first.pattern)
                       : nullptr;
  run(memory, offsets, count, registers, in_place);
  for (size_t write = 0; write < targets_.size(); ++write) {
    const void* values = registers.value(targets_[write].value);
    if (values != in_place) store(memory, offsets, write, values, count);
  }
}

}  // namespace opconform::cpu
