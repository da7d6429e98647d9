#include "core/cases/json.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/tensor/tensor.hpp"

namespace opconform::json {
namespace {

std::string dump_real(double value) {
  const std::string text = number_text(value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::optional<double> Value::real() const {
  if (const auto* number = std::get_if<Real>(&content)) return number->value;
  if (const auto* number = std::get_if<int64_t>(&content)) return static_cast<double>(*number);
  if (const auto* number = std::get_if<uint64_t>(&content)) return static_cast<double>(*number);
  return std::nullopt;
}

std::optional<int64_t> Value::integer() const {
  if (const auto* number = std::get_if<int64_t>(&content)) return *number;
  const auto* number = std::get_if<Real>(&content);
  // From 2^53 on, the double may not be the number that was written.
  if (number != nullptr && std::abs(number->value) < 0x1p53 &&
      number->value == std::trunc(number->value)) {
    return static_cast<int64_t>(number->value);
  }
  return std::nullopt;
}

const Value* Value::find(std::string_view key) const {
  if (object() == nullptr) return nullptr;
  for (const Member& member : *object()) {
    if (member.key == key) return &member.value;
  }
  return nullptr;
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    const auto code = static_cast<unsigned char>(c);
    code < 0x20 ? quoted += fmt::format("\\u{:04x}", code) : quoted += c;
  }
  return quoted + '"';
}

std::string dump(const Value& value) {
  if (value.is_null()) return "null";
  if (const bool* flag = value.boolean()) return *flag ? "true" : "false";
  if (const std::string* text = value.string()) return quote(*text);
  if (const auto* number = std::get_if<int64_t>(&value.content)) return std::to_string(*number);
  if (const auto* number = std::get_if<uint64_t>(&value.content)) return std::to_string(*number);
  if (const auto* number = std::get_if<Real>(&value.content)) return dump_real(number->value);
  std::string inside;
  if (const Array* items = value.array()) {
    for (const Value& item : *items) inside += (inside.empty() ? "" : ",") + dump(item);
    return "[" + inside + "]";
  }
  for (const Member& member : *value.object()) {
    inside += (inside.empty() ? "" : ",") + quote(member.key) + ":" + dump(member.value);
  }
  return "{" + inside + "}";
}

std::string path_to(const Value& root, size_t offset) {
  // Children are in written order, so the way down is the last one that starts by `offset`.
  const auto last_by_offset = [&](const auto& children) {
    const auto starts_by = [&](const auto& child) { return child.offset <= offset; };
    return std::partition_point(children.begin(), children.end(), starts_by) - children.begin() - 1;
  };
  std::string path;
  for (const Value* value = &root; value != nullptr && value->offset < offset;) {
    const Array* items = value->array();
    const Object* members = value->object();
    value = nullptr;
    if (const auto i = items != nullptr ? last_by_offset(*items) : -1; i >= 0) {
      path += fmt::format("[{}]", i);
      value = &(*items)[i];
    } else if (const auto j = members != nullptr ? last_by_offset(*members) : -1; j >= 0) {
      path += (path.empty() ? "" : ".") + (*members)[j].key;
      value = &(*members)[j].value;
    }
  }
  return path;
}

}  // namespace opconform::json
