#include "plugins/cpu/walk.hpp"

#include <algorithm>

namespace opconform::cpu {
namespace {

/// Below this length, the cost of interpreting outweighs that of a table of offsets.
constexpr int64_t short_tile = 64;

}  // namespace

Walk::Walk(const lowering::Dims& shape, int first, int last, std::span<const lowering::View> views,
           int64_t tile_limit)
    : shape_(shape), views_(views), first_(first), split_(last - 1) {
  while (split_ > first && whole_ * shape[split_] < std::min(short_tile, tile_limit)) {
    whole_ *= shape[split_--];
  }
  stretch_ = std::min(shape[split_], tile_limit / whole_);
  tiles_ = tiles_from(first);
  patterns_.reserve(views.size());
  for (const lowering::View& view : views) {
    Axis pattern(stretch_, view.strides[split_]);
    for (int axis = split_ + 1; axis < last; ++axis) {
      pattern = pattern * Axis(shape[axis], view.strides[axis]);
    }
    patterns_.push_back(std::move(pattern));
  }
}

int64_t Walk::tiles_from(int axis) const {
  int64_t count = 1;
  for (; axis <= split_; ++axis) count *= ceil_div(shape_[axis], step(axis));
  return count;
}

Walk::Cursor::Cursor(const Walk& walk, const Offsets& start, int64_t tile)
    : walk_(walk), offsets_(start) {
  for (int axis = walk.split_; tile > 0; --axis) {
    const int64_t steps = ceil_div(walk.shape_[axis], walk.step(axis));
    move(axis, tile % steps * walk.step(axis));
    tile /= steps;
  }
}

int64_t Walk::Cursor::count() const {
  const int64_t left = walk_.shape_[walk_.split_] - position_[walk_.split_];
  return walk_.whole_ * std::min(walk_.stretch_, left);
}

void Walk::Cursor::advance() {
  for (int axis = walk_.split_; axis >= walk_.first_; --axis) {
    const int64_t step = walk_.step(axis);
    if (position_[axis] + step < walk_.shape_[axis]) return move(axis, step);
    move(axis, -position_[axis]);
  }
}

void Walk::Cursor::move(int axis, int64_t distance) {
  position_[axis] += distance;
  for (size_t view = 0; view < walk_.views_.size(); ++view) {
    offsets_[view] += distance * walk_.views_[view].strides[axis];
  }
}

std::vector<lowering::View> all_views(const lowering::Loop& loop,
                                      std::span<const lowering::Write> writes) {
  std::vector<lowering::View> views = loop.views;
  for (const lowering::Write& write : writes) views.push_back(write.to);
  return views;
}

Offsets start_of(std::span<const lowering::View> views) {
  Offsets offsets{};
  std::ranges::transform(views, offsets.begin(), &lowering::View::offset);
  return offsets;
}

}  // namespace opconform::cpu
