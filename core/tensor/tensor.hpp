// A tensor's logical values, held wide enough to compute on.
#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/tensor/dtype.hpp"
#include "core/tensor/layout.hpp"
#include "core/tensor/shape.hpp"

namespace opconform {

struct TensorType {
  DType dtype = DType::float32;
  Shape shape;
  Lod lod;
  Layout layout = Layout::nchw;

  bool operator==(const TensorType&) const = default;
};

/// "float32 [2, 3]", and the layout and LoD where there are any.
std::string to_string(const TensorType& type);

/// Elements are in row-major order whatever the layout. Floating ones are doubles, which need not
/// be values of the dtype until `round` is called. All others are int64, and never pass through a
/// double; a uint64 is held as its bit pattern.
class Tensor {
 public:
  /// All zeros.
  explicit Tensor(TensorType type);
  Tensor(TensorType type, std::vector<double> reals);
  Tensor(TensorType type, std::vector<int64_t> integers);

  /// One that has a type and no values, which are too many to hold as doubles. Its size is 0.
  static Tensor hollow(TensorType type);
  bool is_hollow() const { return size() != element_count(shape()); }

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  bool is_floating() const { return opconform::is_floating(type_.dtype); }
  const Shape& shape() const { return type_.shape; }
  const Lod& lod() const { return type_.lod; }
  int64_t rank() const { return std::ssize(type_.shape); }
  /// A negative axis counts from the end.
  int64_t dim(int64_t axis) const { return type_.shape.at(from_end(axis, rank())); }
  int64_t size() const { return std::ssize(reals_) + std::ssize(integers_); }

  /// An element of any tensor as a double.
  double operator[](int64_t i) const { return is_floating() ? reals_[i] : integer_as_real(i); }
  /// An element of a tensor that is not floating.
  int64_t integer(int64_t i) const { return integers_[i]; }
  const std::vector<double>& reals() const { return reals_; }
  const std::vector<int64_t>& integers() const { return integers_; }

  void set(int64_t i, double value) { reals_[i] = value; }
  /// Wraps to the dtype.
  void set_integer(int64_t i, int64_t value) { integers_[i] = wrap_integer(dtype(), value); }
  /// Both tensors are floating, or neither is.
  void copy(int64_t i, const Tensor& from, int64_t j);

  /// Rounds floating elements to the dtype.
  void round();

  /// Exact for integers; the shortest text that reads back as the same double otherwise.
  std::string element_text(int64_t i) const;

 private:
  Tensor() = default;
  double integer_as_real(int64_t i) const;

  TensorType type_;
  std::vector<double> reals_;
  std::vector<int64_t> integers_;
};

using TensorPtr = std::shared_ptr<const Tensor>;

/// Equal, or both NaN.
inline bool is_same_value(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

/// The positions from `first` on along one axis, `count` of them.
struct Slab {
  int64_t axis = 0;
  int64_t first = 0;
  int64_t count = 0;
};

/// The tensor has no LoD.
Tensor part_of(const Tensor& tensor, const Slab& slab);

Tensor rounded(Tensor tensor);
TensorPtr share(Tensor tensor);

/// The shortest text that reads back as the same double: "0.1", "7", "-0", "nan", "-inf".
std::string number_text(double value);

}  // namespace opconform
