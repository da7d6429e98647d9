// What the rules are written with.
#pragma once

#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>

#include "plugins/lowering/dims.hpp"

namespace opconform::lowering::checks {

inline constexpr int64_t unbounded = std::numeric_limits<int64_t>::max();
/// In a wanted shape.
inline constexpr int64_t any_length = std::numeric_limits<int64_t>::min();
/// The catalogue's limit on a length that an operand or a list asks for.
inline constexpr int64_t max_length = int64_t{1} << 28;

/// The product of numbers that are not negative, or `unbounded` where it would overflow.
int64_t capped_product(const Dims& factors);

/// Hands out the parts of a text. An empty text has one, which is empty.
class Words {
 public:
  explicit Words(std::string_view text, char separator = ' ')
      : rest_(text), separator_(separator) {}

  explicit operator bool() const { return !is_done_; }
  std::string_view next();

 private:
  std::string_view rest_;
  char separator_;
  bool is_done_ = false;
};

/// A call with checks that throw std::invalid_argument. Inputs go by number. A check that returns
/// nothing passes if its input or attribute is left out. `names` and `choices` are Words, and
/// ranges include both ends.
class Checker : public sdk::CallView {
 public:
  using CallView::CallView;

  [[noreturn]] void fail(std::string_view problem) const;
  void require(bool holds, const char* problem) const;

  // ---- Types

  /// A word for each input: the name of a set in dtypes.cpp, several joined by "|", or the number
  /// of the input whose dtype it has. "?" marks an optional one. The words after "..." repeat.
  void inputs_are(std::string_view signature) const;
  void dtype_in(std::string_view name, std::string_view sets) const;

  // ---- Shapes

  bool given(size_t i) const { return static_cast<bool>(input(i)); }
  int64_t rank(size_t i) const { return input(i).rank(); }
  Dims shape(size_t i) const;
  /// Refuses an input that lacks the axis.
  int64_t dim(size_t i, int64_t axis) const;

  void rank_is(size_t i, int64_t wanted) const { rank_in(i, wanted, wanted); }
  void rank_in(size_t i, int64_t low, int64_t high = unbounded) const;
  void shape_is(size_t i, const Dims& wanted) const;
  void one_element(std::initializer_list<size_t> inputs) const;
  void broadcasts_to(size_t i, const Dims& target) const;
  Dims common_shape(const Dims& a, const Dims& b) const;
  void both_or_neither(size_t i, size_t j) const;

  // ---- Axes, which come back counted from the front

  int64_t axis(int64_t position, int64_t count) const;
  /// The attribute `axis`, on input 0.
  int64_t axis() const { return axis(integer("axis"), rank(0)); }
  Dims distinct_axes(Dims positions, int64_t count) const;

  // ---- Attributes

  void integer_in(std::string_view names, int64_t low, int64_t high = unbounded) const;
  void flags(std::string_view names) const { integer_in(names, 0, 1); }
  void finite(std::string_view names) const;
  void not_negative(std::string_view name) const;
  void choice(std::string_view name, std::string_view choices) const;
  void list(std::string_view name, int64_t length, int64_t low, int64_t high = max_length) const;

  // ---- Elements

  /// Of an input that decides the geometry. None if it is left out.
  Dims entries(size_t i, int64_t low, int64_t high = max_length) const;
  int64_t scalar(size_t i, int64_t low, int64_t high = max_length) const;
  /// Of any other input of integers. None unless it is constant.
  Dims known_entries(size_t i) const;
  void known_entries_in(size_t i, int64_t low, int64_t high) const;

 private:
  [[noreturn]] void fail_input(size_t i, std::string_view problem) const;
  void input_is(size_t i, std::string_view word) const;
  void entries_in(size_t i, const Dims& numbers, int64_t low, int64_t high) const;
};

using Call = const Checker&;

}  // namespace opconform::lowering::checks
