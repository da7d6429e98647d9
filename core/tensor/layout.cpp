#include "core/tensor/layout.hpp"

#include <algorithm>

namespace opconform {
namespace {

constexpr int64_t lanes = 4;

int64_t packs_for(int64_t channels) { return (channels + lanes - 1) / lanes; }

}  // namespace

std::string_view name_of(Layout layout) {
  constexpr std::array<std::string_view, 4> names{"nchw", "nhwc", "nc4hw4", "c4nhw4"};
  return names.at(static_cast<size_t>(layout));
}

MemoryOrder::MemoryOrder(const Shape& shape, Layout layout)
    : layout_(layout), slot_count_(element_count(shape)) {
  if (layout == Layout::nchw) return;
  batch_ = shape.at(0);
  channels_ = shape.at(1);
  spatial_ = element_count(slice(shape, 2, std::ssize(shape)));
  if (layout != Layout::nhwc) slot_count_ = batch_ * packs_for(channels_) * spatial_ * lanes;
}

int64_t MemoryOrder::moved_slot(int64_t flat) const {
  const int64_t s = flat % spatial_;
  const int64_t c = flat / spatial_ % channels_;
  const int64_t n = flat / spatial_ / channels_;
  if (layout_ == Layout::nhwc) return (n * spatial_ + s) * channels_ + c;
  const int64_t plane =
      layout_ == Layout::nc4hw4 ? n * packs_for(channels_) + c / lanes : c / lanes * batch_ + n;
  return (plane * spatial_ + s) * lanes + c % lanes;
}

std::optional<std::string> lod_problem(const Lod& lod, const Shape& shape) {
  if (!lod.empty() && shape.empty()) return "a scalar has no rows for a LoD to divide";
  for (size_t level = 0; level < lod.size(); ++level) {
    const std::string name = "LoD level " + std::to_string(level);
    if (lod[level].empty() || lod[level].front() != 0) return name + " must start with offset 0";
    if (!std::is_sorted(lod[level].begin(), lod[level].end())) {
      return name + " has offsets that decrease: " + to_string(lod[level]);
    }
  }
  for (size_t level = 0; level < lod.size(); ++level) {
    const bool innermost = level + 1 == lod.size();
    const int64_t entries = innermost ? shape[0] : std::ssize(lod[level + 1]) - 1;
    if (lod[level].back() == entries) continue;
    return "the last offset of LoD level " + std::to_string(level) + " is " +
           std::to_string(lod[level].back()) + ", but " +
           (innermost ? "the tensor has " : "the next level has ") + std::to_string(entries) +
           (innermost ? " rows" : " sequences");
  }
  return std::nullopt;
}

std::string to_string(const Lod& lod) {
  std::string text = "[";
  for (const auto& level : lod) text += (text.size() > 1 ? ", " : "") + to_string(level);
  return text + "]";
}

}  // namespace opconform
