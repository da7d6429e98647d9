#include "plugins/cpu/axis.hpp"

#include <algorithm>
#include <utility>

namespace opconform::cpu {

Axis::Axis(std::vector<int64_t> offsets)
    : size_(std::ssize(offsets)), stride_(size_ == 1 ? 1 : offsets[1]) {
  for (int64_t i = 2; i < size_; ++i) {
    if (offsets[i] == i * stride_) continue;
    table_ = std::move(offsets);
    return;
  }
}

Axis Axis::operator*(const Axis& inner) const {
  if (size_ == 1) return inner;
  if (inner.size_ == 1) return *this;
  if (is_regular() && inner.is_regular() && stride_ == inner.size_ * inner.stride_) {
    return {size_ * inner.size_, inner.stride_};
  }
  std::vector<int64_t> offsets(size_ * inner.size_);
  for (int64_t i = 0; i < size_; ++i) {
    for (int64_t j = 0; j < inner.size_; ++j) offsets[i * inner.size_ + j] = (*this)[i] + inner[j];
  }
  return Axis(std::move(offsets));
}

int64_t Axis::run(int64_t first, int64_t limit) const {
  limit = std::min(limit, size_ - first);
  if (is_regular()) return stride_ == 1 ? limit : 1;
  int64_t count = 1;
  while (count < limit && table_[first + count] == table_[first] + count) ++count;
  return count;
}

const int64_t* Axis::offsets(int64_t first, int64_t count, int64_t* room) const {
  if (!is_regular()) return table() + first;
  const int64_t stride = stride_;
  for (int64_t i = 0; i < count; ++i) room[i] = (first + i) * stride;
  return room;
}

}  // namespace opconform::cpu
