// Runs a lowering::Program on a tile of points at a time, one vector kernel per instruction.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plugins/cpu/aligned_buffer.hpp"
#include "plugins/cpu/elements.hpp"
#include "plugins/cpu/task.hpp"
#include "plugins/cpu/walk.hpp"

namespace opconform::cpu {

/// One thread's arrays, for the values of a program and the running results of a reduction.
class Registers {
 public:
  static Registers& of_this_thread();

  void* slot(lowering::Lane lane, int number) const;
  void* accumulator(size_t write) const;
  /// The array of an instruction, after Interpreter::run.
  const void* value(int instruction) const { return values_[instruction]; }

 private:
  friend class Interpreter;
  Registers();

  AlignedBuffer<std::byte> arrays_;
  std::vector<const void*> values_;
};

class Interpreter {
 public:
  /// `walk` gives the tiles, in the views of `all_views(loop, writes)`.
  Interpreter(const lowering::Loop& loop, const Walk& walk, std::span<const lowering::Write> writes,
              const lowering::Plan& plan, const ElementKernels& kernels);

  /// A rough count for one tile.
  double cycles() const { return cycles_; }

  /// Leaves the value of each write in `registers`. If `last` is given and the last instruction
  /// computes anything, it does so there instead of in its slot.
  void run(const Memory& memory, const Offsets& offsets, int64_t count, Registers& registers,
           void* last = nullptr) const;
  /// Stores `values` through the view of a write.
  void store(const Memory& memory, const Offsets& offsets, size_t write, const void* values,
             int64_t count) const;
  /// Stores each write's own value.
  void run_and_store(const Memory& memory, const Offsets& offsets, int64_t count,
                     Registers& registers) const;

 private:
  struct Operation {
    const lowering::Instruction* instruction = nullptr;
    Operator apply = nullptr;
    const Axis* pattern = nullptr;
    lowering::BufferId buffer = lowering::no_buffer;
    std::optional<Elements> elements;
    bool uniform = false;       // The same at all points of a tile, and so computed for one.
    Operator spread = nullptr;  // Repeats such a value, if anything needs it as an array.
  };

  struct Target {
    int value = 0;
    lowering::BufferId buffer = lowering::no_buffer;
    size_t view = 0;
    const Axis* pattern = nullptr;
    Elements elements;
  };

  static const void* compute(const Operation& operation, const Memory& memory,
                             const Offsets& offsets, const Registers& registers, void* out,
                             int64_t count);

  std::vector<Operation> operations_;
  std::vector<Target> targets_;
  double cycles_ = 0;
};

}  // namespace opconform::cpu
