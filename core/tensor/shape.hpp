// Logical dimensions, row-major indexing and broadcasting.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace opconform {

using Shape = std::vector<int64_t>;
/// One coordinate for each axis.
using Index = std::vector<int64_t>;

inline constexpr int64_t max_rank = 16;
/// In one tensor. The reference holds 16 bytes for each element of an output.
inline constexpr int64_t max_elements = int64_t{1} << 28;

/// In one tensor that is held at its own width, and judged in blocks.
inline constexpr int64_t max_packed_elements = int64_t{1} << 33;

/// Why no tensor may have this shape, if that is so. Safe on any dimensions; the rest is not.
std::optional<std::string> shape_problem(const Shape& shape, int64_t limit = max_elements);

int64_t element_count(const Shape& shape);
/// The axes from `first` up to, but without, `last`.
Shape slice(const Shape& shape, int64_t first, int64_t last);
Shape concatenate(Shape front, const Shape& back);
/// "[2, 3]"
std::string to_string(const Shape& shape);

inline bool is_axis(int64_t axis, int64_t rank) { return axis >= -rank && axis < rank; }
/// A negative axis or index counts from the end.
inline int64_t from_end(int64_t axis, int64_t rank) { return axis < 0 ? axis + rank : axis; }

Shape strides_of(const Shape& shape);
int64_t flat_index(const Shape& shape, const Index& at);
Index coordinates(const Shape& shape, int64_t flat);
/// Steps `at` to the next element in row-major order.
void advance(const Shape& shape, Index& at);

/// Calls visit(coordinates, flat index) for each element, in row-major order.
template <typename Visit>
void for_each_index(const Shape& shape, const Visit& visit) {
  Index at(shape.size(), 0);
  const int64_t count = element_count(shape);
  for (int64_t flat = 0; flat < count; ++flat, advance(shape, at)) {
    visit(static_cast<const Index&>(at), flat);
  }
}

/// A shape seen as [outer, length, inner] around one axis.
struct AxisSplit {
  AxisSplit(const Shape& shape, int64_t axis);
  int64_t flat(int64_t before, int64_t along, int64_t after) const {
    return (before * length + along) * inner + after;
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

/// NumPy's rule. Nothing if the shapes do not fit together.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// Maps a flat index of the broadcast shape `to` onto the operand's own shape `from`.
class BroadcastIndex {
 public:
  BroadcastIndex(const Shape& from, const Shape& to);
  int64_t operator()(int64_t flat) const;

 private:
  bool same_;
  Shape to_;
  Shape strides_;
};

}  // namespace opconform
