#include "plugins/cpu/packed_factor.hpp"

#include <array>
#include <map>

namespace opconform::cpu {

void pack_panels(const MatrixKernels& kernels, const Factor& factor, const float* matrix,
                 Range lines, Range depths, float* panels) {
  const int64_t width = kernels.panel_width;
  if (factor.depth.is_contiguous() && factor.lines.is_regular() && !factor.lines.is_contiguous()) {
    for (int64_t j = 0; j < lines.count; j += width) {
      const int64_t count = std::min(width, lines.count - j);
      float* panel = panels + j * depths.count;
      if (count < width) std::fill_n(panel, width * depths.count, 0.0F);
      kernels.transpose(matrix + factor.lines[lines.first + j] + depths.first,
                        factor.lines.stride(), panel, width, count, depths.count);
    }
    return;
  }
  std::array<int64_t, max_slice_depth> depth_room;  // NOLINT(*-member-init): only room.
  std::array<int64_t, max_pack_columns> line_room;  // NOLINT(*-member-init)
  const int64_t* depth_offsets =
      factor.depth.offsets(depths.first, depths.count, depth_room.data());
  for (int64_t j = 0; j < lines.count; j += max_pack_columns) {
    const int64_t count = std::min(max_pack_columns, lines.count - j);
    kernels.pack({matrix, depth_offsets, depths.count,
                  factor.lines.offsets(lines.first + j, count, line_room.data()), count},
                 panels + j * depths.count);
  }
}

PackedFactor::PackedFactor(const Factor& factor, Side side, int64_t slice_depth, Device& device)
    : factor_(factor),
      side_(side),
      slice_depth_(slice_depth),
      device_(device),
      padded_lines_(round_up(factor.lines.size(),
                             side == Side::left ? strip_rows : device.kernels.matrix.panel_width)) {
  const int64_t size = padded_lines_ * factor.depth.size();
  std::map<int64_t, int64_t> places;
  for (int64_t i = 0; i < factor.batch.size(); ++i) {
    const auto [place, is_new] = places.try_emplace(factor.batch[i], std::ssize(matrices_) * size);
    if (is_new) matrices_.push_back({place->first, place->second});
    starts_.push_back(place->second);
  }
  data_.reserve(std::ssize(matrices_) * size);
}

void PackedFactor::pack(const float* elements) {
  const int64_t depth = factor_.depth.size();
  const int64_t slices = ceil_div(depth, slice_depth_);
  const double cycles = static_cast<double>(padded_lines_ * slice_depth_) / 2;
  device_.pool.run(std::ssize(matrices_) * slices, cycles, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const Move& matrix = matrices_[task / slices];
      const int64_t first = task % slices * slice_depth_;
      const Range depths{first, std::min(slice_depth_, depth - first)};
      float* slice = data_.data() + matrix.to + first * padded_lines_;
      if (side_ == Side::left) {
        pack_strips(elements + matrix.from, depths, slice);
      } else {
        pack_panels(device_.kernels.matrix, factor_, elements + matrix.from,
                    {0, factor_.lines.size()}, depths, slice);
      }
    }
  });
}

void PackedFactor::pack_strips(const float* matrix, Range depths, float* strips) const {
  const Axis& lines = factor_.lines;
  // A few depths at a time, so that their cache lines last until the next strip needs them.
  constexpr int64_t band = 16;
  std::array<Move, band> moves{};
  for (int64_t k = 0; k < depths.count; k += band) {
    const std::span<Move> used(moves.data(), std::min(band, depths.count - k));
    for (int64_t i = 0; i < std::ssize(used); ++i) {
      used[i] = {factor_.depth[depths.first + k + i], (k + i) * strip_rows};
    }
    for (int64_t row = 0; row < lines.size(); row += strip_rows) {
      const int64_t count = std::min<int64_t>(strip_rows, lines.size() - row);
      float* strip = strips + row * depths.count;
      if (lines.is_regular() || lines.run(row, count) == count) {
        const int64_t step = lines.is_regular() ? lines.stride() : 1;
        device_.kernels.matrix.copy_rows(matrix + lines[row], step, strip, count, used);
        continue;
      }
      for (const Move& move : used) {
        for (int64_t i = 0; i < count; ++i) strip[move.to + i] = matrix[lines[row + i] + move.from];
      }
    }
  }
}

}  // namespace opconform::cpu
