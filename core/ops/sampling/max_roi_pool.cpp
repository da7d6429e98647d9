// MaxRoiPool: the largest pixel of each bin of a region. ONNX's text does not say where the bins
// lie, so they are those of Fast R-CNN, as ONNX Runtime and torchvision have them.
#include <algorithm>
#include <set>

#include "core/numerics/work_meter.hpp"
#include "core/ops/constraints.hpp"
#include "core/ops/conventions.hpp"
#include "core/ops/draw.hpp"
#include "core/ops/families.hpp"
#include "core/ops/sampling/coordinate.hpp"

namespace opconform::sampling {
namespace {

constexpr int64_t region_entries = 5;
constexpr double farthest_corner = 0x1p24;

// The pixels from `first` up to, but without, `second`.
using PixelRun = std::pair<int64_t, int64_t>;

// The whole number that `round` gives for x, and then those that its error can lead to.
Index whole_candidates(const Bounded& x, double (*round)(double)) {
  Index all;
  for (const double end : {x.value, x.value - x.error, x.value + x.error}) {
    const auto whole = static_cast<int64_t>(round(std::isfinite(end) ? end : x.value));
    if (std::ranges::count(all, whole) == 0) all.push_back(whole);
  }
  return all;
}

// Kernels multiply by the size of a bin, so a side that is a whole number may be missed.
Bounded bin_side(const Arithmetic& arithmetic, int64_t side, int64_t size, int64_t bins) {
  const double bin = static_cast<double>(size) / static_cast<double>(bins);
  const Bounded place = times(held(arithmetic, bin), held(arithmetic, static_cast<double>(side)));
  return {static_cast<double>(side * size) / static_cast<double>(bins), 2 * place.error, nullptr};
}

// Where one bin of a region lies along axis 0 or 1, and then where rounding can put it.
std::vector<PixelRun> bin_runs(const Call& call, int64_t region, int64_t axis, int64_t bin) {
  const Arithmetic& arithmetic = call.arithmetic;
  const auto corners = [&](int64_t entry) {
    const Bounded corner = held(arithmetic, call.input(1)[region * region_entries + entry - axis]);
    return whole_candidates(times(corner, held(arithmetic, call.real("spatial_scale"))),
                            std::round);
  };
  const int64_t bins = call.integers("pooled_shape")[axis];
  const auto inside = [&](int64_t i) {
    return std::clamp<int64_t>(i, 0, call.input(0).dim(2 + axis));
  };
  std::vector<PixelRun> runs;
  for (const int64_t first : corners(2)) {
    for (const int64_t last : corners(4)) {
      const int64_t size = std::max<int64_t>(last - first + 1, 1);
      const Index ends = whole_candidates(bin_side(arithmetic, bin + 1, size, bins), std::ceil);
      for (const int64_t begin :
           whole_candidates(bin_side(arithmetic, bin, size, bins), std::floor)) {
        for (const int64_t end : ends) {
          const PixelRun run{inside(first + begin), inside(first + end)};
          if (std::ranges::count(runs, run) == 0) runs.push_back(run);
        }
      }
    }
  }
  return runs;
}

Candidates pixels_of_bin(const Tensor& x, int64_t plane, const PixelRun& rows,
                         const PixelRun& columns) {
  Candidates pixels;
  for (int64_t row = rows.first; row < rows.second; ++row) {
    for (int64_t column = columns.first; column < columns.second; ++column)
      pixels.push_back((plane * x.dim(2) + row) * x.dim(3) + column);
  }
  note_work(std::ssize(pixels));
  return pixels;
}

// The pixels that may be the largest of each bin.
struct RegionMaxima {
  explicit RegionMaxima(const Call& call) : selection(element_count(call.output_types[0].shape)) {
    if (selection.size() == 0) return;
    const Shape& shape = call.output_types[0].shape;
    for_each_index({shape[0], shape[2], shape[3]}, [&](const Index& at, int64_t) {
      const std::vector<PixelRun> rows = bin_runs(call, at[0], 0, at[1]);
      const std::vector<PixelRun> columns = bin_runs(call, at[0], 1, at[2]);
      const auto image = static_cast<int64_t>(call.input(1)[at[0] * region_entries]);
      for (int64_t c = 0; c < shape[1]; ++c) {
        const int64_t i = flat_index(shape, {at[0], c, at[1], at[2]});
        Candidates winners;
        for (const PixelRun& row_run : rows) {
          for (const PixelRun& column_run : columns) {
            add_winners(call.input(0), i,
                        pixels_of_bin(call.input(0), image * shape[1] + c, row_run, column_run),
                        winners);
          }
        }
        selection.set(i, winners);
      }
    });
  }

  void add_winners(const Tensor& x, int64_t i, const Candidates& pixels, Candidates& winners) {
    double largest = -infinity;
    for (const int64_t j : pixels) largest = std::isnan(x[j]) ? x[j] : std::max(largest, x[j]);
    std::set<int64_t> known(winners.begin(), winners.end());
    if (pixels.empty() && !known.contains(no_source)) winners.push_back(no_source);
    for (const int64_t j : pixels) {
      if (is_same_value(x[j], largest) && !known.contains(j)) winners.push_back(j);
    }
    if (std::isnan(largest)) bins_with_nan.emplace_back(i, pixels);
  }

