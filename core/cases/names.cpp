#include "core/cases/names.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <stdexcept>

#include "core/cases/json.hpp"
#include "core/ops/registry.hpp"

namespace opconform {
namespace {

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

// Swapping two neighbours is one edit, as it is one slip of the fingers.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> d(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(d[0].begin(), d[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    d[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = d[i - 1][j - 1] + (same_letter(a[i - 1], b[j - 1]) ? 0 : 1);
      d[i][j] = std::min({replaced, d[i - 1][j] + 1, d[i][j - 1] + 1});
      if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
    }
  }
  return d.back().back();
}

template <typename Values>
[[noreturn]] void refuse(std::string_view kind, std::string_view word, const Values& values) {
  std::vector<std::string> known;
  known.reserve(values.size());
  for (const auto value : values) known.emplace_back(name_of(value));
  throw std::invalid_argument(unknown_word(kind, word, known));
}

}  // namespace

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), same_letter);
}

std::string unknown_word(std::string_view kind, std::string_view word,
                         const std::vector<std::string>& known) {
  constexpr size_t longest_shown = 100;
  constexpr size_t most_listed = 16;
  word = word.substr(0, longest_shown);
  std::string message = "unknown " + std::string(kind) + " " + json::quote(word);
  if (known.empty()) return message + "; there are none";
  std::vector<size_t> distances;
  distances.reserve(known.size());
  for (const std::string& name : known)
    distances.push_back(edit_distance(word, std::string_view(name).substr(0, longest_shown)));
  const auto nearest = known.begin() + (std::ranges::min_element(distances) - distances.begin());
  if (std::ranges::min(distances) <= (word.size() + 1) / 2 || known.size() > most_listed) {
    return message + "; did you mean " + json::quote(*nearest) + "?";
  }
  for (const std::string& name : known)
    message += (&name == known.data() ? "; known: " : ", ") + name;
  return message;
}

std::optional<DType> find_dtype(std::string_view word) {
  constexpr std::array<std::pair<std::string_view, DType>, 16> synonyms{{
      {"fp32", DType::float32},
      {"float", DType::float32},
      {"fp16", DType::float16},
      {"half", DType::float16},
      {"bf16", DType::bfloat16},
      {"fp64", DType::float64},
      {"double", DType::float64},
      {"boolean", DType::boolean},
      // As ONNX spells them.
      {"float8e4m3fn", DType::float8_e4m3fn},
      {"float8e4m3fnuz", DType::float8_e4m3fnuz},
      {"float8e5m2", DType::float8_e5m2},
      {"float8e5m2fnuz", DType::float8_e5m2fnuz},
      {"float8e8m0", DType::float8_e8m0fnu},
      {"float6e2m3", DType::float6_e2m3fn},
      {"float6e3m2", DType::float6_e3m2fn},
      {"float4e2m1", DType::float4_e2m1fn},
  }};
  for (const DType dtype : all_dtypes) {
    if (equal_ignoring_case(word, name_of(dtype))) return dtype;
  }
  for (const auto& [synonym, dtype] : synonyms) {
    if (equal_ignoring_case(word, synonym)) return dtype;
  }
  return std::nullopt;
}

DType parse_dtype(std::string_view word) {
  if (const auto dtype = find_dtype(word)) return *dtype;
  refuse("dtype", word, all_dtypes);
}

Precision parse_precision(std::string_view word) {
  for (const Precision precision : all_precisions) {
    if (find_dtype(word) == dtype_of(precision)) return precision;
  }
  refuse("precision", word, all_precisions);
}

ViewForm parse_view_form(std::string_view word) {
  for (size_t i = 0; i < view_form_names.size(); ++i) {
    if (equal_ignoring_case(word, view_form_names.at(i))) return static_cast<ViewForm>(i);
  }
  throw std::invalid_argument(
      unknown_word("view", word, {view_form_names.begin(), view_form_names.end()}));
}

Layout parse_layout(std::string_view word) {
  for (const Layout layout : all_layouts) {
    if (equal_ignoring_case(word, name_of(layout))) return layout;
  }
  refuse("layout", word, all_layouts);
}

const Op& parse_op(std::string_view word) {
  for (const Op& op : all_ops()) {
    if (equal_ignoring_case(word, op.name)) return op;
  }
  std::vector<std::string> known;
  for (const Op& op : all_ops()) known.push_back(op.name);
  throw std::invalid_argument(unknown_word("op", word, known));
}

bool is_vendor_op(std::string_view name) {
  const auto is_named = [&](const Op& op) { return equal_ignoring_case(name, op.name); };
  return name.find('.') != std::string_view::npos && name.front() != '.' && name.back() != '.' &&
         std::ranges::none_of(all_ops(), is_named);
}

}  // namespace opconform
