#include "core/verify/diagnosis.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/format.h>

namespace opconform {
namespace {

using Clue = std::optional<std::string>;
using Indices = std::vector<int64_t>;

// Whether `count` elements picked at random from `total` would rarely all lie within `region`.
bool is_telling(int64_t count, int64_t region, int64_t total) {
  double chance = 1;
  for (int64_t k = 0; k < count && chance > 0.05; ++k) {
    chance *= static_cast<double>(region - k) / static_cast<double>(total - k);
  }
  return chance <= 0.05;
}

std::string last(int64_t count, const std::string& noun) {
  return count == 1 ? "only the last " + noun : fmt::format("only the last {} {}s", count, noun);
}

// ---- Where

// The position along `axis` from which on the wrong elements lie, if they reach its end.
std::optional<int64_t> tail_start(const Shape& shape, int64_t axis, const Indices& wrong) {
  const AxisSplit split(shape, axis);
  int64_t first = split.length;
  int64_t end = 0;
  for (const int64_t i : wrong) {
    first = std::min(first, i / split.inner % split.length);
    end = std::max(end, i / split.inner % split.length + 1);
  }
  const int64_t region = split.outer * (split.length - first) * split.inner;
  if (first == 0 || end < split.length) return std::nullopt;
  return is_telling(std::ssize(wrong), region, element_count(shape)) ? std::optional(first)
                                                                     : std::nullopt;
}

Clue tail_of_axis(const Shape& shape, int64_t axis, const Indices& wrong) {
  const std::optional<int64_t> first = tail_start(shape, axis, wrong);
  if (!first) return std::nullopt;
  const auto rank = std::ssize(shape);
  const int64_t count = shape[axis] - *first;
  if (axis == rank - 1) return last(count, rank == 1 ? "element" : "column");
  if (axis == 0 && *first == 1) return "only batches after the first";
  if (axis == 1 && rank > 2) return fmt::format("only channels from {} up", *first);
  if (axis == rank - 2) return last(count, "row");
  return fmt::format("only positions from {} up on axis {}", *first, axis);
}

// A kernel that treats the tensor as one row has its tail at the end of memory.
Clue flat_tail(const Shape& shape, const Indices& wrong) {
  const int64_t total = element_count(shape);
  const int64_t count = total - wrong.front();
  if (shape.size() < 2 || count != std::ssize(wrong) || count % shape.back() == 0)
    return std::nullopt;
  return is_telling(count, count, total) ? Clue(last(count, "element")) : std::nullopt;
}

Clue border(const Shape& shape, const Indices& wrong) {
  if (shape.size() < 3) return std::nullopt;
  int64_t width = 0;
  for (const int64_t i : wrong) {
    const Index at = coordinates(shape, i);
    int64_t depth = max_elements;
    for (size_t axis = 2; axis < shape.size(); ++axis) {
      if (shape[axis] > 1) depth = std::min({depth, at[axis], shape[axis] - 1 - at[axis]});
    }
    width = std::max(width, depth + 1);
  }
  int64_t interior = shape[0] * shape[1];
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    interior *= shape[axis] > 1 ? std::max<int64_t>(shape[axis] - 2 * width, 0) : 1;
  }
  const int64_t total = element_count(shape);
  if (width > max_elements || !is_telling(std::ssize(wrong), total - interior, total))
    return std::nullopt;
  return width == 1 ? "only the border" : fmt::format("only the border, {} wide", width);
}

// ---- What

class ValueClues {
 public:
  ValueClues(const Criterion& criterion, const Tensor& got, const Indices& wrong)
      : criterion_(criterion), expected_(criterion.expected()), got_(got), wrong_(wrong) {}

  Clue first() const {
    if (all([&](int64_t i) { return std::isnan(expected_[i]); })) return "NaN is not passed on";
    if (all([&](int64_t i) { return std::isinf(got_[i]); })) return "an overflow to infinity";
    // Too few numbers fit any explanation.
    if (wrong_.size() < 3 || !all([&](int64_t i) { return std::isfinite(got_[i]); }))
      return std::nullopt;
    if (all([&](int64_t i) { return got_[i] == 0; })) return "zero in place of the result";
    if (is_transposed()) return "a transposed result";
    if (!got_.is_floating()) return std::nullopt;
    if (is_truncated()) return "truncated, and not rounded to nearest";
    if (Clue clue = factor()) return clue;
    return offset();
  }

