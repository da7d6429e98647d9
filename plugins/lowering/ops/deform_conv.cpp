// DeformConv: the interpolated taps are laid out as columns, which the filters then multiply.
#include "plugins/lowering/ops/op.hpp"
#include "plugins/lowering/ops/window.hpp"

namespace opconform::lowering {
namespace {

Window deform_window(const CallView& call) {
  return Window::sliding(call, tail(call.input(1).shape(), 2));
}

/// A loop over [batch, offset group, channel in it, tap, position, corner of each spatial axis...].
class Deforming {
 public:
  explicit Deforming(Context& c)
      : c_(&c),
        x_(c.input(0)),
        window_(deform_window(c.call())),
        rank_(window_.rank()),
        groups_(c.call().integer("group")),
        filters_(c.input(1).dim(0) / groups_),
        depth_(product(tail(c.input(1).shape, 1))),
        positions_(product(window_.each(&WindowAxis::output))) {
    const int64_t offset_groups = c.call().integer("offset_group");
    samples_ = join({{x_.dim(0), offset_groups, x_.dim(1) / offset_groups,
                      product(window_.each(&WindowAxis::kernel)), positions_},
                     Dims(rank_, 1)});
    corners_ = join({part(samples_, 0, 5), Dims(rank_, 2)});
    const Dims per_axis = join({{rank_}, with(samples_, 2, 1)});
    cells_ = c.temporary(per_axis, OC_INT64);
    fractions_ = c.temporary(per_axis);
    for (int64_t axis = 0; axis < rank_; ++axis) locate(axis);
  }

  void forward() const {
    const Tensor bias = c_->input(3).reshaped({groups_, filters_, 1});
    c_->matmul(features(c_->output(0)), filter_rows(c_->input(1)), columns(interpolated()), {bias});
  }

  void backward() const {
    const Tensor dy = features(c_->float32(c_->output_gradient(0)));
    const Tensor samples = interpolated();
    const Tensor per_image = c_->temporary({x_.dim(0), groups_, filters_, depth_});
    c_->matmul(per_image, dy, columns(samples).transposed());
    c_->sum(filter_rows(c_->input_gradient(1)), per_image.shape, per_image);
    c_->sum(c_->input_gradient(3).reshaped({groups_, filters_, 1}), dy.shape, dy);

    const Tensor pulls = c_->temporary(samples_);
    c_->matmul(as_columns(pulls), filter_rows(c_->input(1)).transposed(), dy);
    c_->sum(per_tap(c_->input_gradient(4)), samples_, pulls * samples);
    const Expr pull = masked(pulls);
    c_->scatter(c_->input_gradient(0), 0, {corners_, index(), {0, 1, 2}}, pull * weight());
    for (int64_t axis = 0; axis < rank_; ++axis) {
      c_->sum(component(c_->input_gradient(2), axis), corners_,
              pull * (gather(x_, index()) * weight(axis)));
    }
  }

 private:
  Tensor features(const Tensor& y) const {
    return y.reshaped({x_.dim(0), groups_, filters_, positions_});
  }
  Tensor filter_rows(const Tensor& w) const { return w.reshaped({groups_, filters_, depth_}); }
  Tensor as_columns(const Tensor& samples) const {
    return samples.reshaped({x_.dim(0), groups_, depth_, positions_});
  }
  Tensor per_tap(const Tensor& mask) const { return mask.reshaped(with(samples_, 2, 1)); }
  Tensor component(const Tensor& offsets, int64_t axis) const {
    return offsets.reshaped({samples_[0], samples_[1], 1, samples_[3], rank_, positions_})
        .at(4, axis)
        .unsqueezed(5, rank_);
  }

  void locate(int64_t axis) const {
    const WindowAxis& along = window_.axes[axis];
    const auto place_in = [&](int64_t loop_axis, const Dims& extents) {
      return coordinate(loop_axis, 5 + rank_) / product(tail(extents, axis + 1)) % extents[axis];
    };
    const Expr home = place_in(4, window_.each(&WindowAxis::output)) * along.stride +
                      place_in(3, window_.each(&WindowAxis::kernel)) * along.dilation - along.pad;
    // Further out, both corners are zeros all the same.
    const Expr place = clamp(home + component(c_->input(2), axis), -2, along.input);
    c_->map({{cells_.at(0, axis), floor(place)}, {fractions_.at(0, axis), place - floor(place)}});
  }

  Expr index() const {
    const int64_t area = x_.stride(1);
    Expr flat = affine(0, join({{x_.stride(0), samples_[2] * area, area}, Dims(2 + rank_)}));
    Expr is_inside = 1;
    for (int64_t axis = 0; axis < rank_; ++axis) {
      const Expr pixel = cells_.at(0, axis) + coordinate(axis, rank_);
      flat = flat + pixel * x_.stride(2 + axis);
      is_inside = is_inside & within(pixel, x_.dim(2 + axis));
    }
    return where(is_inside, flat, nowhere);
  }

  /// Of a corner, or its derivative by the offset along `sloped`.
  Expr weight(int64_t sloped = -1) const {
    Expr all = 1;
    for (int64_t axis = 0; axis < rank_; ++axis) {
      const Expr t = fractions_.at(0, axis);
      const Expr is_after = coordinate(axis, rank_);
      all = all * (axis == sloped ? 2 * is_after - 1 : where(is_after, t, 1 - t));
    }
    return all;
  }

  Tensor interpolated() const {
    return c_->reduced(samples_, corners_, gather(x_, index()) * weight());
  }
  Expr masked(const Tensor& values) const {
    return c_->input(4) ? values * per_tap(c_->input(4)) : Expr(values);
  }
  Tensor columns(const Tensor& samples) const {
    return as_columns(c_->input(4) ? c_->evaluate(samples_, masked(samples)) : samples);
  }

  Context* c_;
  Tensor x_;
  Window window_;
  int64_t rank_;
  int64_t groups_;
  int64_t filters_;  ///< Of one group.
  int64_t depth_;    ///< Terms of one feature.
  int64_t positions_;
  Dims samples_;  ///< The loop, with 1 for each axis of corners.
  Dims corners_;
  Tensor cells_;
  Tensor fractions_;
};

OutputTypes deform_conv_type(const CallView& call) {
  const Dims planes{call.input(0).dim(0), call.input(1).dim(0)};
  return shaped(call, join({planes, tail(call.input(2).shape(), 2)}));
}

}  // namespace

void add_deform_conv_ops(Catalogue& ops) {
  ops["DeformConv"] = {deform_conv_type, [](Context& c) { Deforming(c).forward(); },
                       [](Context& c) { Deforming(c).backward(); }};
}

}  // namespace opconform::lowering