  CandidateTable selection;
  std::vector<std::pair<int64_t, Candidates>> bins_with_nan;
};

void roi_pool_forward(const Call& call, Expectation& y) {
  const Tensor& x = call.input(0);
  const RegionMaxima maxima(call);
  for (int64_t i = 0; i < y[0].size(); ++i) {
    const auto value_of = [&](int64_t j) { return j == no_source ? 0 : x[j]; };
    const double largest = value_of(maxima.selection[i][0]);
    y[0].set_exact(i, largest);
    for (const int64_t j : maxima.selection[i]) {
      if (!is_same_value(value_of(j), largest)) y[0].also_accept(i, value_of(j), value_of(j));
    }
  }
  for (const auto& [i, pixels] : maxima.bins_with_nan) {
    std::vector<double> values;
    for (const int64_t j : pixels) values.push_back(x[j]);
    depart_from_nan(std::move(values), -1, i, y[0]);
  }
}

void roi_pool_backward(const Call& call, const Operands& dy, Expectation& dx) {
  const RegionMaxima maxima(call);
  set_selected_gradient(call, maxima.selection, Doubt::rounding, *dy[0], dx);
  for (const auto& [i, pixels] : maxima.bins_with_nan) {
    for (const int64_t j : pixels) dx[0].waive(j, Waiver::non_finite);
    dx.balances.clear();
  }
}

Violation check_region_list(const Call& call) {
  const Tensor& regions = call.input(1);
  return unless(regions.rank() == 2 && regions.dim(1) == region_entries, "its shape is {}",
                to_string(regions.shape()));
}

Violation check_region_entries(const Call& call) {
  const Tensor& regions = call.input(1);
  for (int64_t i = 0; i < regions.size(); ++i) {
    const bool fits =
        i % region_entries == 0
            ? regions[i] > -1 && regions[i] < static_cast<double>(call.input(0).dim(0))
            : std::abs(regions[i] * call.real("spatial_scale")) < farthest_corner;
    if (!fits) {
      return fmt::format("entry {} of region {} is {}", i % region_entries, i / region_entries,
                         regions.element_text(i));
    }
  }
  return std::nullopt;
}

Violation check_pooled_shape(const Call& call) {
  const Shape& shape = call.integers("pooled_shape");
  return unless(shape.size() == 2, "it is {}", to_string(shape));
}

void draw_roi_pool(Draw& draw) {
  const Shape image = draw.integers(2, 3, 12);
  const Shape planes = draw.integers(2, 1, 3);
  const float scale = draw.pick({1.0F, 1.0F, 0.5F, 0.0625F, 0.3F});
  if (scale != 1) draw.attribute("spatial_scale", scale);
  draw.attribute("pooled_shape", draw.integers(2, 1, 4));
  draw.input(concatenate(planes, image));
  Tensor regions({DType::float64, {draw.integer(1, 4), region_entries}});
  for (int64_t i = 0; i < regions.size(); i += region_entries) {
    regions.set(i, static_cast<double>(draw.integer(0, planes[0] - 1)));
    for (const int64_t axis : {0, 1}) {
      const auto length = static_cast<double>(image[axis]);
      const double first = draw.real(-1.5, length / 2);
      regions.set(i + 2 - axis, first / scale);
      regions.set(i + 4 - axis, draw.real(first - 1, length + 1) / scale);
    }
  }
  draw.input_tensor(share(std::move(regions)));
}

}  // namespace

void add_max_roi_pool_ops(std::vector<Op>& ops) {
  ops.push_back({
      .name = "MaxRoiPool",
      .family = "Sampling",
      .summary =
          "The largest pixel of X [N, C, H, W] in each of pooled_shape bins of each region (image, "
          "x1, y1, x2, y2). Corners are multiplied by spatial_scale and rounded, with ties away "
          "from 0, and both belong to the region. A bin holds each pixel that it touches.",
      .conventions =
          "A region is at least one pixel wide and high. A bin outside the image gives 0. NaN is "
          "passed on, and the gradient of its bin is not judged. Tied pixels may share their "
          "gradient in any way.",
      .allowance =
          "None, but a corner or a side of a bin that is within rounding of the next pixel may lie "
          "in either. Where bins overlap, the gradient is a sum.",
      .inputs = {input("X", types::floating).differentiable(),
                 input("rois", types::floating).like(0)},
      .outputs = {{"Y"}},
      .attributes = {required_attribute("pooled_shape", AttributeKind::integers),
                     attribute("spatial_scale", 1.0F)},
      .constraints = {rank_is(0, "X", 4),
                      {"rois", "rois is [regions, 5]", check_region_list},
                      {"rois",
                       "each region names an image of X, and its scaled corners are below 2^24",
                       check_region_entries},
                      {"pooled_shape", "pooled_shape has two entries", check_pooled_shape},
                      at_least("pooled_shape", 1)},
      .infer =
          [](const Call& call) {
            const Shape planes{call.input(1).dim(0), call.input(0).dim(1)};
            return moved_to(call, concatenate(planes, call.integers("pooled_shape")));
          },
      .forward = roi_pool_forward,
      .backward = roi_pool_backward,
      .draw = draw_roi_pool,
  });
}

}  // namespace opconform::sampling
