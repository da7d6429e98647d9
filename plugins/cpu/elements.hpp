// Moves up to a tile of elements between a buffer of any dtype and an array of its lane's type.
#pragma once

#include <cstdint>

#include "plugins/cpu/axis.hpp"
#include "plugins/cpu/simd/kernels.hpp"
#include "plugins/lowering/plan.hpp"

namespace opconform::cpu {

/// The arrays hold float for a floating dtype, and int64_t for any other.
class Elements {
 public:
  Elements(const lowering::Buffer& buffer, const ElementKernels& kernels);

  /// The array that the buffer itself holds from `offset` on, or null if its elements have another
  /// type or `pattern` has gaps.
  void* in_place(void* buffer, int64_t offset, const Axis& pattern) const;

  void load(const void* buffer, int64_t offset, const Axis& pattern, void* array,
            int64_t count) const;
  /// An index outside the buffer gives zero.
  void gather(const void* buffer, const int64_t* indices, void* array, int64_t count) const;
  void store(void* buffer, int64_t offset, const Axis& pattern, const void* array,
             int64_t count) const;

 private:
  oc_dtype dtype_;
  int64_t size_;
  const HalfConversions* half_ = nullptr;
};

}  // namespace opconform::cpu
