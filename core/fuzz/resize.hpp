// Changing the lengths and the rank in a sketch, with no knowledge of its op.
//
// Lengths are tied: the channels of a convolution stand in two tensors, the bias and `group`. The
// ties are found by trying sets of equal or proportional numbers against the op's constraints.
#pragma once

#include <string>
#include <vector>

#include "core/fuzz/sketch.hpp"

namespace opconform::fuzz {

/// A number in a sketch that may be a length.
struct Size {
  enum class Kind {
    dimension,  ///< Axis `index` of an input.
    entry,      ///< Element `index` of an input that decides a shape.
    attribute,  ///< An integer, or entry `index` of a list.
  };

  bool operator==(const Size&) const = default;

  Kind kind = Kind::dimension;
  size_t input = 0;
  std::string attribute;
  int64_t index = 0;
  int64_t value = 0;
};

std::vector<Size> sizes_of(const Sketch& sketch);

/// Which elements stay when an axis gets shorter. A longer one repeats its elements.
enum class Keep { front, back };

/// Up to `most` ways to set `size` to `target` that the op's constraints accept, starting with
/// those that change the fewest other sizes.
std::vector<Sketch> resizings(const Sketch& sketch, const Size& size, int64_t target, Keep keep,
                              size_t most);

/// Ways to take the same amount from an axis and from a number that is part of it, as a piece of
/// a Split is. They may be invalid.
std::vector<Sketch> joint_reductions(const Sketch& sketch);

/// Ways to do without an axis of length 1. They may be invalid.
std::vector<Sketch> axis_removals(const Sketch& sketch);

}  // namespace opconform::fuzz
