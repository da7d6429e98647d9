#include "core/cases/region.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>

#include <fmt/format.h>

namespace opconform {
namespace {

using SliceParts = std::array<std::optional<int64_t>, 3>;

SliceParts parse_slice(const std::string& text) {
  SliceParts parts;
  const char* next = text.data();
  const char* const end = next + text.size();
  for (size_t i = 0; i < parts.size(); ++i) {
    int64_t number = 0;
    const auto parsed = std::from_chars(next, end, number);
    if (parsed.ec == std::errc()) {
      parts.at(i) = number;
      next = parsed.ptr;
    }
    if (next == end && i > 0 && parts[2].value_or(1) > 0) return parts;
    if (next == end || *next++ != ':') break;
  }
  throw std::invalid_argument(fmt::format(
      R"(expected a slice with a positive step, such as "2:" or "::4", but found "{}")", text));
}

std::vector<int64_t> positions_along(const Region::Entry& entry, int64_t length) {
  if (const int64_t* position = std::get_if<int64_t>(&entry)) {
    if (is_axis(*position, length)) return {from_end(*position, length)};
    throw std::invalid_argument(
        fmt::format("position {} is outside a length of {}", *position, length));
  }
  const auto [start, stop, step] = parse_slice(std::get<std::string>(entry));
  const auto clip = [&](int64_t at) {
    return std::clamp<int64_t>(from_end(at, length), 0, length);
  };
  std::vector<int64_t> positions;
  const int64_t stride = std::min(step.value_or(1), length + 1);
  for (int64_t at = clip(start.value_or(0)); at < clip(stop.value_or(length)); at += stride) {
    positions.push_back(at);
  }
  return positions;
}

std::vector<Region::Entry> entry_for_each_axis(std::vector<Region::Entry> entries, size_t rank) {
  auto gap = std::find(entries.begin(), entries.end(), Region::Entry("..."));
  if (gap != entries.end()) gap = entries.erase(gap);
  if (entries.size() > rank) {
    throw std::invalid_argument(
        fmt::format("{} axes are indexed, but the tensor has {}", entries.size(), rank));
  }
  entries.insert(gap, rank - entries.size(), ":");
  return entries;
}

}  // namespace

std::vector<int64_t> elements_in(const Region& region, const Shape& shape) {
  if (region.is_flat) return positions_along(region.entries.at(0), element_count(shape));
  const std::vector<Region::Entry> entries = entry_for_each_axis(region.entries, shape.size());
  std::vector<int64_t> elements{0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const std::vector<int64_t> positions = positions_along(entries[axis], shape[axis]);
    std::vector<int64_t> longer;
    longer.reserve(elements.size() * positions.size());
    for (const int64_t outer : elements) {
      for (const int64_t position : positions) longer.push_back(outer * shape[axis] + position);
    }
    elements = std::move(longer);
  }
  return elements;
}

}  // namespace opconform
