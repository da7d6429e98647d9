// A part of a tensor, written as a NumPy index.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/tensor/shape.hpp"

namespace opconform {

struct Region {
  /// A position, a slice such as "2:", ":-1" or "::4", or "..." for all the axes left out.
  using Entry = std::variant<int64_t, std::string>;

  /// One for each leading axis.
  std::vector<Entry> entries;
  /// Its one entry counts the elements of the whole tensor.
  bool is_flat = false;
};

/// The flat indices of the region's elements. A slice is clipped to its axis, as in NumPy. Throws
/// std::invalid_argument.
std::vector<int64_t> elements_in(const Region& region, const Shape& shape);

}  // namespace opconform
