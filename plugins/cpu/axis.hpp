// Where the positions along one logical axis lie in memory.
#pragma once

#include <cstdint>
#include <vector>

namespace opconform::cpu {

inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// A list of offsets that starts at 0. It is kept as a stride if it is regular, else as a table.
class Axis {
 public:
  Axis() = default;
  Axis(int64_t size, int64_t stride) : size_(size), stride_(size == 1 ? 1 : stride) {}
  explicit Axis(std::vector<int64_t> offsets);

  /// The axis that runs through all of `inner` at each position of this one.
  Axis operator*(const Axis& inner) const;

  int64_t size() const { return size_; }
  int64_t operator[](int64_t i) const { return is_regular() ? i * stride_ : table_[i]; }

  bool is_regular() const { return table_.empty(); }
  bool is_contiguous() const { return is_regular() && stride_ == 1; }
  /// Whether every position is the same element.
  bool is_uniform() const { return size_ == 1 || (is_regular() && stride_ == 0); }
  /// Only if regular.
  int64_t stride() const { return stride_; }
  /// Only if not regular.
  const int64_t* table() const { return table_.data(); }

  /// How many positions from `first` on are neighbours in memory: from 1 to `limit`.
  int64_t run(int64_t first, int64_t limit) const;

  /// The offsets of positions [first, first + count), written to `room` unless a table has them.
  const int64_t* offsets(int64_t first, int64_t count, int64_t* room) const;

 private:
  int64_t size_ = 1;
  int64_t stride_ = 1;
  std::vector<int64_t> table_;
};

}  // namespace opconform::cpu
