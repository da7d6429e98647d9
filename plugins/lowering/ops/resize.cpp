// Resize, one axis at a time. Where each output samples depends only on the geometry, so the taps
// and their weights are tables made here.
#include <algorithm>
#include <cmath>

#include "plugins/lowering/host_values.hpp"
#include "plugins/lowering/ops/cubic.hpp"
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

// ---- Geometry

struct ResizedAxis {
  int64_t axis = 0;
  int64_t input = 0;
  int64_t output = 0;
  /// The scale is length / input. The length is fractional when it comes from a scale factor.
  double length = 0;
  double roi_start = 0;
  double roi_end = 1;
};

/// Gives every axis the scale of the one that the policy picks.
void keep_aspect_ratio(std::vector<ResizedAxis>& axes, bool not_larger) {
  const auto smaller_scale = [](const ResizedAxis& a, const ResizedAxis& b) {
    return a.output * b.input < b.output * a.input;
  };
  const ResizedAxis chosen = not_larger
                                 ? *std::min_element(axes.begin(), axes.end(), smaller_scale)
                                 : *std::max_element(axes.begin(), axes.end(), smaller_scale);
  for (ResizedAxis& each : axes) {
    each.length = static_cast<double>(each.input * chosen.output) / chosen.input;
    each.output = std::llround(each.length);
  }
}

std::vector<ResizedAxis> resized_axes(const CallView& call) {
  const sdk::TensorView x = call.input(0);
  const Dims named = call.has("axes") ? call.integers("axes") : Dims();
  const Dims axes = named.empty() ? sequence(0, x.rank()) : wrap_axes(named, x.rank());
  const std::vector<double> roi = host_reals(call.input(1));
  const std::vector<double> scales = host_reals(call.input(2));
  const Dims sizes = host_integers(call.input(3));
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& each = resized.emplace_back(ResizedAxis{axes[i], x.dim(axes[i])});
    each.length = sizes.empty() ? each.input * scales[i] : sizes[i];
    each.output = static_cast<int64_t>(each.length);
    if (roi.size() == 2 * axes.size()) {
      each.roi_start = roi[i];
      each.roi_end = roi[axes.size() + i];
    }
  }
  const std::string_view policy = call.text("keep_aspect_ratio_policy");
  if (!sizes.empty() && policy != "stretch") keep_aspect_ratio(resized, policy == "not_larger");
  return resized;
}

OutputTypes resize_type(const CallView& call) {
  Dims shape = call.input(0).shape();
  for (const ResizedAxis& each : resized_axes(call)) shape[each.axis] = each.output;
  return shaped(call, shape);
}

/// Each formula divides once, last, so that a position that is a whole or a half comes out exact.
double source_position(const CallView& call, const ResizedAxis& a, double at) {
  const std::string_view mode = call.text("coordinate_transformation_mode");
  const auto input = static_cast<double>(a.input);
  // The steps from corner to corner. Revision 1 counts a fraction of one too.
  const double steps = (call.revision() == 1 ? a.length : static_cast<double>(a.output)) - 1;
  if (mode == "asymmetric") return at * input / a.length;
  if (mode == "align_corners") return a.output == 1 ? 0 : at * (input - 1) / steps;
  if (mode == "tf_crop_and_resize") {
    if (a.output == 1) return (a.roi_start + a.roi_end) / 2 * (input - 1);
    return (a.roi_start * steps + at * (a.roi_end - a.roi_start)) * (input - 1) / steps;
  }
  if (mode == "pytorch_half_pixel" && a.output == 1) return 0;
  if (mode == "half_pixel_symmetric") at += (a.length - a.output) / 2;
  return (at + 0.5) * input / a.length - 0.5;
}

// ---- Taps

struct Tap {
  int64_t source = 0;
  double weight = 0;
};
/// None: the output lies outside a crop, and is extrapolated.
using Taps = std::vector<Tap>;

double nearest_source(std::string_view mode, double at) {
  if (mode == "floor") return std::floor(at);
  if (mode == "ceil") return std::ceil(at);
  return mode == "round_prefer_ceil" ? std::floor(at + 0.5) : std::ceil(at - 0.5);
}

