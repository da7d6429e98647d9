// A loop's program, evaluated at one point with reals in float64.
#pragma once

#include <vector>

#include "plugins/cpu/task.hpp"

namespace opconform::cpu {

/// Only the member of its lane has a meaning.
struct Number {
  double real = 0;
  int64_t integer = 0;
};

Number fold_numbers(lowering::Fold fold, lowering::Lane lane, const Number& a, const Number& b);

/// Single elements of a plan's buffers, of any dtype. Refers to its arguments.
class ScalarMemory {
 public:
  ScalarMemory(const lowering::Plan& plan, const ElementKernels& kernels, const Memory& memory)
      : plan_(plan), kernels_(kernels), memory_(memory) {}

  bool holds(lowering::BufferId buffer, int64_t index) const {
    return index >= 0 && index < plan_.buffers[buffer].count;
  }
  /// In a view, `index` may lie outside what the buffer `holds`.
  Number read(lowering::BufferId buffer, int64_t index) const;
  void write(lowering::BufferId buffer, int64_t index, const Number& value) const;

 private:
  const lowering::Plan& plan_;
  const ElementKernels& kernels_;
  const Memory& memory_;
};

int64_t element_at(const lowering::View& view, const lowering::Dims& point);

/// Sets the value of each instruction.
void evaluate_at(const lowering::Loop& loop, const lowering::Dims& point,
                 const ScalarMemory& memory, std::vector<Number>& values);

}  // namespace opconform::cpu
