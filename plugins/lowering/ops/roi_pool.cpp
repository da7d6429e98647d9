// MaxRoiPool. The regions are data, so each bin looks at all of a row, and then at all the rows.
#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// The loops are [region, channel, bin row, image row, bin column, image column], with 1 for the
/// axes that a step does not have.
class RegionPooling {
 public:
  explicit RegionPooling(Context& c)
      : c_(&c),
        x_(c.input(0)),
        pooled_(c.call().integers("pooled_shape")),
        per_bin_{c.input(1).dim(0), x_.dim(1), pooled_[0], 1, pooled_[1], 1},
        rows_{per_bin_[0], x_.dim(1), 1, x_.dim(2), pooled_[1], x_.dim(3)},
        bins_(with(per_bin_, 3, x_.dim(2))),
        index_(to_integer(entry(0)) * x_.stride(0) +
               affine(0, {x_.stride(1), 0, x_.stride(2), 0, 1})),
        in_row_(is_in_bin(0)),
        in_column_(is_in_bin(1)),
        row_maxima_(c.reduced(with(rows_, 5, 1), rows_,
                              where(in_column_, gather(x_, index_), -infinity), Fold::maximum)),
        maxima_(c.reduced(per_bin_, bins_, where(in_row_, row_maxima_, -infinity), Fold::maximum)) {
  }

  void forward() const {
    c_->map(c_->output(0).reshaped(per_bin_), where(winners() == no_winner, 0, maxima_));
  }

  void backward() const {
    c_->scatter(c_->input_gradient(0), 0, {per_bin_, winners(), {1}},
                c_->output_gradient(0).reshaped(per_bin_));
  }

 private:
  static constexpr int64_t no_winner = std::numeric_limits<int64_t>::max();

  Expr entry(int64_t k) const { return c_->input(1).at(1, k).unsqueezed(1, 5); }

  /// Ties go away from zero.
  Expr corner(int64_t k) const {
    const Expr scaled = entry(k) * c_->call().real("spatial_scale");
    const Expr whole = floor(abs(scaled));
    return to_integer(sign(scaled) * (whole + (abs(scaled) - whole >= 0.5)));
  }

  /// Along the rows (0) or the columns (1): whether the pixel and the bin overlap.
  Expr is_in_bin(int64_t axis) const {
    const int64_t bins = pooled_[axis];
    const Dims shape = with({per_bin_[0], 1, 1, 1, 1, 1}, 2 + 2 * axis, bins);
    const Expr first = corner(2 - axis);
    const Expr size = max(corner(4 - axis) - first + 1, 1);
    const Expr bin = coordinate(2 + 2 * axis, 6);
    const Tensor begin = c_->evaluate(shape, first + bin * size / bins);
    const Tensor end = c_->evaluate(shape, first + ((bin + 1) * size + bins - 1) / bins);
    const Expr pixel = coordinate(3 + 2 * axis, 6);
    return (pixel >= begin) & (pixel < end);
  }

  /// The first pixel of each bin that equals its maximum.
  Tensor winners() const {
    const Expr wins_row = in_column_ & same(gather(x_, index_), row_maxima_);
    const Tensor in_rows =
        c_->reduced(row_maxima_.shape, rows_, where(wins_row, index_, no_winner), Fold::minimum);
    const Expr wins = in_row_ & same(row_maxima_, maxima_);
    return c_->reduced(per_bin_, bins_, where(wins, in_rows, no_winner), Fold::minimum);
  }

  Context* c_;
  Tensor x_;
  Dims pooled_;
  Dims per_bin_;
  Dims rows_;
  Dims bins_;
  Expr index_;
  Expr in_row_;
  Expr in_column_;
  Tensor row_maxima_;
  Tensor maxima_;
};

}  // namespace

void add_roi_pool_ops(Catalogue& ops) {
  ops["MaxRoiPool"] = {[](const CallView& call) {
                         const Dims planes{call.input(1).dim(0), call.input(0).dim(1)};
                         return shaped(call, join({planes, call.integers("pooled_shape")}));
                       },
                       [](Context& c) { RegionPooling(c).forward(); },
                       [](Context& c) { RegionPooling(c).backward(); }};
}

}  // namespace opconform::lowering
