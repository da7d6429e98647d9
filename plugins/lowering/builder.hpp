// Appends steps to a plan. It deals with empty and absent tensors, so that ops need not.
#pragma once

#include <functional>
#include <vector>

#include "plugins/lowering/expr.hpp"

namespace opconform::lowering {

struct Assignment {
  Tensor to;
  Expr value;
  Fold fold = Fold::sum;
};

/// A loop whose points each name one element of a dense tensor: it serves a gather, and the scatter
/// that is its gradient.
struct Indexing {
  Dims shape;
  Expr index;
  /// Points that differ along one of these axes never name the same element.
  Dims parallel_axes;
};

struct ProductOptions {
  Tensor bias;
  float alpha = 1;
  float beta = 1;
};

class Builder {
 public:
  /// If `is_double`, what is called float32 here is float64.
  explicit Builder(bool is_double = false) : plan_{.is_double = is_double} {}

  Tensor add_buffer(Buffer buffer, const Dims& shape);
  Tensor temporary(const Dims& shape, oc_dtype dtype = OC_FLOAT32);
  Tensor table(const Dims& shape, oc_dtype dtype, const void* elements);
  Tensor table(const Dims& values);
  Tensor table(const std::vector<float>& values);
  Tensor table(const std::vector<double>& values);

  /// to = value, over the shape of `to`.
  void map(const Tensor& to, const Expr& value);
  /// Several at once, to tensors of one shape.
  void map(const std::vector<Assignment>& assignments);
  /// The same into a new temporary that loses nothing.
  Tensor evaluate(const Dims& shape, const Expr& value);

  /// Folds each value over the axes of `shape` along which the targets, all of one shape, would be
  /// broadcast.
  void reduce(const Dims& shape, const std::vector<Assignment>& assignments);
  void sum(const Tensor& to, const Dims& shape, const Expr& value);
  /// The same into a new temporary of shape `kept`.
  Tensor reduced(const Dims& kept, const Dims& shape, const Expr& value, Fold fold = Fold::sum);

  /// The inclusive running fold along one axis of `to`.
  void scan(const Tensor& to, int64_t axis, const Expr& value, Fold fold);

  /// Sets the whole dense tensor `to` to `initial`, then folds `value` into the elements named.
  void scatter(const Tensor& to, const Expr& initial, const Indexing& indexing, const Expr& value,
               Fold fold = Fold::sum);

  /// For each line along the last axis, the positions of its `keep` smallest integer keys.
  Tensor sort(const Dims& shape, const Expr& key, int64_t keep);

  /// out = alpha * a x b + beta * bias over the last two axes, broadcasting the others. Any dtype.
  void matmul(const Tensor& out, const Tensor& a, const Tensor& b,
              const ProductOptions& options = {});

  /// The tensor itself if it is row-major, or else a copy that is.
  Tensor dense(const Tensor& tensor);
  /// The tensor itself if it is float32, or else a copy that is.
  Tensor float32(const Tensor& tensor);
  /// For steps that take whole row-major float32 buffers: one that holds `tensor`.
  BufferId plain_input(const Tensor& tensor);
  /// Appends the step that `make` returns for such a buffer, and has its result reach `to`.
  void plain_step(const Tensor& to, const std::function<Step(BufferId result)>& make);

  /// Makes `count` the plan's FoundCount, and gives it as a scalar for later steps to read.
  Tensor report_count(const Expr& count, const Dims& axes);

  /// Leaves the builder empty.
  Plan take_plan();

 private:
  oc_dtype real_dtype() const { return plan_.is_double ? OC_FLOAT64 : OC_FLOAT32; }
  bool is_plain(const Tensor& tensor) const;
  void gemm(const Tensor& out, const Tensor& a, const Tensor& b, const ProductOptions& options);

  Plan plan_;
};

/// The value that `fold` starts from, for results of type `dtype`.
Expr identity_of(Fold fold, oc_dtype dtype);

}  // namespace opconform::lowering
