#include "core/worker/view_buffer.hpp"

#include <algorithm>
#include <cstring>

namespace opconform::worker {
namespace {

constexpr int64_t view_margin = 1024;
// Poisoning a gap of this length costs less than another call to a device.
constexpr int64_t longest_bridged_gap = 4096;

}  // namespace

ViewBuffer::ViewBuffer(const Plugin& plugin, const TensorType& type, const View& view)
    : width_(bits_of(type.dtype) / 8),
      poison_(poisons_of(type.dtype)[0]),
      origin_(view_margin + view.offset * width_),
      places_(element_offsets(view, type.shape)),
      contents_(byte_size(type)) {
  for (int64_t& place : places_) place = view_margin + place * width_;
  lay_out_windows(places_);
  for (int64_t& place : places_) {
    const Window& window = *std::ranges::upper_bound(windows_, place, {}, &Window::end);
    place += window.in_image - window.start;
  }
  memory_.emplace(plugin, windows_.back().end);
  if (memory_->pages() != nullptr) memory_->pages()->advise(false);
}

void ViewBuffer::lay_out_windows(const std::vector<int64_t>& addresses) {
  std::vector<Window> wanted{
      {origin_ - view_margin, origin_ + std::ssize(contents_) + view_margin}};
  for (const int64_t address : addresses) {
    const Window own{address - view_margin, address + width_ + view_margin};
    Window& last = wanted.back();
    if (own.start > last.end || own.end < last.start) {
      wanted.push_back(own);
    } else {
      last = {std::min(last.start, own.start), std::max(last.end, own.end)};
    }
  }
  std::ranges::sort(wanted, {}, &Window::start);
  windows_ = {wanted.front()};
  for (const Window& window : wanted) {
    Window& last = windows_.back();
    if (window.start <= last.end + longest_bridged_gap) {
      last.end = std::max(last.end, window.end);
    } else {
      windows_.push_back({window.start, window.end, last.in_image + last.end - last.start});
    }
  }
}

Bytes ViewBuffer::image() const {
  const Window& last = windows_.back();
  Bytes bytes(last.in_image + last.end - last.start, poison_);
  for (size_t i = 0; i < places_.size(); ++i)
    std::memcpy(&bytes[places_[i]], &contents_[i * width_], width_);
  return bytes;
}

void ViewBuffer::fill(const Source& source) {
  source(0, contents_);
  const Bytes bytes = image();
  for (const Window& window : windows_)
    memory_->write(window.start,
                   std::span(bytes).subspan(window.in_image, window.end - window.start));
}

std::vector<wire::Damage> ViewBuffer::inspect() {
  Bytes seen = image();
  const auto part = [](Bytes& bytes, const Window& window) {
    return std::span(bytes).subspan(window.in_image, window.end - window.start);
  };
  for (const Window& window : windows_) memory_->read(window.start, part(seen, window));
  for (size_t i = 0; i < places_.size(); ++i)
    std::memcpy(&contents_[i * width_], &seen[places_[i]], width_);
  Bytes should = image();
  std::vector<wire::Damage> damage;
  for (const Window& window : windows_)
    note_damage(wire::Damage::Where::between, window.start - origin_, part(seen, window),
                part(should, window), damage);
  return damage;
}

}  // namespace opconform::worker