Taps filter_taps(const CallView& call, const ResizedAxis& a, double at) {
  const bool is_cubic = call.text("mode") == "cubic";
  const double steepness = call.real("cubic_coeff_a");
  const double stretch = flag(call, "antialias") ? std::max(a.input / a.length, 1.0) : 1.0;
  const double reach = (is_cubic ? 2 : 1) * stretch;
  const bool excludes_outside = flag(call, "exclude_outside");
  Taps taps;
  double total = 0;
  for (auto i = static_cast<int64_t>(std::floor(at - reach)) + 1; i < at + reach; ++i) {
    const int64_t source = std::clamp<int64_t>(i, 0, a.input - 1);
    const double d = std::abs(i - at) / stretch;
    double weight = 1 - d;
    if (is_cubic) weight = d <= 1 ? cubic_near(d, steepness) : cubic_far(d - 1, steepness);
    // A tap without weight must not let an infinity in.
    if (weight == 0 || (excludes_outside && source != i)) continue;
    taps.push_back({source, weight});
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

Taps taps_of(const CallView& call, const ResizedAxis& a, int64_t output) {
  const std::string_view mode = call.text("coordinate_transformation_mode");
  const double at = source_position(call, a, static_cast<double>(output));
  const auto last = static_cast<double>(a.input - 1);
  if (mode == "tf_crop_and_resize" && !(at >= 0 && at <= last)) return {};
  if (call.text("mode") != "nearest") return filter_taps(call, a, at);
  const double source = std::clamp(nearest_source(call.text("nearest_mode"), at), 0.0, last);
  return {{static_cast<int64_t>(source), 1}};
}

/// The resampling of one axis, as a loop over [before, output, tap, after].
struct Pass {
  Dims from;  ///< The tensor's shape before and after.
  Dims to;
  Indexing taps;
  Tensor weights;  ///< Absent if each output is a copy.
  Expr inside;     ///< Over the tensor's axes: whether the output has any tap.

  Dims outputs() const { return with(taps.shape, 2, 1); }
  Expr weighted(const Expr& value) const { return weights ? value * weights : value; }
};

/// Nothing if the axis stays as it is.
std::optional<Pass> make_pass(Context& c, const ResizedAxis& a, const Dims& from) {
  std::vector<Taps> rows;
  int64_t width = 1;
  bool is_identity = a.input == a.output;
  bool extrapolates = false;
  for (int64_t output = 0; output < a.output; ++output) {
    const Taps& row = rows.emplace_back(taps_of(c.call(), a, output));
    width = std::max(width, std::ssize(row));
    is_identity = is_identity && row.size() == 1 && row[0].source == output;
    extrapolates = extrapolates || row.empty();
  }
  if (is_identity) return std::nullopt;

  const Dims lines = around(from, a.axis);
  Dims offsets(a.output * width, nowhere);
  std::vector<double> weights(offsets.size());
  for (int64_t output = 0; output < a.output; ++output) {
    for (size_t t = 0; t < rows[output].size(); ++t) {
      offsets[output * width + t] = rows[output][t].source * lines[2];
      weights[output * width + t] = rows[output][t].weight;
    }
  }
  const Tensor sources = c.table(offsets).reshaped({a.output, width, 1});
  const Tensor first_source =
      sources.at(2, 0).at(1, 0).unsqueezed(1, std::ssize(from) - 1 - a.axis);
  return Pass{from,
              with(from, a.axis, a.output),
              {{lines[0], a.output, width, lines[2]},
               sources + affine(0, {lines[1] * lines[2], 0, 0, 1}),
               {0, 3}},
              width > 1 ? c.table(weights).reshaped(sources.shape) : Tensor(),
              extrapolates ? first_source >= 0 : Expr(1)};
}

std::vector<Pass> make_passes(Context& c) {
  std::vector<Pass> passes;
  for (const ResizedAxis& axis : resized_axes(c.call())) {
    const Dims from = passes.empty() ? c.input(0).shape : passes.back().to;
    if (std::optional<Pass> pass = make_pass(c, axis, from)) passes.push_back(std::move(*pass));
  }
  return passes;
}

// ---- Lowering

/// The nearest integer that `dtype` holds.
Expr saturated(const Expr& real, oc_dtype dtype) {
  const Expr whole = round(real);
  const Expr lowest = identity_of(Fold::maximum, dtype);
  const Expr highest = identity_of(Fold::minimum, dtype);
  // Compared as reals, in which the top of a wide type rounds up to a power of two.
  const bool is_unsigned = dtype >= OC_UINT8;
  const double top = std::ldexp(1.0, 8 * sdk::size_of(dtype) - (is_unsigned ? 0 : 1)) - 1;
  const Expr inside = is_unsigned ? to_unsigned(whole) : to_integer(whole);
  return where(whole >= top, highest, where(whole <= to_real(lowest), lowest, inside));
}

void resize(Context& c) {
  const std::vector<Pass> passes = make_passes(c);
  const bool crops = c.call().text("coordinate_transformation_mode") == "tf_crop_and_resize";
  const Tensor& y = c.output(0);
  const bool is_real = sdk::is_floating(y.dtype);
  const bool rounds = !is_real && c.call().text("mode") != "nearest";
  Tensor current = c.input(0);
  for (const Pass& pass : passes) {
    const Expr term = pass.weighted(gather(current, pass.taps.index));
    const bool is_last = &pass == &passes.back() && !crops && is_real;
    current = is_last ? y : c.temporary(pass.to, term.dtype());
    c.sum(current.reshaped(pass.outputs()), pass.taps.shape, term);
  }
  if (current.buffer == y.buffer) return;

  Expr value = current;
  if (rounds && value.is_real()) value = saturated(value, y.dtype);
  const Expr given = c.call().real("extrapolation_value");
  const Expr fill = rounds ? saturated(given, y.dtype) : to_lane(value.lane(), given);
  for (size_t i = 0; crops && i < passes.size(); ++i) {
    if (i + 1 == max_read_buffers) value = c.evaluate(y.shape, value);
    value = where(passes[i].inside, value, fill);
  }
  c.map(y, value);
}

void resize_backward(Context& c) {
  const std::vector<Pass> passes = make_passes(c);
  Tensor current = c.output_gradient(0);
  if (passes.empty()) return c.map(c.input_gradient(0), current);
  for (size_t i = passes.size(); i-- > 0;) {
    const Pass& pass = passes[i];
    const Tensor next = i == 0 ? c.input_gradient(0) : c.temporary(pass.from);
    c.scatter(next, 0, pass.taps, pass.weighted(current.reshaped(pass.outputs())));
    current = next;
  }
}

}  // namespace

void add_resize_ops(Catalogue& ops) { ops["Resize"] = {resize_type, resize, resize_backward, 2}; }

}  // namespace opconform::lowering