 private:
  template <typename Test>
  bool all(const Test& test) const {
    return std::ranges::all_of(wrong_, test);
  }

  // Whether the tensor passes once `undo(i)` replaces each wrong element. Undoing rounds again, so
  // it gets twice the room, and a little for the estimate of a factor.
  template <typename Undo>
  bool is_mended_by(const Undo& undo) const {
    const double roundoff = format_of(got_.dtype()).unit_roundoff();
    return all([&](int64_t i) {
             const double allowed = criterion_.judge(i, got_).allowed;
             const double slack =
                 4 * roundoff * std::max(std::abs(got_[i]), std::abs(expected_[i]));
             const double room = 2 * allowed + slack;
             return std::abs(undo(i) - expected_[i]) <= room;
           }) &&
           2 * std::ranges::count_if(wrong_, [&](int64_t i) {
             const ElementVerdict verdict = criterion_.judge(i, got_);
             return verdict.error > 8 * (verdict.allowed + roundoff * std::abs(expected_[i]));
           }) > std::ssize(wrong_);
  }

  Clue factor() const {
    const int64_t largest =
        std::ranges::max(wrong_, {}, [&](int64_t i) { return std::abs(expected_[i]); });
    const double ratio = got_[largest] / expected_[largest];
    // Dividing by infinity would mend any number that stands in place of a zero.
    if (!std::isfinite(ratio) || !is_mended_by([&](int64_t i) { return got_[i] / ratio; }))
      return std::nullopt;
    return fmt::format("a constant factor of {:.4g}", ratio);
  }

  Clue offset() const {
    const int64_t smallest =
        std::ranges::min(wrong_, {}, [&](int64_t i) { return std::abs(expected_[i]); });
    const double shift = got_[smallest] - expected_[smallest];
    if (!is_mended_by([&](int64_t i) { return got_[i] - shift; })) return std::nullopt;
    return fmt::format("a constant offset of {:.4g}", shift);
  }

  bool is_truncated() const {
    const FloatFormat format = format_of(got_.dtype());
    return wrong_.size() >= 6 && all([&](int64_t i) {
             const double lost = std::abs(expected_[i]) - std::abs(got_[i]);
             return lost > 0 && lost < 1.01 * format.ulp(expected_[i]);
           });
  }

  // The memory holds the last two axes in the other order.
  bool is_transposed() const {
    if (got_.rank() < 2 || got_.dim(-1) < 2 || got_.dim(-2) < 2) return false;
    const int64_t rows = got_.dim(-2);
    const int64_t columns = got_.dim(-1);
    Tensor turned(got_.type());
    for (int64_t i = 0; i < turned.size(); ++i) {
      const int64_t within = i % (rows * columns);
      turned.copy(i, got_, i - within + within % columns * rows + within / columns);
    }
    for (int64_t i = 0; i < turned.size(); ++i) {
      if (!criterion_.judge(i, turned).accepted) return false;
    }
    return true;
  }

  const Criterion& criterion_;
  const Tensor& expected_;
  const Tensor& got_;
  const Indices& wrong_;
};

}  // namespace

std::vector<std::string> diagnose_positions(const Shape& shape, const Indices& wrong) {
  if (const Clue clue = flat_tail(shape, wrong)) return {*clue};
  std::vector<std::string> clues;
  bool has_spatial_tail = false;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const Clue clue = tail_of_axis(shape, axis, wrong);
    if (clue) clues.push_back(*clue);
    has_spatial_tail = has_spatial_tail || (clue && axis >= 2);
  }
  if (const Clue clue = has_spatial_tail ? std::nullopt : border(shape, wrong))
    clues.push_back(*clue);
  return clues;
}

std::vector<std::string> diagnose_values(const Criterion& criterion, const Tensor& got,
                                         const Indices& wrong) {
  const Clue clue = ValueClues(criterion, got, wrong).first();
  return clue ? std::vector{*clue} : std::vector<std::string>{};
}

}  // namespace opconform
