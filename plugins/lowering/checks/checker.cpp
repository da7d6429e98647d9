#include "plugins/lowering/checks/checker.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "plugins/lowering/host_values.hpp"

namespace opconform::lowering::checks {
namespace {

std::string shape_text(const Dims& shape) {
  std::string text = "[";
  for (const int64_t length : shape) {
    if (text.size() > 1) text += ", ";
    text += length == any_length ? "any" : std::to_string(length);
  }
  return text + "]";
}

/// As in "5, not 1 to 3".
std::string outside_text(int64_t number, int64_t low, int64_t high) {
  std::string text = std::to_string(number) + ", not " + std::to_string(low);
  if (high != low) text += high == unbounded ? " or more" : " to " + std::to_string(high);
  return text;
}

}  // namespace

int64_t capped_product(const Dims& factors) {
  int64_t total = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(total, factor, &total)) total = unbounded;
  }
  return total;
}

std::string_view Words::next() {
  const std::string_view word = rest_.substr(0, rest_.find(separator_));
  is_done_ = word.size() == rest_.size();
  rest_.remove_prefix(word.size() + (is_done_ ? 0 : 1));
  return word;
}

void Checker::fail(std::string_view problem) const {
  throw std::invalid_argument(std::string(op()).append(": ").append(problem));
}

void Checker::fail_input(size_t i, std::string_view problem) const {
  fail(("input " + std::to_string(i) + " ").append(problem));
}

void Checker::require(bool holds, const char* problem) const {
  if (!holds) fail(problem);
}

Dims Checker::shape(size_t i) const { return input(i).shape(); }

int64_t Checker::dim(size_t i, int64_t axis) const {
  rank_in(i, axis < 0 ? -axis : axis + 1);
  return input(i).dim(axis);
}

void Checker::rank_in(size_t i, int64_t low, int64_t high) const {
  if (given(i) && (rank(i) < low || rank(i) > high))
    fail_input(i, "has rank " + outside_text(rank(i), low, high));
}

void Checker::shape_is(size_t i, const Dims& wanted) const {
  if (!given(i)) return;
  bool fits = rank(i) == std::ssize(wanted);
  for (int64_t k = 0; fits && k < rank(i); ++k) {
    fits = wanted[k] == any_length || wanted[k] == input(i).dim(k);
  }
  if (!fits) fail_input(i, "is " + shape_text(shape(i)) + ", not " + shape_text(wanted));
}

void Checker::one_element(std::initializer_list<size_t> inputs) const {
  for (const size_t i : inputs) {
    if (given(i) && input(i).element_count() != 1)
      fail_input(i, "is " + shape_text(shape(i)) + ", not one element");
  }
}

void Checker::broadcasts_to(size_t i, const Dims& target) const {
  if (given(i) && common_shape(shape(i), target) != target)
    fail_input(i, "is " + shape_text(shape(i)) + ", which is more than " + shape_text(target));
}

Dims Checker::common_shape(const Dims& a, const Dims& b) const {
  for (auto x = a.rbegin(), y = b.rbegin(); x != a.rend() && y != b.rend(); ++x, ++y) {
    if (*x != *y && *x != 1 && *y != 1)
      fail(shape_text(a) + " and " + shape_text(b) + " do not broadcast");
  }
  return broadcast(a, b);
}

void Checker::both_or_neither(size_t i, size_t j) const {
  if (given(i) != given(j))
    fail_input(given(i) ? i : j, "comes without input " + std::to_string(given(i) ? j : i));
}

int64_t Checker::axis(int64_t position, int64_t count) const {
  if (position < -count || position >= count)
    fail("there is no axis " + std::to_string(position) + " among " + std::to_string(count));
  return wrap_axis(position, count);
}

Dims Checker::distinct_axes(Dims positions, int64_t count) const {
  for (auto each = positions.begin(); each != positions.end(); ++each) {
    *each = axis(*each, count);
    require(std::find(positions.begin(), each, *each) == each, "an axis is named twice");
  }
  return positions;
}

void Checker::integer_in(std::string_view names, int64_t low, int64_t high) const {
  for (Words words(names); words;) {
    const std::string_view name = words.next();
    const int64_t number = has(name) ? integer(name) : low;
    if (number < low || number > high)
      fail(std::string(name) + " is " + outside_text(number, low, high));
  }
}

void Checker::finite(std::string_view names) const {
  for (Words words(names); words;) {
    const std::string_view name = words.next();
    if (has(name) && !std::isfinite(real(name))) fail(std::string(name) + " is not finite");
  }
}

void Checker::not_negative(std::string_view name) const {
  if (has(name) && !(real(name) >= 0)) fail(std::string(name) + " is negative or NaN");
}

void Checker::choice(std::string_view name, std::string_view choices) const {
  if (!has(name)) return;
  const std::string_view chosen = text(name);
  for (Words words(choices); words;) {
    if (words.next() == chosen) return;
  }
  fail(std::string(name).append(" cannot be \"").append(chosen) + "\"");
}

void Checker::list(std::string_view name, int64_t length, int64_t low, int64_t high) const {
  if (!has(name)) return;
  const Dims numbers = integers(name);
  if (length != any_length && std::ssize(numbers) != length)
    fail(std::string(name) + " has length " + outside_text(std::ssize(numbers), length, length));
  for (const int64_t number : numbers) {
    if (number < low || number > high)
      fail(std::string(name) + " holds " + outside_text(number, low, high));
  }
}

void Checker::entries_in(size_t i, const Dims& numbers, int64_t low, int64_t high) const {
  for (const int64_t number : numbers) {
    if (number < low || number > high) fail_input(i, "holds " + outside_text(number, low, high));
  }
}

Dims Checker::entries(size_t i, int64_t low, int64_t high) const {
  Dims numbers = host_integers(input(i));
  entries_in(i, numbers, low, high);
  return numbers;
}

int64_t Checker::scalar(size_t i, int64_t low, int64_t high) const {
  one_element({i});
  return entries(i, low, high).at(0);
}

Dims Checker::known_entries(size_t i) const {
  // The values of another layout are in its order, and may have filler lanes.
  const bool is_known = given(i) && input(i).has_values() && input(i).layout() == OC_NCHW;
  return is_known ? host_integers(input(i)) : Dims();
}

void Checker::known_entries_in(size_t i, int64_t low, int64_t high) const {
  entries_in(i, known_entries(i), low, high);
}

}  // namespace opconform::lowering::checks
