// The orders in which a backend may see a tensor's elements, and ragged offsets.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <opconform/abi.h>

#include "core/tensor/shape.hpp"

namespace opconform {

enum class Layout : int32_t {
  nchw = OC_NCHW,
  nhwc = OC_NHWC,
  nc4hw4 = OC_NC4HW4,
  c4nhw4 = OC_C4NHW4,
};

inline constexpr std::array all_layouts{Layout::nchw, Layout::nhwc, Layout::nc4hw4, Layout::c4nhw4};

std::string_view name_of(Layout layout);

/// Every layout but nchw needs a batch and a channel axis.
inline bool fits_layout(const Shape& shape, Layout layout) {
  return layout == Layout::nchw || shape.size() >= 2;
}

/// Maps logical row-major indices onto slots in memory.
class MemoryOrder {
 public:
  MemoryOrder(const Shape& shape, Layout layout);

  /// With the filler lanes.
  int64_t slot_count() const { return slot_count_; }
  int64_t slot(int64_t flat) const { return layout_ == Layout::nchw ? flat : moved_slot(flat); }

 private:
  int64_t moved_slot(int64_t flat) const;

  Layout layout_;
  int64_t batch_ = 1;
  int64_t channels_ = 1;
  int64_t spatial_ = 1;
  int64_t slot_count_;
};

/// Offsets by level. The last level counts rows; each other one counts sequences of the next.
using Lod = std::vector<std::vector<int64_t>>;

/// Why `lod` does not describe a tensor of this shape, if that is so.
std::optional<std::string> lod_problem(const Lod& lod, const Shape& shape);
std::string to_string(const Lod& lod);

}  // namespace opconform
