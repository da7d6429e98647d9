#include "core/cases/formula.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

namespace opconform {
namespace {

bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
}

// "$K/2" is 1.5 for K = 3 where any number will do, and 1 where it must be whole, as a pad must.
struct Quantity {
  double real = 0;
  /// With each quotient rounded down. NaN if some operand is not whole.
  double whole = 0;
};

Quantity quantity_of(double number) {
  return {number, number == std::floor(number) ? number : std::nan("")};
}

class FormulaReader {
 public:
  FormulaReader(const Field& field, const LookUp& look_up)
      : field_(field), look_up_(look_up), rest_(field.string()) {}

  Quantity whole_text() {
    const Quantity value = sum();
    if (!rest_.empty()) fail("an operator is missing before " + json::quote(rest_));
    return value;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    field_.fail(fmt::format("in the formula {}, {}", json::quote(field_.string()), cause));
  }

  bool take(std::string_view symbol) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(symbol.size());
    return true;
  }

  Quantity sum() {
    Quantity total = product();
    for (bool adds = false; (adds = take("+")) || take("-");) {
      const Quantity term = product();
      const double sign = adds ? 1 : -1;
      total = {total.real + sign * term.real, total.whole + sign * term.whole};
    }
    return total;
  }

  Quantity product() {
    for (Quantity a = factor();;) {
      if (take("*")) {
        const Quantity b = factor();
        a = {a.real * b.real, a.whole * b.whole};
      } else if (take("//")) {
        a = quantity_of(std::floor(a.real / divisor().real));
      } else if (take("/")) {
        const Quantity b = divisor();
        a = {a.real / b.real, std::floor(a.whole / b.whole)};
      } else if (take("%")) {
        const Quantity b = divisor();
        a = quantity_of(a.real - std::floor(a.real / b.real) * b.real);
      } else {
        return a;
      }
    }
  }

  Quantity divisor() {
    const Quantity value = factor();
    if (value.real == 0) fail("a divisor is 0");
    return value;
  }

  Quantity factor() {
    if (take("-")) {
      const Quantity value = factor();
      return {0 - value.real, 0 - value.whole};
    }
    if (take("$")) return variable();
    if (!take("(")) return number();
    const Quantity value = sum();
    if (!take(")")) fail("a bracket is not closed");
    return value;
  }

  Quantity variable() {
    const std::string reference =
        "$" + std::string(rest_.begin(), std::ranges::find_if_not(rest_, is_in_name));
    rest_.remove_prefix(reference.size() - 1);
    const std::optional<double> value = look_up_(reference).real();
    if (!value) fail(reference + " is not a number");
    return quantity_of(*value);
  }

  Quantity number() {
    double value = 0;
    const auto read = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (read.ec != std::errc())
      fail("a number or a $variable is missing" +
           (rest_.empty() ? " at the end" : " before " + json::quote(rest_)));
    rest_.remove_prefix(read.ptr - rest_.data());
    return quantity_of(value);
  }

  const Field& field_;
  const LookUp& look_up_;
  std::string_view rest_;
};

}  // namespace

bool looks_like_formula(std::string_view text) {
  constexpr size_t longest = 200;  // This bounds the depth of its brackets too.
  constexpr std::string_view starts = "$(-0123456789";
  const auto belongs = [](char c) {
    return is_in_name(c) || std::string_view("$+-*/%() ").find(c) != std::string_view::npos;
  };
  return !text.empty() && text.size() <= longest &&
         starts.find(text.front()) != std::string_view::npos &&
         text.find('$') != std::string_view::npos &&
         text.find_first_of("+-*/%") != std::string_view::npos &&
         std::ranges::all_of(text, belongs);
}

json::Value evaluate_formula(const Field& field, const LookUp& look_up) {
  const Quantity value = FormulaReader(field, look_up).whole_text();
  const uint32_t offset = field.value().offset;
  if (!(std::abs(value.real) < 0x1p53)) field.fail("a formula's value must be below 2^53");
  json::Real real{.value = value.real};
  if (!(std::abs(value.whole) < 0x1p53)) return {real, offset};
  const auto whole = static_cast<int64_t>(value.whole);
  if (value.whole == value.real) return {whole, offset};
  real.as_integer = whole;
  return {real, offset};
}

}  // namespace opconform
