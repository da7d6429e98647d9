#include "core/importer/dimensions.hpp"

#include <charconv>

#include <boost/algorithm/string.hpp>
#include <fmt/format.h>

namespace opconform::importer {
namespace {

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = -1;
  const char* end = text.data() + text.size();
  const bool is_read = std::from_chars(text.data(), end, number).ptr == end;
  return is_read && number >= 0 ? std::optional(number) : std::nullopt;
}

int64_t size_named(const std::string& name, const Dimensions& dimensions,
                   std::set<std::string>& missing) {
  if (dimensions.contains(name)) return dimensions.at(name);
  std::vector<std::string> terms;
  boost::split(terms, name, [](char c) { return c == '+'; });
  if (terms.size() == 1 || name.find_first_of("*/-(") != std::string::npos) {
    missing.insert(name);
    return 1;
  }
  int64_t size = 0;
  for (std::string& term : terms) {
    boost::trim(term);
    const std::optional<int64_t> number = whole_number(term);
    size += std::min(number ? *number : size_named(term, dimensions, missing), max_elements + 1);
  }
  return size;
}

}  // namespace

Dimensions parse_dimensions(const std::vector<std::string>& assignments) {
  Dimensions dimensions;
  for (const std::string& text : assignments) {
    const size_t equals = text.rfind('=');
    const bool has_name = equals != std::string::npos && equals > 0;
    const auto size = has_name ? whole_number(text.substr(equals + 1)) : std::nullopt;
    if (!size) {
      throw std::invalid_argument(
          fmt::format("--dim {}: expected NAME=N, with N a whole number from 0 up", text));
    }
    if (dimensions.emplace(text.substr(0, equals), *size).first->second != *size)
      throw std::invalid_argument(fmt::format("--dim {}: that name has another size too", text));
  }
  return dimensions;
}

std::vector<std::string> symbols_of(const Declaration& declaration) {
  std::vector<std::string> symbols;
  if (!declaration.shape) return symbols;
  for (const Declaration::Dimension& dimension : *declaration.shape) {
    const std::string by_place = fmt::format("{}:{}", declaration.name, symbols.size());
    symbols.push_back(dimension.size ? "" : dimension.symbol.empty() ? by_place : dimension.symbol);
  }
  return symbols;
}

Shape declared_shape(const Declaration& declaration, const Dimensions& dimensions,
                     std::set<std::string>& missing) {
  Shape shape;
  for (const std::string& symbol : symbols_of(declaration)) {
    const std::optional<int64_t> size = declaration.shape->at(shape.size()).size;
    shape.push_back(size ? *size : size_named(symbol, dimensions, missing));
  }
  return shape;
}

void learn_dimensions(const Declaration& declaration, const Shape& shape, Dimensions& dimensions) {
  const std::vector<std::string> symbols = symbols_of(declaration);
  for (size_t axis = 0; symbols.size() == shape.size() && axis < shape.size(); ++axis) {
    if (!symbols[axis].empty()) dimensions.emplace(symbols[axis], shape[axis]);
  }
}

}  // namespace opconform::importer
