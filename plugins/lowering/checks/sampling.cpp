// Ops that sample images and signals.
#include <cmath>

#include "plugins/lowering/checks/rules.hpp"
#include "plugins/lowering/host_values.hpp"

namespace opconform::lowering::checks {
namespace {

void interpolation(Call c) {
  c.choice("mode", "nearest linear cubic");
  c.require(c.input(0).dtype() != OC_BOOL || c.text("mode") == "nearest",
            "bool cannot be interpolated");
}

void resize_attributes(Call c) {
  interpolation(c);
  c.choice("coordinate_transformation_mode",
           "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
           "tf_crop_and_resize");
  c.choice("keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  c.choice("nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil");
  c.flags("antialias exclude_outside");
  c.finite("cubic_coeff_a");
}

void resize(Call c) {
  c.rank_in(0, 1);
  resize_attributes(c);
  Dims axes = c.has("axes") ? c.distinct_axes(c.integers("axes"), c.rank(0)) : Dims();
  if (axes.empty()) axes = sequence(0, c.rank(0));
  const std::vector<double> scales = host_reals(c.input(2));
  const Dims sizes = c.entries(3, 0);
  c.require(scales.empty() != sizes.empty(), "just one of scales and sizes must be given");
  c.shape_is(sizes.empty() ? 2 : 3, {std::ssize(axes)});
  for (const double scale : scales)
    c.require(scale > 0 && scale <= max_length, "a scale is not in (0, 2^28]");
  if (c.text("keep_aspect_ratio_policy") == "stretch") {
    for (size_t i = 0; i < sizes.size(); ++i)
      c.require(c.dim(0, axes[i]) > 0 || sizes[i] == 0, "an empty axis cannot grow");
  }
  if (c.text("coordinate_transformation_mode") != "tf_crop_and_resize") return;
  c.require(c.given(1), "tf_crop_and_resize needs roi");
  c.shape_is(1, {2 * std::ssize(axes)});
  for (const double end : host_reals(c.input(1)))
    c.require(std::isfinite(end), "roi is not finite");
}

void grid_sample(Call c) {
  c.rank_in(0, 3, 5);
  c.require(!contains(tail(c.shape(0), 2), 0), "the image is empty");
  const int64_t axes = c.rank(0) - 2;
  c.shape_is(1, join({{c.dim(0, 0)}, Dims(axes, any_length), {axes}}));
  interpolation(c);
  c.choice("padding_mode", "zeros border reflection");
  c.flags("align_corners");
}

void affine_grid(Call c) {
  const int64_t axes = c.dim(0, 1) == 3 ? 3 : 2;
  c.shape_is(0, {any_length, axes, axes + 1});
  c.shape_is(1, {axes + 2});
  c.require(c.entries(1, 0)[0] == c.dim(0, 0), "size has another batch than theta");
  c.flags("align_corners");
}

void max_roi_pool(Call c) {
  c.rank_is(0, 4);
  c.shape_is(1, {any_length, 5});
  c.list("pooled_shape", 2, 1);
}

void roi_align(Call c) {
  c.rank_is(0, 4);
  c.require(c.dim(0, 2) > 0 && c.dim(0, 3) > 0, "the image is empty");
  c.shape_is(1, {any_length, 4});
  c.shape_is(2, {c.dim(1, 0)});
  c.known_entries_in(2, 0, c.dim(0, 0) - 1);
  c.choice("coordinate_transformation_mode", "half_pixel output_half_pixel");
  c.choice("mode", "avg max");
  c.integer_in("output_height output_width", 1);
  c.integer_in("sampling_ratio", 0);
}

void non_max_suppression(Call c) {
  c.shape_is(0, {any_length, any_length, 4});
  c.shape_is(1, {c.dim(0, 0), any_length, c.dim(0, 1)});
  c.one_element({2, 3, 4});
  c.flags("center_point_box");
}

void signal_parts(Call c, bool is_inverse) {
  c.flags("inverse onesided");
  const int64_t parts = c.dim(0, -1);
  c.require(parts == 1 || parts == 2, "the last axis is neither 1 nor 2");
  c.require(c.integer("onesided") == 0 || parts == (is_inverse ? 2 : 1),
            "onesided takes a real signal, or a complex spectrum");
}

void dft(Call c) {
  c.rank_in(0, 2);
  const bool is_inverse = c.integer("inverse") != 0;
  signal_parts(c, is_inverse);
  const int64_t axis = c.given(2) ? c.scalar(2, -c.rank(0), c.rank(0) - 2) : -2;
  c.require(axis != -1, "the last axis cannot be transformed");
  const int64_t shortest = is_inverse && c.integer("onesided") != 0 ? 2 : 1;
  if (c.given(1)) {
    c.scalar(1, 1);
  } else {
    c.require(c.dim(0, axis) >= shortest, "the transform would have no points");
  }
}

void stft(Call c) {
  c.rank_is(0, 3);
  signal_parts(c, false);
  c.scalar(1, 1);
  int64_t frame = c.given(2) ? c.dim(2, 0) : c.dim(0, 1);
  if (c.given(3)) frame = c.scalar(3, 1);
  c.require(frame > 0 && frame <= c.dim(0, 1), "a frame is empty, or longer than the signal");
  c.shape_is(2, {frame});
}

constexpr Rule sampling_table[] = {
    {"Resize", "plain float? f32? i64?", resize},
    {"GridSample", "plain float", grid_sample},
    {"AffineGrid", "float i64", affine_grid},
    {"MaxRoiPool", "float 0", max_roi_pool},
    {"RoiAlign", "float 0 index", roi_align},
    {"NonMaxSuppression", "f32 f32 i64? f32? f32?", non_max_suppression},
    {"DFT", "float index? i64?", dft},
    {"STFT", "float index 0? 1?", stft},
};

}  // namespace

Rules sampling_rules() { return sampling_table; }

}  // namespace opconform::lowering::checks
