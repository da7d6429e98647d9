// Turning a source of values into a tensor.
#pragma once

#include "core/cases/case.hpp"
#include "core/tensor/random.hpp"

namespace opconform {

/// Throws a CaseError unless the source can fill this shape.
void check_fits(const Values& values, const Shape& shape);

/// Floating values come out as typed, not yet rounded to the dtype. Throws a CaseError for a value
/// that an integer dtype cannot hold.
Tensor make_tensor(const Values& values, const TensorType& type, RandomStream random);

/// The elements of a tensor whose values are drawn, a piece at a time and rounded. They are those
/// that `make_tensor` gives. Refers to the values.
class PiecewiseDraw {
 public:
  PiecewiseDraw(const Values& values, DType dtype, RandomStream random)
      : values_(values), dtype_(dtype), random_(random) {}

  /// Whether an element follows from its index, so that `skip` may be called.
  bool can_skip() const;
  void skip(int64_t count) { random_.skip(count); }
  Tensor next(int64_t count);

 private:
  const Values& values_;
  DType dtype_;
  RandomStream random_;
};

/// Throws a CaseError unless a tensor of this type can have the view.
void check_view(const View& view, const TensorType& type, bool is_output, const Place& place);

/// Gives the elements that lie at one place the value of the first, if they are drawn. Throws a
/// CaseError if they are stated, and differ.
void share_elements(const Values& values, const View& view, Tensor& tensor);

/// The last decimal place that was typed, or 0.
int typed_decimals(const Values& values);

}  // namespace opconform
