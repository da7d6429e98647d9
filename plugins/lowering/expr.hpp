// The language in which formulas are written. An Expr describes one value at each point of a loop.
//
// Tensors broadcast against the loop's shape as in NumPy. Types follow C: an integer that meets a
// real becomes a real, and one that meets a uint64 is unsigned. Conditions are 0 or 1.
#pragma once

#include <array>
#include <concepts>
#include <limits>
#include <memory>

#include "plugins/lowering/tensor.hpp"

namespace opconform::lowering {

class Expr {
 public:
  struct Node {
    Instruction instruction;  ///< Without operands, source and slot.
    bool is_unsigned = false;
    std::array<std::shared_ptr<const Node>, 3> operands;
    View view;      ///< Of a load or position, aligned to the right; only the buffer for a gather.
    int depth = 0;  ///< The longest chain of operands below it.
  };

  // NOLINTBEGIN(google-explicit-constructor): formulas should read like formulas.
  Expr(const Tensor& tensor);
  Expr(double value);
  template <std::integral T>
  Expr(T value) : Expr(integer(static_cast<int64_t>(value))) {}
  // NOLINTEND(google-explicit-constructor)
  explicit Expr(Node node);

  Lane lane() const { return node_->instruction.lane; }
  bool is_real() const { return lane() == Lane::real; }
  bool is_unsigned() const { return node_->is_unsigned; }
  /// The dtype that holds every value of this expression.
  oc_dtype dtype() const;
  const std::shared_ptr<const Node>& node() const { return node_; }

 private:
  static Expr integer(int64_t value);

  std::shared_ptr<const Node> node_;
};

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// offset + the loop's coordinates times `strides`, which are aligned to the right.
Expr affine(int64_t offset, const Dims& strides);
/// The coordinate along one axis of a loop of `rank` axes.
Expr coordinate(int64_t axis, int64_t rank);
/// Where in its buffer the element of `tensor` at this point lies.
Expr position(const Tensor& tensor);
/// The element at `index` of the tensor's buffer, or zero if there is none.
Expr gather(const Tensor& tensor, const Expr& index);
/// An index that stays outside every buffer when positions, or one more of its kind, are added.
inline constexpr int64_t nowhere = std::numeric_limits<int64_t>::min() / 4;

Expr operator-(const Expr& a);
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
/// With the sign of a.
Expr operator%(const Expr& a, const Expr& b);
/// With the sign of b.
Expr floor_mod(const Expr& a, const Expr& b);

Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);
/// And, or and not, of conditions.
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator~(const Expr& a);
Expr where(const Expr& condition, const Expr& a, const Expr& b);
Expr is_nan(const Expr& a);
/// Equal, or both NaN.
Expr same(const Expr& a, const Expr& b);
/// 0 <= index < extent
Expr within(const Expr& index, int64_t extent);

/// These three pass NaN on.
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr clamp(const Expr& x, const Expr& low, const Expr& high);
Expr abs(const Expr& a);
/// -1, 0 or 1, and 0 for NaN.
Expr sign(const Expr& a);
Expr square(const Expr& a);

/// A function of one real: any opcode from `abs` to `atanh` but `pow`.
Expr apply(Opcode function, const Expr& a);
Expr floor(const Expr& a);
Expr ceil(const Expr& a);
Expr round(const Expr& a);
Expr sqrt(const Expr& a);
Expr exp(const Expr& a);
Expr log(const Expr& a);
Expr tanh(const Expr& a);
Expr pow(const Expr& a, const Expr& b);

Expr bit_and(const Expr& a, const Expr& b);
Expr bit_or(const Expr& a, const Expr& b);
Expr bit_xor(const Expr& a, const Expr& b);
Expr to_real(const Expr& a);
/// Truncates.
Expr to_integer(const Expr& a);
/// Truncates for a uint64, whose upper half to_integer does not reach.
Expr to_unsigned(const Expr& a);
Expr to_lane(Lane lane, const Expr& a);
/// A signed integer that orders as `a` does, with NaN above everything and the two zeros equal.
Expr ordinal(const Expr& a);

}  // namespace opconform::lowering
