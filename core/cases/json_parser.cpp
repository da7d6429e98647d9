// Builds json::Value from nlohmann's SAX events. Its own tree has no positions, and loses -0, the
// digits that were written, and repeated keys.
#include <algorithm>
#include <charconv>
#include <limits>

#include <nlohmann/json.hpp>

#include "core/cases/json.hpp"
#include "core/cases/json_text.hpp"

namespace opconform::json {
namespace {

int decimals_of(std::string_view number) {
  const size_t e = std::min(number.find_first_of("eE"), number.size());
  const size_t point = std::min(number.find('.'), e);
  int exponent = 0;
  if (e < number.size()) {
    const size_t first = e + (number[e + 1] == '+' ? 2 : 1);
    std::from_chars(&number[first], number.data() + number.size(), exponent);
  }
  return static_cast<int>(point < e ? e - point - 1 : 0) - std::clamp(exponent, -9999, 9999);
}

// The library's text, without its error id and its idea of the position.
std::string explain(const std::string& what) {
  if (what.find("ill-formed UTF-8") != std::string::npos) {
    return "this text is not UTF-8; save the file as UTF-8";
  }
  const size_t dash = what.find(" - ");
  std::string reason = what.substr(dash != std::string::npos ? dash + 3 : what.find("] ") + 2);
  reason = reason.substr(0, reason.find("; last read"));
  const bool after_value = reason.ends_with("expected '}'") || reason.ends_with("expected ']'");
  if (after_value && reason.find("end of input") == std::string::npos) {
    reason += "; is a comma missing before it?";
  }
  return "not valid JSON: " + reason;
}

class TreeBuilder {
 public:
  TreeBuilder(const std::string& original, const std::vector<uint32_t>& starts)
      : original_(original), starts_(starts) {}

  Value take_root() { return std::move(root_); }

  bool null() { return add({std::monostate{}, next_start()}); }
  bool boolean(bool flag) { return add({flag, next_start()}); }
  bool number_integer(int64_t number) {
    if (number == 0) return add({Real{-0.0}, next_start()});  // "0" itself comes as unsigned.
    return add({number, next_start()});
  }
  bool number_unsigned(uint64_t number) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const uint32_t start = next_start();
    if (original_[start] == 'N')
      return add({Real{std::numeric_limits<double>::quiet_NaN()}, start});
    if (original_[start] == 'I') return add({Real{infinity}, start});
    if (original_[start] == '-') return add({Real{-infinity}, start});
    if (number > std::numeric_limits<int64_t>::max()) return add({number, start});
    return add({static_cast<int64_t>(number), start});
  }
  bool number_float(double number, const std::string& text) {
    return add({Real{number, decimals_of(text)}, next_start()});
  }
  bool string(std::string& text) {
    return add({std::make_shared<const std::string>(std::move(text)), next_start()});
  }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }

  bool start_object(size_t /*size*/) { return open(); }
  bool start_array(size_t /*size*/) { return open(); }
  bool key(std::string& text) {
    open_.back().members.push_back({std::move(text), next_start()});
    return true;
  }
  bool end_object() {
    refuse_repeated_keys(open_.back().members);
    return close(std::make_shared<const Object>(std::move(open_.back().members)));
  }
  bool end_array() { return close(std::make_shared<const Array>(std::move(open_.back().items))); }

  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& error) {
    // The parser stands at the end of the token that it refuses. People look for its start.
    const size_t last = std::max<size_t>(position, 1) - 1;
    const bool in_token = next_ < starts_.size() && starts_[next_] <= last;
    throw SyntaxError(explain(error.what()), in_token ? starts_[next_] : last);
  }

 private:
  struct Container {
    uint32_t start = 0;
    Array items;
    Object members;
  };

  // "1x" is one word to the pass before but two tokens here. The second is always an error.
  uint32_t next_start() { return starts_.at(std::min(next_++, starts_.size() - 1)); }

  bool add(Value value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (open_.back().members.empty()) {
      open_.back().items.push_back(std::move(value));
    } else {
      open_.back().members.back().value = std::move(value);
    }
    return true;
  }

  bool open() {
    open_.push_back({next_start()});
    if (open_.size() <= max_depth) return true;
    throw SyntaxError("nesting is over the limit of " + std::to_string(max_depth) + " levels",
                      open_.back().start);
  }

  template <typename Content>
  bool close(Content content) {
    const uint32_t start = open_.back().start;
    open_.pop_back();
    return add({std::move(content), start});
  }

  static void refuse_repeated_keys(const Object& members) {
    std::vector<std::pair<std::string_view, uint32_t>> keys;
    for (const Member& member : members) keys.emplace_back(member.key, member.offset);
    std::sort(keys.begin(), keys.end());
    for (size_t i = 1; i < keys.size(); ++i) {
      if (keys[i].first != keys[i - 1].first) continue;
      throw SyntaxError("the key " + quote(keys[i].first) + " is repeated", keys[i].second);
    }
  }

  const std::string& original_;
  const std::vector<uint32_t>& starts_;
  size_t next_ = 0;
  std::vector<Container> open_;
  Value root_;
};

}  // namespace

Value parse(const std::string& text) {
  const StrictText strict = make_strict(text);
  if (strict.starts.empty()) throw SyntaxError("the file holds no JSON", 0);
  TreeBuilder builder(text, strict.starts);
  nlohmann::json::sax_parse(strict.text, &builder);
  return builder.take_root();
}

}  // namespace opconform::json
