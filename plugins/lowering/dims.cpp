#include "plugins/lowering/dims.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace opconform::lowering {

int64_t product(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

Dims part(const Dims& dims, int64_t first, int64_t last) {
  return {dims.begin() + first, dims.begin() + last};
}

Dims tail(const Dims& dims, int64_t first) { return {dims.begin() + first, dims.end()}; }

Dims join(std::initializer_list<Dims> parts) {
  Dims joined;
  for (const Dims& dims : parts) joined.insert(joined.end(), dims.begin(), dims.end());
  return joined;
}

Dims with(Dims dims, int64_t axis, int64_t value) {
  dims.at(axis) = value;
  return dims;
}

Dims sequence(int64_t first, int64_t last) {
  Dims values(last - first);
  std::iota(values.begin(), values.end(), first);
  return values;
}

Dims other_axes(int64_t rank, const Dims& axes) {
  Dims others = sequence(0, rank);
  std::erase_if(others, [&](int64_t axis) { return contains(axes, axis); });
  return others;
}

bool contains(const Dims& dims, int64_t value) {
  return std::find(dims.begin(), dims.end(), value) != dims.end();
}

Dims broadcast(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  const size_t skipped = result.size() - shorter.size();
  for (size_t i = 0; i < shorter.size(); ++i) {
    if (shorter[i] != 1) result[skipped + i] = shorter[i];
  }
  return result;
}

Dims around(const Dims& shape, int64_t axis) {
  return {product(part(shape, 0, axis)), shape.at(axis), product(tail(shape, axis + 1))};
}

Dims wrap_axes(Dims axes, int64_t rank) {
  for (int64_t& axis : axes) axis = wrap_axis(axis, rank);
  return axes;
}

}  // namespace opconform::lowering
