#include "plugins/cpu/staging.hpp"

#include <algorithm>
#include <map>

namespace opconform::cpu {
namespace {

using lowering::WindowAxis;

struct StagedAxis {
  int64_t size = 0;
  std::vector<int64_t> taps;  // Where each finds the value for output 0.
  std::vector<Staging::Run> runs;
};

/// Input positions origin, origin + stride, ..., some of which may be padding.
struct Stretch {
  int64_t origin = 0;
  int64_t length = 0;
  int64_t place = 0;
};

/// The part of a stretch that is inside the input.
Staging::Run inside(const Stretch& stretch, const WindowAxis& axis) {
  const auto steps_to = [&](int64_t position) {
    const int64_t distance = std::max<int64_t>(position - stretch.origin, 0);
    return std::min(ceil_div(distance, axis.stride), stretch.length);
  };
  const int64_t first = steps_to(0);
  return {{stretch.origin + first * axis.stride, stretch.place + first},
          steps_to(axis.input) - first};
}

/// Taps of the same phase share a stretch, unless the dilation leaves a gap between them.
StagedAxis stage(const WindowAxis& axis) {
  std::map<int64_t, std::vector<int64_t>> phases;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    phases[tap * axis.dilation % axis.stride].push_back(tap);
  }
  StagedAxis staged{.taps = std::vector<int64_t>(axis.kernel)};
  std::vector<Stretch> stretches;
  for (const auto& [phase, taps] : phases) {
    for (const int64_t tap : taps) {
      const int64_t origin = tap * axis.dilation - axis.pad;
      if (tap == taps.front() ||
          (origin - stretches.back().origin) / axis.stride > stretches.back().length) {
        stretches.push_back({.origin = origin, .place = staged.size});
      }
      Stretch& stretch = stretches.back();
      const int64_t shift = (origin - stretch.origin) / axis.stride;
      staged.taps[tap] = stretch.place + shift;
      stretch.length = shift + axis.output;
      staged.size = stretch.place + stretch.length;
    }
  }
  for (const Stretch& stretch : stretches) {
    if (const Staging::Run run = inside(stretch, axis); run.count > 0) staged.runs.push_back(run);
  }
  return staged;
}

std::vector<Move> positions(const StagedAxis& staged, int64_t stride) {
  std::vector<Move> moves;
  for (const Staging::Run& run : staged.runs) {
    for (int64_t i = 0; i < run.count; ++i) {
      moves.push_back({run.first.from + i * stride, run.first.to + i});
    }
  }
  return moves;
}

Axis scaled(std::vector<int64_t> offsets, int64_t factor) {
  for (int64_t& offset : offsets) offset *= factor;
  return Axis(std::move(offsets));
}

}  // namespace

bool can_read_in_place(const Window& window) {
  const auto stays_inside = [](const WindowAxis& axis) {
    return axis.pad == 0 &&
           (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation < axis.input;
  };
  const WindowAxis& width = window[2];
  // Gathering the outputs of patches costs as much in a copy as it does in the product.
  const bool patches = width.kernel >= 4 && width.stride >= width.kernel;
  return std::ranges::all_of(window, stays_inside) &&
         (width.stride == 1 || width.output == 1 || patches);
}

PlaneLayout layout_in_place(const Window& window) {
  const auto& [depth, height, width] = window;
  const int64_t slab = height.input * width.input;
  return {.size = depth.input * slab,
          .taps = Axis(depth.kernel, depth.dilation * slab) *
                  Axis(height.kernel, height.dilation * width.input) *
                  Axis(width.kernel, width.dilation),
          .output_rows = Axis(depth.output, depth.stride * slab) *
                         Axis(height.output, height.stride * width.input),
          .output_step = width.stride};
}

Staging::Staging(const Window& window, int64_t channels)
    : input_size_(window[0].input * window[1].input * window[2].input), step_(window[2].stride) {
  const StagedAxis depth = stage(window[0]);
  const StagedAxis height = stage(window[1]);
  const StagedAxis width = stage(window[2]);
  const int64_t slab = height.size * width.size;
  layout_ = {.size = depth.size * slab,
             .taps = scaled(depth.taps, slab) * scaled(height.taps, width.size) * Axis(width.taps),
             .output_rows = Axis(window[0].output, slab) * Axis(window[1].output, width.size)};
  runs_ = width.runs;
  const std::vector<Move> rows = positions(height, window[1].stride);
  const std::vector<Move> layers = positions(depth, window[0].stride);
  channels_at_once_ = std::clamp<int64_t>(2048 / layout_.size, 1, channels);
  for (int64_t channel = 0; channel < channels_at_once_; ++channel) {
    for (const Move& layer : layers) {
      for (const Move& row : rows) {
        rows_.push_back(
            {channel * input_size_ + (layer.from * window[1].input + row.from) * window[2].input,
             channel * layout_.size + layer.to * slab + row.to * width.size});
      }
    }
  }
}

void Staging::copy(const MatrixKernels& kernels, const float* planes, int64_t channels,
                   float* staged) const {
  const int64_t rows_per_channel = std::ssize(rows_) / channels_at_once_;
  for (int64_t channel = 0; channel < channels; channel += channels_at_once_) {
    const int64_t rows = std::min(channels_at_once_, channels - channel) * rows_per_channel;
    for (const Run& run : runs_) {
      kernels.copy_rows(planes + channel * input_size_ + run.first.from, step_,
                        staged + channel * layout_.size + run.first.to, run.count,
                        std::span(rows_).first(rows));
    }
  }
}

}  // namespace opconform::cpu
