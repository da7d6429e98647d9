// Det, by Gauss-Jordan elimination with partial pivoting: three steps for each column.
#include <utility>

#include "plugins/lowering/ops/op.hpp"

namespace opconform::lowering {
namespace {

/// Eliminates on [matrix, row, column]. For the gradient, the identity stands beside each matrix.
class RowReduction {
 public:
  explicit RowReduction(Context& c)
      : c_(&c),
        side_(c.input(0).dim(-1)),
        count_(product(part(c.input(0).shape, 0, c.input(0).rank() - 2))),
        rows_(c.temporary({count_, side_, c.call().is_backward() ? 2 * side_ : side_})),
        pivots_(c.temporary({count_, side_, 1})),
        signs_(c.temporary(pivots_.shape)) {
    c.map(rows_.sliced(2, 0, side_), c.input(0).reshaped({count_, side_, side_}));
    c.map(beside(), coordinate(1, 3) == coordinate(2, 3));
    Tensor next = c.temporary(rows_.shape);
    for (int64_t k = 0; k < side_; ++k) {
      eliminate(k, next);
      std::swap(rows_, next);
    }
  }

  void determinants(const Tensor& to) const {
    c_->reduce(pivots_.shape, {{to.reshaped({count_, 1, 1}), pivots_ * signs_, Fold::product}});
  }

  void gradient() const {
    const Tensor scale = c_->temporary({count_, 1, 1});
    determinants(scale);
    c_->map(c_->input_gradient(0).reshaped({count_, side_, side_}).transposed(),
            c_->output_gradient(0).reshaped(scale.shape) * scale * (beside() / pivots_));
  }

 private:
  Tensor beside() const { return rows_.sliced(2, side_, rows_.dim(2) - side_); }

  Expr entry(const Expr& row, const Expr& column) const {
    return gather(rows_, coordinate(0, 3) * rows_.stride(0) + row * rows_.stride(1) + column);
  }

  void eliminate(int64_t k, const Tensor& next) const {
    // NaN ranks highest, and so is passed on. Of equal candidates the first is taken.
    const Tensor candidates = rows_.sliced(1, k, side_ - k).sliced(2, k, 1);
    const Expr size = ordinal(abs(candidates));
    const Expr largest = c_->reduced({count_, 1, 1}, candidates.shape, size, Fold::maximum);
    const Expr best =
        c_->reduced({count_, 1, 1}, candidates.shape,
                    where(size == largest, k + coordinate(1, 3), side_), Fold::minimum);
    const Tensor pivot = pivots_.sliced(1, k, 1);
    c_->map({{pivot, entry(best, k)}, {signs_.sliced(1, k, 1), where(best == k, 1.0, -1.0)}});

    const Expr row = coordinate(1, 3);
    const Expr column = coordinate(2, 3);
    const Expr source = where(row == best, k, row);
    const Expr multiple = where(pivot == 0, 0.0, entry(source, k) / pivot);
    const Expr leading = entry(best, column);
    c_->map(next, where(row == k, leading, entry(source, column) - multiple * leading));
  }

  Context* c_;
  int64_t side_;
  int64_t count_;
  Tensor rows_;
  Tensor pivots_;
  Tensor signs_;
};

}  // namespace

void add_determinant_ops(Catalogue& ops) {
  ops["Det"] = {[](const CallView& call) {
                  return shaped(call, part(call.input(0).shape(), 0, call.input(0).rank() - 2));
                },
                [](Context& c) { RowReduction(c).determinants(c.output(0)); },
                [](Context& c) { RowReduction(c).gradient(); }};
}

}  // namespace opconform::lowering
