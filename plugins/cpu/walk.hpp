// Cuts the points of a loop into tiles, each of which is evaluated as one array.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "plugins/cpu/axis.hpp"
#include "plugins/lowering/plan.hpp"

namespace opconform::cpu {

/// Large enough to hide the cost of interpreting, and small enough that a program's values stay in
/// the L1 cache.
inline constexpr int64_t max_tile = 512;

/// An element offset for each view of a step: those of its loop, then those of its writes.
using Offsets = std::array<int64_t, lowering::max_views + lowering::max_writes>;

/// Visits some of a loop's axes in row-major order. A tile is a stretch of the last axis or, where
/// that is short, several whole axes and a stretch of the one before them.
class Walk {
 public:
  /// The axes [first, last) of `shape`. `views` must outlive the walk.
  Walk(const lowering::Dims& shape, int first, int last, std::span<const lowering::View> views,
       int64_t tile_limit = max_tile);

  int64_t tiles() const { return tiles_; }
  int64_t tile_size() const { return whole_ * stretch_; }
  /// The tiles that one position of the axes before `axis` takes, or 1 if a tile holds several.
  int64_t tiles_from(int axis) const;
  /// Where the points of a tile lie in a view, counted from the first.
  const Axis& pattern(size_t view) const { return patterns_[view]; }

  class Cursor {
   public:
    /// `start` is where each view has the first point of the walk.
    Cursor(const Walk& walk, const Offsets& start, int64_t tile = 0);

    const Offsets& offsets() const { return offsets_; }
    /// Of the points in this tile: the last one along an axis may be short.
    int64_t count() const;
    void advance();

   private:
    void move(int axis, int64_t distance);

    const Walk& walk_;
    Offsets offsets_;
    std::array<int64_t, lowering::max_axes> position_{};
  };

 private:
  int64_t step(int axis) const { return axis == split_ ? stretch_ : 1; }

  const lowering::Dims& shape_;
  std::span<const lowering::View> views_;
  int first_;
  int split_;          // The axis that tiles take a stretch of. They hold all later ones whole.
  int64_t whole_ = 1;  // The points of those later axes.
  int64_t stretch_ = 1;
  int64_t tiles_ = 1;
  std::vector<Axis> patterns_;
};

/// The views of `loop`, then those of `writes`.
std::vector<lowering::View> all_views(const lowering::Loop& loop,
                                      std::span<const lowering::Write> writes);

Offsets start_of(std::span<const lowering::View> views);

}  // namespace opconform::cpu
