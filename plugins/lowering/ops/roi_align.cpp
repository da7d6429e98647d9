// RoiAlign. Bilinear sampling is separable, so rows and columns each get a table of taps.
//
// With `sampling_ratio` 0 the number of samples depends on the box, which only the device sees.
// They are then more than half a pixel apart, so a loop of fixed length covers all that touch the
// image.
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// [box, bin, tap]
struct AxisTaps {
  Tensor offsets;  ///< `nowhere` for a sample outside the image.
  Tensor weights;  ///< For a maximum, negative where the bin has no such sample.
};

/// The samples of each bin along one axis, over [box, bin, sample, corner].
struct Samples {
  Dims shape;
  Expr count;   ///< Of each bin.
  Expr exists;  ///< Whether the bin has this sample.
  Expr pixel;   ///< Negative for a sample outside the image.
  Expr weight;
};

/// `axis` is 2 for rows and 3 for columns.
Samples place_samples(const Context& c, int64_t axis) {
  const CallView& call = c.call();
  const int64_t extent = c.input(0).dim(axis);
  const int64_t bins = call.integer(axis == 2 ? "output_height" : "output_width");
  const int64_t ratio = call.integer("sampling_ratio");
  const bool half_pixel = call.text("coordinate_transformation_mode") == "half_pixel";
  const auto edge = [&](int64_t column) {
    return c.input(1).at(1, column).unsqueezed(1, 3) * call.real("spatial_scale") -
           (half_pixel ? 0.5 : 0.0);
  };
  const Expr start = edge(3 - axis);
  const Expr size = edge(5 - axis) - start;
  const Expr bin_size = (half_pixel ? size : max(size, 1)) / bins;
  const Expr bin_start = start + coordinate(1, 4) * bin_size;
  const Expr wanted = ratio > 0 ? to_real(ratio) : ceil(bin_size);
  // A bin without samples gives 0, as one with a single sample outside the image does.
  const Expr count = max(wanted, 1);

  Expr sample = to_real(coordinate(2, 4));
  if (ratio <= 0) {
    const Expr before_image = floor((-1 - bin_start) * count / bin_size) - 2;
    sample = sample + where(wanted > 1, clamp(before_image, 0, count - 1), 0);
  }
  const Expr at = bin_start + (sample + 0.5) * bin_size / count;
  const Expr exists = sample < count;
  const Expr inside = exists & (wanted > 0) & (at >= -1) & (at <= extent);
  const Expr confined = clamp(at, 0, extent - 1);
  const Expr fraction = confined - floor(confined);
  const Expr corner = coordinate(3, 4);
  return {{c.input(1).dim(0), bins, ratio > 0 ? ratio : 2 * extent + 8, 2},
          count,
          exists,
          where(inside, min(to_integer(confined) + corner, extent - 1), -1),
          where(inside, where(corner, fraction, 1 - fraction), 0)};
}

bool takes_maximum(const Context& c) { return c.call().text("mode") == "max"; }

/// One tap for each pixel of the axis, with the weights of all the samples that touch it.
AxisTaps merged_taps(Context& c, const Samples& samples, int64_t axis) {
  const Tensor& x = c.input(0);
  const Dims shape = join({part(samples.shape, 0, 2), {x.dim(axis)}});
  const Tensor weights = c.temporary(shape);
  const Expr tap = position(weights.sliced(2, 0, 1).unsqueezed(3)) + samples.pixel;
  c.scatter(weights, 0, {samples.shape, where(samples.pixel < 0, nowhere, tap), {0, 1}},
            samples.weight / samples.count);
  return {c.evaluate(shape, where(weights == 0, nowhere, affine(0, {x.stride(axis)}))), weights};
}

AxisTaps axis_taps(Context& c, int64_t axis) {
  const Samples samples = place_samples(c, axis);
  if (!takes_maximum(c) && c.call().integer("sampling_ratio") <= 0) {
    return merged_taps(c, samples, axis);
  }
  const Tensor offsets = c.temporary(samples.shape, OC_INT64);
  const Tensor weights = c.temporary(samples.shape);
  c.map({{offsets, where(samples.pixel < 0, nowhere, samples.pixel * c.input(0).stride(axis))},
         {weights, takes_maximum(c) ? where(samples.exists, samples.weight, -1)
                                    : samples.weight / samples.count}});
  const Dims shape = join({part(samples.shape, 0, 2), {2 * samples.shape[2]}});
  return {offsets.reshaped(shape), weights.reshaped(shape)};
}

/// A loop over [box, channel, row bin, column bin, row tap, column tap].
class RoiPooling {
 public:
  explicit RoiPooling(Context& c)
      : c_(&c),
        rows_(axis_taps(c, 2)),
        columns_(axis_taps(c, 3)),
        shape_(join({c.output(0).shape, {rows_.weights.dim(2), columns_.weights.dim(2)}})) {}

  void forward() const {
    const Fold fold = takes_maximum(*c_) ? Fold::maximum : Fold::sum;
    c_->reduce(shape_, {{per_bin(c_->output(0)), term(), fold}});
  }

  void backward() const {
    Expr chosen = index();
    if (takes_maximum(*c_)) {
      const Dims bins = per_bin(c_->output(0)).shape;
      const Expr tap = affine(0, {shape_[5], 1});
      const Expr wins = same(term(), c_->reduced(bins, shape_, term(), Fold::maximum));
      const Tensor first =
          c_->reduced(bins, shape_, where(wins, tap, shape_[4] * shape_[5]), Fold::minimum);
      chosen = where(tap == first, chosen, nowhere);
    }
    // Boxes overlap, so only the channels are independent.
    c_->scatter(c_->input_gradient(0), 0, {shape_, chosen, {1}},
                per_bin(c_->output_gradient(0)) * weight());
  }

 private:
  static Tensor per_bin(const Tensor& pooled) { return pooled.unsqueezed(4, 2); }
  static Tensor of_rows(const Tensor& taps) {
    return taps.unsqueezed(3).unsqueezed(2).unsqueezed(1);
  }
  static Tensor of_columns(const Tensor& taps) { return taps.unsqueezed(2).unsqueezed(1, 2); }

  Expr index() const {
    const Tensor& x = c_->input(0);
    const Expr plane =
        c_->input(2).unsqueezed(1, 5) * x.stride(0) + affine(0, {x.stride(1), 0, 0, 0, 0});
    return plane + of_rows(rows_.offsets) + of_columns(columns_.offsets);
  }

  Expr weight() const { return of_rows(rows_.weights) * of_columns(columns_.weights); }

  /// ONNX's maximum is over the weighted corners, and not over the interpolated samples.
  Expr term() const {
    Expr weighted = weight() * gather(c_->input(0), index());
    if (!takes_maximum(*c_)) return weighted;
    return where(min(of_rows(rows_.weights), of_columns(columns_.weights)) < 0, -infinity,
                 weighted);
  }

  Context* c_;
  AxisTaps rows_;
  AxisTaps columns_;
  Dims shape_;
};

OutputTypes roi_align_type(const CallView& call) {
  return shaped(call, {call.input(1).dim(0), call.input(0).dim(1), call.integer("output_height"),
                       call.integer("output_width")});
}

}  // namespace

void add_roi_align_ops(Catalogue& ops) {
  ops["RoiAlign"] = {roi_align_type, [](Context& c) { RoiPooling(c).forward(); },
                     [](Context& c) { RoiPooling(c).backward(); }};
}

}  // namespace opconform::lowering
