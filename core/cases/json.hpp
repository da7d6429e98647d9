// JSON values that remember where in their file they were written.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace opconform::json {

inline constexpr size_t max_depth = 64;

struct Value;
struct Member;
using Array = std::vector<Value>;
/// In written order.
using Object = std::vector<Member>;

/// A number written with a point or an exponent, a negative zero, NaN or an infinity.
struct Real {
  double value = 0;
  int decimals = 0;  ///< The decimal place of its last written digit.
  /// For a formula with a quotient: what it stands for where a number must be whole.
  std::optional<int64_t> as_integer;
};

/// Copies share their strings, arrays and objects, which makes expanding `vary` cheap.
struct Value {
  bool is_null() const { return content.index() == 0; }
  const bool* boolean() const { return std::get_if<bool>(&content); }
  const std::string* string() const { return shared<std::string>(); }
  const Array* array() const { return shared<Array>(); }
  const Object* object() const { return shared<Object>(); }
  /// Any number, as a double.
  std::optional<double> real() const;
  /// A whole number that an int64 holds exactly. 3.0 is one.
  std::optional<int64_t> integer() const;
  /// Null if this is not an object, or has no such key.
  const Value* find(std::string_view key) const;

  template <typename T>
  const T* shared() const {
    const auto* pointer = std::get_if<std::shared_ptr<const T>>(&content);
    return pointer != nullptr ? pointer->get() : nullptr;
  }

  /// uint64 is used only above the range of int64.
  std::variant<std::monostate, bool, int64_t, uint64_t, Real, std::shared_ptr<const std::string>,
               std::shared_ptr<const Array>, std::shared_ptr<const Object>>
      content;
  uint32_t offset = 0;
};

struct Member {
  std::string key;
  uint32_t offset = 0;
  Value value;
};

class SyntaxError : public std::runtime_error {
 public:
  SyntaxError(const std::string& message, size_t at) : std::runtime_error(message), offset(at) {}
  size_t offset;
};

/// A file's bytes as UTF-8 without a byte-order mark. Throws SyntaxError.
std::string decode(std::string bytes);

/// Also takes comments, trailing commas, and Python's bare NaN and Infinity. Refuses a repeated
/// key. Throws SyntaxError.
Value parse(const std::string& text);

/// On one line, without spaces.
std::string dump(const Value& value);
std::string quote(std::string_view text);

/// The way down to the value or key written at `offset`, such as "inputs[0].data".
std::string path_to(const Value& root, size_t offset);

}  // namespace opconform::json
