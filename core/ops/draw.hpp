// Drawing valid calls from a definition, for tests of the reference and of backends.
#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "core/ops/op.hpp"
#include "core/tensor/random.hpp"

namespace opconform {

/// A drawn call. Floating inputs that follow the run's precision are float64 here.
struct Sample {
  Attributes attributes;
  Operands inputs;
  std::vector<bool> listed_outputs;
};

struct Range {
  double low = -2;
  double high = 2;
};

/// An op's `draw` makes its choices through this, and adds the inputs in operand order.
class Draw {
 public:
  Draw(const Op& op, RandomStream& random) : op_(op), random_(random) {}

  /// Both ends included.
  int64_t integer(int64_t low, int64_t high) { return random_.integer(low, high); }
  Shape integers(int64_t count, int64_t low, int64_t high);
  float real(double low, double high) { return static_cast<float>(random_.uniform(low, high)); }
  bool chance(double probability) { return random_.uniform(0, 1) < probability; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }

  /// The length of an axis: mostly small, at times past a vector's width, and rarely `least`.
  int64_t extent(int64_t least = 0);
  /// Of up to a few hundred elements.
  Shape shape(int64_t min_rank = 0, int64_t top_rank = 8, int64_t least_extent = 0);
  /// A shape that broadcasts to `full`.
  Shape broadcast_from(const Shape& full);
  /// `position` of `count`, written from the front or from the end.
  int64_t either_sign(int64_t position, int64_t count);
  int64_t axis(int64_t rank) { return either_sign(integer(0, rank - 1), rank); }
  Shape permutation(int64_t count);

  void attribute(const std::string& name, AttributeValue value);
  /// Draws each flag and choice that is not set yet.
  void flags_and_choices();

  /// The dtype that the next input gets: its leader's, or one that it allows.
  DType next_dtype();
  /// One of the set.
  DType dtype(TypeSet set);
  /// The next input, with values in the range: whole ones, if its dtype is not floating. One of a
  /// small type has any of its values.
  void input(const Shape& shape, Range range = {}, const Lod& lod = {});
  /// The next input, with these whole values.
  void input_of(const Shape& shape, const std::vector<int64_t>& values);
  void input_list(const std::vector<int64_t>& values) { input_of({std::ssize(values)}, values); }
  /// The next input, as it is. Null leaves an optional one out.
  void input_tensor(TensorPtr tensor);
  /// The next input, with any finite values of a small type.
  void input_codes(DType dtype, const Shape& shape, const Lod& lod = {});
  /// Asks for the optional or variadic outputs up to this count.
  void outputs(size_t count) { sample_.listed_outputs.assign(count, true); }

  RandomStream& stream() { return random_; }
  const Sample& sample() const { return sample_; }

 private:
  Layout layout_for(const Shape& shape);

  const Op& op_;
  RandomStream& random_;
  Sample sample_;
  std::optional<DType> next_dtype_;
};

Sample draw_sample(const Op& op, RandomStream& random);

}  // namespace opconform
